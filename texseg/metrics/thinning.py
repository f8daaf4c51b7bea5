"""Thin lines to one pixel (Guo and Hall, 1989), as MATLAB and scikit-image do.

Those sweep the whole image at every pass. This visits only the pixels of the lines.
"""

import numpy as np

from texseg.arrays import Integers, Mask

_RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))  # a bit each


def thin(lines: Mask) -> Integers:
    """`(n, 2)`, the row and column of each pixel that is left, in reading order."""
    width = lines.shape[1] + 2
    image = np.pad(lines, 1).ravel()
    left, before = np.flatnonzero(image), -1
    while len(left) != before:
        before = len(left)
        for removable in _REMOVABLE:
            rings = np.zeros(len(left), np.uint8)
            for bit, (dy, dx) in enumerate(_RING):
                rings |= image[left + (dy * width + dx)] * np.uint8(1 << bit)
            removed = removable[rings]
            image[left[removed]] = False
            left = left[~removed]
    places: Integers = np.column_stack(np.divmod(left, width)) - 1
    return places


def _removable(side: int) -> Mask:
    """For each ring of neighbours, whether the pass from `side` of `_RING` removes its centre."""
    ring = np.arange(256) >> np.arange(8)[:, None] & 1 == 1
    ring = np.roll(ring, -side, axis=0)
    sides, corners, next_sides = ring[::2], ring[1::2], np.roll(ring[::2], -1, axis=0)
    one_branch = (~sides & (corners | next_sides)).sum(axis=0) == 1
    filled = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    sheltered = ring[0] & (ring[1] | ring[2] | ~ring[7])
    removable: Mask = one_branch & np.isin(filled, (2, 3)) & ~sheltered
    return removable


_REMOVABLE = _removable(0), _removable(4)
