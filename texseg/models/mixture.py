"""Densities of pixel values, kept as tables of log-probabilities over bins."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from texseg.arrays import Floats, Labels
from texseg.compiled import kernel
from texseg.models.components import FULL_SCALE

BINS = 256
_COMPONENTS = 3
_ITERATIONS = 30
_LEAST_VARIANCE = 1  # in bins squared, so that no Gaussian shrinks onto one value
_KERNEL_WIDTH = 6.0  # in bins
_LANES = 4  # classes whose sums are kept in registers together
_STRAY = 0.02  # the share of a class's pixels that may have any value


def quantise(planes: Floats) -> Labels:
    """The bin of each value. The end bins take whatever lies beyond the usual range."""
    bins = planes * np.float32(BINS / FULL_SCALE)
    bins += BINS / 2
    return np.clip(bins, 0, BINS - 1, out=bins).astype(np.uint8)


def kernel_mixture(counts: Floats) -> Floats:
    """The table of a mixture with one narrow Gaussian for each pixel in `counts (..., bin)`."""
    return log_shares(gaussian_filter1d(counts, _KERNEL_WIDTH))


def gaussian_mixture(counts: Floats) -> Floats:
    """The table of a mixture of three Gaussians, fitted to `counts (..., bin)` by EM."""
    values = np.arange(BINS)
    shares = (counts / counts.sum(axis=-1, keepdims=True))[..., None, :]
    thirds = np.arange(_COMPONENTS + 1)[:, None] / _COMPONENTS
    below = shares.cumsum(axis=-1)
    mass = np.diff(np.clip(thirds, below - shares, below), axis=-2) + 1e-12
    for _ in range(_ITERATIONS):
        weights = mass.sum(axis=-1, keepdims=True)
        squares = (values - (mass * values).sum(axis=-1, keepdims=True) / weights) ** 2
        variances = (mass * squares).sum(axis=-1, keepdims=True) / weights + _LEAST_VARIANCE
        density = weights * np.exp(-squares / (2 * variances)) / np.sqrt(variances) + 1e-100
        mass = shares * density / density.sum(axis=-2, keepdims=True)
    return log_shares(density.sum(axis=-2))


def log_shares(density: Floats) -> Floats:
    """The table of a histogram `(..., bin)`, with some room left for values that it lacks."""
    shares = density / density.sum(axis=-1, keepdims=True)
    table: Floats = np.log((1 - _STRAY) * shares + _STRAY / BINS).astype(np.float32)
    return table


def square_sums(bins: Labels, tables: Floats, side: int) -> Floats:
    """Sum `tables (class, plane, bin)` at `bins (plane, y, x)` over squares: `(class, y, x)`."""
    groups = -(-len(tables) // _LANES)
    padded = np.zeros((groups * _LANES, *tables.shape[1:]), np.float32)
    padded[: len(tables)] = tables
    sums = np.empty((groups, _LANES, bins.shape[1] // side, bins.shape[2] // side), np.float32)
    for group, out in zip(np.split(padded, groups), sums, strict=True):
        _sum_squares(bins, np.ascontiguousarray(group.transpose(1, 2, 0)), side, out)
    return sums.reshape(-1, *sums.shape[2:])[: len(tables)]


@kernel
def _sum_squares(bins: Labels, tables: Floats, side: int, sums: Floats) -> None:
    for row in range(sums.shape[1]):
        for column in range(sums.shape[2]):
            a = b = c = d = np.float32(0)
            for plane in range(len(bins)):
                for y in range(row * side, (row + 1) * side):
                    for x in range(column * side, (column + 1) * side):
                        found = bins[plane, np.uintp(y), np.uintp(x)]
                        a, b = a + tables[plane, found, 0], b + tables[plane, found, 1]
                        c, d = c + tables[plane, found, 2], d + tables[plane, found, 3]
            sums[0, row, column], sums[1, row, column] = a, b
            sums[2, row, column], sums[3, row, column] = c, d
