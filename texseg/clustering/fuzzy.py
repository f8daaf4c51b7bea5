"""Fuzzy and possibilistic c-means, both with the fuzzifier m = 2.

Points are `(n, dimension)`, centres `(class, dimension)` and memberships `(class, n)`.
"""

import numpy as np

from texseg.arrays import Floats

_TINY = 1e-12  # stands in for the distance of a point that lies on a centre
_SETTLED = 1e-4  # the greatest change of a membership at which the iterations stop


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """From each centre to each point, `(class, n)`."""
    squares = centres @ (-2 * points.T)
    squares += np.einsum("ij,ij->i", points, points)
    squares += np.einsum("ij,ij->i", centres, centres)[:, None]
    return np.maximum(squares, _TINY, out=squares)


def memberships(points: Floats, centres: Floats) -> Floats:
    """How far each point belongs to each centre rather than another. A column sums to 1."""
    closeness = 1 / squared_distances(points, centres)
    closeness /= closeness.sum(axis=0)
    return closeness


def fuzzy_c_means(points: Floats, centres: Floats, iterations: int = 300) -> Floats:
    """Move `centres` until the memberships settle (Bezdek, 1981)."""
    member = memberships(points, centres)
    for _ in range(iterations):
        centres, before = _weighted_means(points, member), member
        member = memberships(points, centres)
        if np.abs(member - before).max() < _SETTLED:
            break
    return centres


def possibilistic_c_means(points: Floats, centres: Floats, iterations: int) -> Floats:
    """How typical each point is of each class, from 0 to 1 (Krishnapuram and Keller, 1993).

    The `centres` come from fuzzy c-means, whose spread sets each class's bandwidth. With no
    `iterations` they stay where they are.
    """
    weights, squares = memberships(points, centres) ** 2, squared_distances(points, centres)
    bandwidth = (weights * squares).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    typicality: Floats = 1 / (1 + squares / bandwidth)
    for _ in range(iterations):
        squares = squared_distances(points, _weighted_means(points, typicality))
        typicality = 1 / (1 + squares / bandwidth)
    return typicality


def _weighted_means(points: Floats, member: Floats) -> Floats:
    weights = member**2
    means: Floats = weights @ points / weights.sum(axis=1, keepdims=True)
    return means
