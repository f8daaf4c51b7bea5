"""The likelihoods of a global hidden Markov tree, as features to keep beside any method's map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from texseg.arrays import Floats
from texseg.geometry import Window
from texseg.methods.hmt.blocks import decompose, gather_blocks
from texseg.methods.hmt.likelihoods import tree_likelihoods
from texseg.models.components import FILL_REACH, Components, fit_components
from texseg.models.grid import enlarge
from texseg.transforms.dwt import BLOCK, LEVELS

SQUARES = tuple(BLOCK >> level for level in range(LEVELS))  # the side of each level's squares
ALIGNMENT = BLOCK
HALO = FILL_REACH


class GlobalTree(NamedTuple):
    """One hidden Markov tree for a whole image, and the scaling that it was trained under."""

    components: Components
    model: Floats


def fit_global_tree(sample: Sequence[Window]) -> GlobalTree:
    """Train one tree on the first principal component of the whole sample."""
    components = fit_components([(window.pixels, window.valid) for window in sample], most=1)
    blocks = gather_blocks(sample, [decompose(window, components) for window in sample])
    return GlobalTree(components, blocks.train(np.arange(len(blocks))))


def log_likelihoods(tree: GlobalTree, window: Window) -> Floats:
    """Float32 `(square, y, x)`: the log-likelihood, in nats, of the squares around each pixel.

    The first axis follows `SQUARES`. Invalid pixels are NaN.
    """
    height, width = window.valid.shape
    grids = tree_likelihoods(decompose(window, tree.components), tree.model[None], LEVELS)
    maps = [
        enlarge(grid[0], side)[:height, :width] for grid, side in zip(grids, SQUARES, strict=True)
    ]
    return np.where(window.valid, maps, np.float32("nan"))
