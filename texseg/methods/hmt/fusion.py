"""Fuse the likelihoods of dyadic squares from coarse to fine, under a fixed prior.

At each scale the beliefs of the scale above are the start, and mean-field sweeps weigh each
square's evidence against the beliefs of its neighbours.
"""

from collections.abc import Callable, Sequence

import numpy as np

from texseg.arrays import Floats, Labels
from texseg.compiled import kernel
from texseg.models.grid import enlarge, window_means
from texseg.transforms.dwt import BLOCK

# By level, from 16 × 16 squares to 4 × 4. All were tuned on generated Brodatz mosaics.
SWEEPS = [5, 3, 4]
_TEMPER = [6.0, 3.0, 3.0]  # a tree overstates its evidence, since coefficients are not independent
_CLIP = [4.0, 3.0, 2.0]  # the most that one square can say against a class
_PRIOR = [12.0, 6.0, 6.0]  # what a unanimous neighbourhood says for its class
_FINEST = BLOCK >> (len(SWEEPS) - 1)
REACH = BLOCK + sum(count * (BLOCK >> level) for level, count in enumerate(SWEEPS)) + _FINEST


def temper(log_likelihoods: Floats, level: int) -> Floats:
    """Turn `(class, ...)` log-likelihoods into bounded evidence, 0 for the likeliest class."""
    evidence = log_likelihoods - log_likelihoods.max(axis=0)
    evidence *= 1 / _TEMPER[level]
    return np.maximum(evidence, -_CLIP[level], out=evidence)


def settle(
    evidence: Floats, beliefs: Floats | None, level: int, smooth: Callable[[Floats], Floats]
) -> Floats:
    """The beliefs after one scale's sweeps; started from the pooled evidence if there are none."""
    if beliefs is None:
        beliefs = softmax(smooth(evidence))
    for _ in range(SWEEPS[level]):
        support = smooth(beliefs)
        support *= _PRIOR[level]
        support += evidence
        beliefs = softmax(support)
    return beliefs


def softmax(scores: Floats) -> Floats:
    """Normalise `exp(scores)` over the first axis, in place. The scores must be small."""
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores


def fuse(log_likelihoods: Sequence[Floats], cover: Floats) -> tuple[Labels, Floats]:
    """Each pixel's class (from 1) and confidence, from `(class, y, x)` at each level.

    A block's evidence counts in proportion to its `cover` of valid pixels.
    """
    beliefs = None
    for level, values in enumerate(log_likelihoods):
        evidence = temper(values, level) * enlarge(cover, 2**level)
        start = None if beliefs is None else enlarge(beliefs, 2)
        beliefs = settle(evidence, start, level, window_means)
    assert beliefs is not None
    shape = cover.shape[0] * BLOCK, cover.shape[1] * BLOCK
    labels, confidence = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    _interpolate_best(np.pad(beliefs, [(0, 0), (1, 1), (1, 1)], "edge"), labels, confidence)
    return labels, confidence


@kernel
def _interpolate_best(beliefs: Floats, labels: Labels, best: Floats) -> None:
    """The likeliest class at each pixel, between the centres of the squares around it."""
    width = labels.shape[1]
    wide = np.empty((len(beliefs), 2, width), np.float32)
    for row in range(beliefs.shape[1]):
        for index in range(len(beliefs)):
            for x in range(width):
                left, step = divmod(x + _FINEST // 2, _FINEST)
                here, there = beliefs[index, row, left], beliefs[index, row, left + 1]
                wide[index, row % 2, x] = here + np.float32((step + 0.5) / _FINEST) * (there - here)
            top = row * _FINEST - _FINEST * 3 // 2
            for y in range(max(top, 0), min(top + _FINEST, len(labels))):
                share = np.float32((y - top + 0.5) / _FINEST)
                above, below = wide[index, 1 - row % 2], wide[index, row % 2]
                for x in range(width):
                    belief = above[x] + share * (below[x] - above[x])
                    better = belief > best[y, x]
                    labels[y, x] = np.uint8(index + 1) if better else labels[y, x]
                    best[y, x] = belief if better else best[y, x]
