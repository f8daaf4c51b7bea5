"""Densities of pixel values, kept as tables of log-probabilities over bins."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from texseg.arrays import Floats, Labels
from texseg.compiled import kernel
from texseg.models.components import FULL_SCALE

BINS = 64
_COMPONENTS = 3
_ITERATIONS = 30
_KERNEL_WIDTH = 1.5  # in bins
_STRAY = 0.02  # the share of a class's pixels that may have any value


def quantise(planes: Floats) -> Labels:
    """The bin of each value. The end bins take whatever lies beyond the usual range."""
    bins = planes * np.float32(BINS / FULL_SCALE)
    bins += BINS / 2
    return np.clip(bins, 0, BINS - 1, out=bins).astype(np.uint8)


def kernel_mixture(counts: Floats) -> Floats:
    """The table of a mixture with one narrow Gaussian for each pixel in `counts (..., bin)`."""
    return _table(gaussian_filter1d(counts, _KERNEL_WIDTH))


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
        variances = (mass * squares).sum(axis=-1, keepdims=True) / weights + 1 / 12
        density = weights * np.exp(-squares / (2 * variances)) / np.sqrt(variances) + 1e-100
        mass = shares * density / density.sum(axis=-2, keepdims=True)
    return _table(density.sum(axis=-2))


def _table(density: Floats) -> Floats:
    shares = density / density.sum(axis=-1, keepdims=True)
    table: Floats = np.log((1 - _STRAY) * shares + _STRAY / BINS).astype(np.float32)
    return table


def square_sums(bins: Labels, tables: Floats, side: int) -> Floats:
    """Sum `tables (class, plane, bin)` at `bins (plane, y, x)` over squares: `(class, y, x)`."""
    sums = np.zeros((len(tables), bins.shape[1] // side, bins.shape[2] // side), np.float32)
    for plane, table in zip(bins, tables.transpose(1, 0, 2), strict=True):
        _add_squares(plane, np.ascontiguousarray(table), side, sums)
    return sums


@kernel
def _add_squares(bins: Labels, tables: Floats, side: int, sums: Floats) -> None:
    columns = np.empty(bins.shape[1], np.float32)
    for row in range(sums.shape[1]):
        for index in range(len(tables)):
            for x in range(len(columns)):
                columns[x] = 0
            for y in range(row * side, (row + 1) * side):
                for x in range(len(columns)):
                    columns[x] += tables[index, bins[y, x]]
            for offset in range(side):
                for column in range(sums.shape[2]):
                    sums[index, row, column] += columns[column * side + offset]
