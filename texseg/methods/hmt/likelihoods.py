"""The log-likelihood of every dyadic square of a window."""

import numpy as np

from texseg.arrays import Floats
from texseg.methods.hmt.blocks import Decomposition
from texseg.models import hmt
from texseg.models.grid import block_means
from texseg.models.mixture import kernel_mixture, log_shares, square_sums
from texseg.models.patterns import STEPS
from texseg.transforms.dwt import BLOCK, LEVELS, to_grid

# Pixels are far from independent, so their likelihoods count for less than the tree's.
_VALUE_WEIGHT = 0.08
_PATTERN_WEIGHT = 0.4


def pixel_tables(counts: Floats) -> Floats:
    """Weighted log-probabilities of the values and patterns counted in `(..., plane, bin)`."""
    values, patterns = np.split(counts, [-len(STEPS)], axis=-2)
    weighted = _VALUE_WEIGHT * kernel_mixture(values), _PATTERN_WEIGHT * log_shares(patterns)
    return np.concatenate(weighted, axis=-2)


def tree_likelihoods(part: Decomposition, models: Floats, depth: int) -> list[Floats]:
    """`(model, y, x)` for the squares of the first `depth` levels."""
    rows, columns = part.cover.shape
    grids: list[Floats] = [
        np.empty((len(models), rows << j, columns << j), np.float32) for j in range(depth)
    ]
    for index, model in enumerate(models):
        for level, nodes in enumerate(hmt.log_likelihoods(part.trees, model, depth)):
            grids[level][index] = to_grid(nodes.sum(axis=0), level, rows)
    return grids


def joint_likelihoods(
    part: Decomposition, models: Floats, tables: Floats, depth: int
) -> list[Floats]:
    """The same, with the pixel mixtures' `tables` summed over each square and added."""
    grids = tree_likelihoods(part, models, depth)
    pixels = square_sums(part.bins, tables, BLOCK >> (depth - 1))
    for level in reversed(range(depth)):
        grids[level] += pixels
        if level:
            pixels = 4 * block_means(pixels, 2)
    return grids


def published_likelihoods(part: Decomposition, models: Floats, tables: Floats) -> list[Floats]:
    """The trees' likelihoods at every level, then the pixel mixtures' for single pixels."""
    return [*tree_likelihoods(part, models, LEVELS), square_sums(part.bins[:1], tables, 1)]
