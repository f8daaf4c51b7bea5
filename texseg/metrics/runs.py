"""Runs: stretches of a row in which no map changes.

Label maps are made of patches, so they have far fewer runs than pixels.
"""

import numpy as np

from texseg.arrays import Array, Integers

# Of two runs that touch, one has the other at one of these steps from its first pixel.
_STEPS = ((0, -1), (-1, 0), (-1, -1), (1, -1))


def find_runs(*maps: Array) -> tuple[Integers, Integers]:
    """The flat index of each run's first pixel, and its length, for `maps` of one shape."""
    first = np.zeros(maps[0].shape, bool)
    first[..., :1] = True
    for values in maps:
        first[..., 1:] |= values[..., 1:] != values[..., :-1]
    starts = np.flatnonzero(first)
    return starts, np.diff(starts, append=first.size)


def neighbours(starts: Integers, shape: tuple[int, ...]) -> Integers:
    """`(4, run)`, runs that touch each run, or that run itself.

    Every two runs that touch, if only at a corner, are listed at least one way round.
    """
    height, width = shape
    rows, columns = np.divmod(starts, width)
    found = np.empty((len(_STEPS), len(starts)), np.int32)
    for runs, (dy, dx) in zip(found, _STEPS, strict=True):
        pixels = np.clip(rows + dy, 0, height - 1) * width + np.maximum(columns + dx, 0)
        runs[:] = np.searchsorted(starts, pixels, side="right") - 1
    return found
