"""The Haar wavelet transform, arranged as one quadtree for each block of pixels and subband."""

from itertools import pairwise

import numpy as np
import pywt

from texseg.arrays import Array, Floats

LEVELS = 4
BLOCK = 1 << LEVELS  # the side of the square under the root of a tree
SUBBANDS = ("LH", "HL", "HH")  # horizontal, vertical and diagonal detail

Trees = Floats
"""Squared coefficients, `(subband, node, tree)`. The nodes run level by level from the root.

The children of node `i` in a level of `m` nodes are `i`, `i + m`, `i + 2m` and `i + 3m` of the
next level, so a pass from one level to the next runs along contiguous memory.
"""


def whole_blocks(length: int) -> int:
    """`length` rounded up to a multiple of `BLOCK`."""
    return length + -length % BLOCK


def pad_to_blocks(planes: Array) -> Array:
    """Mirror the bottom and right edges of `(..., y, x)` out to whole blocks."""
    extra = [(0, whole_blocks(size) - size) for size in planes.shape[-2:]]
    if extra == [(0, 0), (0, 0)]:
        return planes
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + extra, mode="symmetric")


def haar_trees(planes: Floats) -> Trees:
    """Transform `planes (plane, y, x)` of whole blocks. Each plane gives three subbands."""
    count, height, width = planes.shape
    rows, columns = height // BLOCK, width // BLOCK
    trees = np.empty((count, len(SUBBANDS), 4**LEVELS // 3, rows * columns), np.float32)
    for level, nodes in reversed(list(enumerate(by_level(trees)))):
        planes, details = pywt.dwt2(planes, "haar")
        for subband, detail in enumerate(details):
            blocks = detail.reshape(count, rows, 2**level, columns, 2**level)
            places = blocks.transpose(0, 2, 4, 1, 3).reshape(count, 4**level, -1)
            nodes[:, subband, _node_at(level).ravel()] = places
    return np.square(trees, out=trees).reshape(-1, *trees.shape[2:])


def by_level(trees: Trees) -> list[Floats]:
    """Views `(..., 4**level, tree)` of each level of `(..., node, tree)`, root first."""
    starts = [4**level // 3 for level in range(LEVELS + 1)]
    return [trees[..., start:end, :] for start, end in pairwise(starts) if start < trees.shape[-2]]


def to_grid(nodes: Array, level: int, rows: int) -> Array:
    """Lay values `(4**level, tree)` out as the squares lie in an image `rows` blocks high."""
    squares = nodes[_node_at(level)].reshape(2**level, 2**level, rows, -1)
    return squares.transpose(2, 0, 3, 1).reshape(rows * 2**level, -1)


def _node_at(level: int) -> Array:
    """The number of the node at each place in a block."""
    nodes = np.zeros((1, 1), np.intp)
    for _ in range(level):
        nodes = (nodes[:, None, :, None] + nodes.size * np.arange(4).reshape(2, 1, 2)).reshape(
            2 * len(nodes), -1
        )
    return nodes
