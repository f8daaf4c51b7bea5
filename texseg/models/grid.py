"""Pool, smooth and enlarge values on a grid of squares. The last two axes are y and x."""

import numpy as np

from texseg.arrays import Array, Floats


def block_means(values: Array, side: int) -> Floats:
    """The float32 mean of each square of `side` × `side` values."""
    *lead, height, width = values.shape
    rows = values.reshape(*lead, height // side, side, width).sum(axis=-2, dtype=np.float32)
    sums = rows[..., ::side].copy()
    for offset in range(1, side):
        sums += rows[..., offset::side]
    means: Floats = sums / side**2
    return means


def neighbourhood_means(values: Floats) -> Floats:
    """The mean of each 3 × 3 neighbourhood, with the edges repeated."""
    for _ in range(2):
        sums = values.copy(order="K")
        sums[..., 1:] += values[..., :-1]
        sums[..., :-1] += values[..., 1:]
        sums[..., :1] += values[..., :1]
        sums[..., -1:] += values[..., -1:]
        values = sums.swapaxes(-1, -2)
    values *= 1 / 9
    return values


def enlarge(values: Array, factor: int) -> Array:
    """Repeat each value over a square of `factor` × `factor`."""
    return values.repeat(factor, axis=-1).repeat(factor, axis=-2)
