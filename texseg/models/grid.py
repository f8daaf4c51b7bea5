"""Pool, smooth and enlarge values on a grid of squares. The last two axes are y and x."""

import numpy as np

from texseg.arrays import Array, Floats
from texseg.compiled import kernel


def block_means(values: Array, side: int) -> Floats:
    """The float32 mean of each square of `side` × `side` values."""
    *lead, height, width = values.shape
    strips = values.reshape(*lead, height // side, side, width).sum(axis=-2, dtype=np.float32)
    weights = np.full(side, 1 / side**2, np.float32)
    means: Floats = (strips.reshape(-1, side) @ weights).reshape(*lead, height // side, -1)
    return means


def window_means(values: Array, radius: int = 1) -> Floats:
    """The float32 mean of the square within `radius` of each value, with the edges mirrored."""
    planes = np.ascontiguousarray(values, np.float32).reshape(-1, *values.shape[-2:])
    means = np.empty_like(planes)
    _window_means(planes, radius, means)
    return means.reshape(values.shape)


def enlarge(values: Array, factor: int) -> Array:
    """Repeat each value over a square of `factor` × `factor`."""
    return values.repeat(factor, axis=-1).repeat(factor, axis=-2)


@kernel
def _window_means(planes: Floats, radius: int, means: Floats) -> None:
    _, height, width = planes.shape
    side = 2 * radius + 1
    weight = np.float32(1 / side**2)
    line = np.empty(width + 2 * radius, np.float32)
    inner = line[radius:]
    for plane in range(len(planes)):
        for y in range(height):
            for x in range(width):
                inner[x] = means[plane, y, x] = 0
            for near in range(y - radius, y + radius + 1):
                row = planes[plane, min(near % (2 * height), (-1 - near) % (2 * height))]
                for x in range(width):
                    inner[x] += weight * row[x]
            for step in range(radius):
                line[radius - 1 - step] = inner[min(step, width - 1)]
                inner[width + step] = inner[max(width - 1 - step, 0)]
            out = means[plane, y]
            for step in range(side):
                shifted = line[step:]
                for x in range(width):
                    out[x] += shifted[x]
