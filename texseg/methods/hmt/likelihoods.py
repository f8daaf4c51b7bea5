"""The log-likelihood of every dyadic square of a window."""

import numpy as np

from texseg.arrays import Floats
from texseg.methods.hmt.blocks import Decomposition
from texseg.models import hmt
from texseg.models.grid import block_means
from texseg.models.mixture import square_sums
from texseg.transforms.dwt import BLOCK, LEVELS, to_grid


def tree_likelihoods(part: Decomposition, models: Floats, depth: int) -> list[Floats]:
    """`(model, y, x)` for the squares of the first `depth` levels."""
    rows, columns = part.cover.shape
    grids = [np.empty((len(models), rows << j, columns << j), np.float32) for j in range(depth)]
    for index, model in enumerate(models):
        for level, nodes in enumerate(hmt.log_likelihoods(part.trees, model, depth)):
            grids[level][index] = to_grid(nodes.sum(axis=0), level, rows)
    return list(grids)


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
    return [*tree_likelihoods(part, models, LEVELS), square_sums(part.bins, tables, 1)]
