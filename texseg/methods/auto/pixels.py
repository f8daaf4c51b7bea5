"""The last steps of labelling, on pixels."""

from collections.abc import Callable
from itertools import product

import numpy as np

from texseg.arrays import Array, Floats, Integers, Labels
from texseg.compiled import kernel
from texseg.geometry import Window
from texseg.methods.auto.grid import Box, grown
from texseg.methods.auto.smoothing import local_mean
from texseg.methods.maps import pixel_maps
from texseg.models.grid import enlarge

BLOCK = 256  # pixels; the beliefs of a block stay in the cache
SUPPORT_SIGMA = 1.5  # cells


def choose_by_block(
    beliefs: Callable[[Box], Floats], shape: tuple[int, ...], margin: int, owners: Integers
) -> tuple[Labels, Floats]:
    """Each pixel's class and its belief in that, in memory that the class count hardly changes.

    Args:
        beliefs: Gives `(k, y, x)` for a box, right from `margin` pixels inside it.
        owners: The class of each `k`.
    """
    labels, certainty = np.empty(shape, np.uint8), np.empty(shape, np.float32)
    count = int(owners.max()) + 1
    for corner in product(*(range(0, size, BLOCK) for size in shape)):
        box = grown(tuple(slice(at, at + BLOCK) for at in corner), margin, shape)
        top, left = (at - span.start for at, span in zip(corner, box, strict=True))
        belief = beliefs(box)[:, top : top + BLOCK, left : left + BLOCK]
        classes = owners
        if count < len(owners):
            classes = np.arange(count)
            belief = np.array([belief[owners == k].sum(axis=0) for k in classes])
        y, x = corner
        choose(np.ascontiguousarray(belief), classes.astype(np.int64), y, x, labels, certainty)
    return labels, certainty


def finished_maps(
    window: Window,
    labels: Labels,
    certainty: Floats,
    support: Floats,
    strangeness: Floats,
    weight: Floats,
    trust: Floats | float = 1.0,
) -> dict[str, Array]:
    """A model's three maps, from the `labels` (from 0) and `certainty` of pixels.

    Args:
        support: For each cell, what its own features say for its class.
        strangeness: For each cell; above 0 where it resembles no class.
        trust: For each cell, the chance that its class is a class of its own.
    """
    cell = len(labels) // len(weight)
    support = trust * local_mean(support, weight, SUPPORT_SIGMA) / (1 + np.exp(2 * strangeness))
    by_rows = certainty.reshape(len(weight), cell, -1)
    by_rows *= support.repeat(cell, axis=1)[:, None]
    return pixel_maps(window, labels + 1, certainty, enlarge(strangeness > 0, cell))


@kernel
def choose(
    belief: Floats, classes: Integers, top: int, left: int, labels: Labels, certainty: Floats
) -> None:
    """Write each pixel's likeliest class and its belief."""
    for y in range(belief.shape[1]):
        winners, shares = labels[top + y, left:], certainty[top + y, left:]
        for x in range(belief.shape[2]):
            best = 0
            for k in range(1, len(classes)):
                best = k if belief[k, y, x] > belief[best, y, x] else best
            winners[x], shares[x] = classes[best], belief[best, y, x]
