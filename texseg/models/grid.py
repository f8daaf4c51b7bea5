"""Pool, smooth and enlarge values on a grid of squares. The last two axes are y and x."""

import numpy as np

from texseg.arrays import Array, Floats
from texseg.compiled import kernel


def block_means(values: Array, side: int, *, margin: int = 0, magnitude: bool = False) -> Floats:
    """The float32 mean of each square of `side` × `side` values; `side` is a power of two.

    The outer `margin` is left out, which is quicker than to cut it off first.
    """
    planes = _planes(values)
    shape = [(size - 2 * margin) // side for size in values.shape[-2:]]
    means = np.empty((len(planes), *shape), np.float32)
    _block_means(planes, side, margin, magnitude, means)
    return means.reshape(*values.shape[:-2], *shape)


def window_means(values: Array, radius: int = 1) -> Floats:
    """The float32 mean of the square within `radius` of each value, with the edges mirrored."""
    planes = _planes(values)
    means = np.empty_like(planes)
    _window_means(planes, radius, means)
    return means.reshape(values.shape)


def enlarge(values: Array, factor: int) -> Array:
    """Repeat each value over a square of `factor` × `factor`."""
    return values.repeat(factor, axis=-1).repeat(factor, axis=-2)


def enlarge_smoothly(values: Array, factor: int) -> Floats:
    """Interpolate linearly between the centres of squares of `factor` × `factor`."""
    planes = _planes(values)
    height, width = (size * factor for size in values.shape[-2:])
    large = np.empty((len(planes), height, width), np.float32)
    _interpolate(planes, factor, large)
    return large.reshape(*values.shape[:-2], height, width)


def _planes(values: Array) -> Floats:
    return np.ascontiguousarray(values, np.float32).reshape(-1, *values.shape[-2:])


@kernel
def _block_means(planes: Floats, side: int, margin: int, magnitude: bool, means: Floats) -> None:
    _, height, width = means.shape
    sums = np.empty(width * side, np.float32)
    halves = np.empty(width * side, np.float32)
    for plane in range(len(planes)):
        for y in range(height):
            for x in range(width * side):
                sums[x] = 0
            for line in range(margin + y * side, margin + (y + 1) * side):
                row = planes[plane, line, margin:]
                for x in range(width * side):
                    sums[x] += abs(row[x]) if magnitude else row[x]
            left = width * side
            while left > width:
                left //= 2
                for x in range(left):
                    halves[x] = sums[2 * x] + sums[2 * x + 1]
                sums, halves = halves, sums
            for x in range(width):
                means[plane, y, x] = sums[x] * np.float32(1 / (side * side))


@kernel
def _interpolate(planes: Floats, factor: int, large: Floats) -> None:
    _, height, width = planes.shape
    wide = np.empty((height, width * factor), np.float32)
    for plane in range(len(planes)):
        for x in range(width * factor):
            place = min(max((x + 0.5) / factor - 0.5, 0.0), width - 1.0)
            left, right, share = int(place), min(int(place) + 1, width - 1), np.float32(place % 1)
            for y in range(height):
                first = planes[plane, y, left]
                wide[y, x] = first + share * (planes[plane, y, right] - first)
        for y in range(height * factor):
            place = min(max((y + 0.5) / factor - 0.5, 0.0), height - 1.0)
            above, below = wide[int(place)], wide[min(int(place) + 1, height - 1)]
            row, share = large[plane, y], np.float32(place % 1)
            for x in range(len(row)):
                row[x] = above[x] + share * (below[x] - above[x])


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
