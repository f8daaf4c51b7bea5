"""Indices that choose a class count. For both, lower is better."""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Floats
from texseg.clustering.fuzzy import squared_distances

_OVERLAP_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5])  # the paper gives the range, not the step
# What a point's overlap counts for, by the step that its greatest membership reaches.
_CERTAINTY_STEPS = [0.6, 0.7, 0.8]
_CERTAINTY_WEIGHTS = np.array([0.0, 0.7, 0.4, 0.1])


def xie_beni(points: Floats, centres: Floats) -> float:
    """The mean squared distance to the nearest centre, over that between the two closest ones."""
    compactness = squared_distances(points, centres).min(axis=0).mean()
    gaps = ((centres[:, None] - centres) ** 2).sum(axis=-1)
    np.fill_diagonal(gaps, np.inf)
    return float(compactness / gaps.min())


def overlap_separation(partitions: Sequence[Floats]) -> Floats:
    """The index v_os of each fuzzy partition `(class, n)`: eqs 3 to 5 of Sun, Hou and Jiao."""
    overlap, separation = np.array([_overlap_and_separation(member) for member in partitions]).T
    index: Floats = overlap / (overlap.max() or 1) / (separation / separation.max())
    return index


def _overlap_and_separation(member: Floats) -> tuple[float, float]:
    first, second = np.triu_indices(len(member), 1)
    shared = np.minimum(member[first], member[second])
    weights = _CERTAINTY_WEIGHTS[np.digitize(member.max(axis=0), _CERTAINTY_STEPS)]
    levels_reached = np.digitize(shared, _OVERLAP_LEVELS)
    return (levels_reached @ weights).mean(), 1 - shared.max(axis=1).min()
