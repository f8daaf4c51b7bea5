"""Over-segment a grid by Ward's method between neighbours."""

import numpy as np

from texseg.arrays import Floats, Integers, Mask
from texseg.compiled import kernel
from texseg.methods.auto.grid import renumber

_STALE = -1  # in place of a cost that must be computed again


def ward_regions(points: Floats, weight: Floats, count: int) -> Integers:
    """Join the sites of `(y, x, d)` into `count` regions, numbered from 0; -1 where no weight."""
    index = np.arange(weight.size, dtype=np.int32).reshape(weight.shape)
    first = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    second = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    sizes = weight.astype(np.float32).ravel()
    present = sizes > 0
    linked = present[first] & present[second]
    first, second = first[linked], second[linked]
    means = np.array(points, np.float32, order="C").reshape(weight.size, -1)
    parents = index.ravel().copy()
    costs = np.full(len(first), _STALE, np.float32)
    regions = int(present.sum())
    while regions > count and len(first):
        links = np.flatnonzero(_cheapest_links(first, second, means, sizes, costs))
        # Only the cheaper links join in one pass, which keeps close to the strict order.
        joins = min(regions - count, regions // 8 + 1, len(links) // 2 + 1)
        left = _join(
            links[np.argsort(costs[links])[:joins]], first, second, costs, means, sizes, parents
        )
        first, second, costs = first[:left], second[:left], costs[:left]
        regions -= joins
    while not np.array_equal(parents, grandparents := parents[parents]):
        parents = grandparents
    return renumber(np.where(present, parents, -1).reshape(weight.shape))


@kernel
def _cheapest_links(
    first: Integers, second: Integers, means: Floats, sizes: Floats, costs: Floats
) -> Mask:
    """Bring the costs up to date. Returns whether each link is the cheapest of both its regions."""
    lowest, choice = np.full(len(sizes), np.inf, np.float32), np.empty(len(sizes), np.int32)
    for link in range(len(first)):
        a, b = first[link], second[link]
        if costs[link] == _STALE:
            distance = np.float32(1e-6)
            for d in range(means.shape[1]):
                distance += (means[a, d] - means[b, d]) * (means[a, d] - means[b, d])
            costs[link] = distance * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
        for end in (a, b):
            if costs[link] < lowest[end]:
                lowest[end], choice[end] = costs[link], link
    mutual = np.empty(len(first), np.bool_)
    for link in range(len(first)):
        mutual[link] = choice[first[link]] == link and choice[second[link]] == link
    return mutual


@kernel
def _join(
    links: Integers,
    first: Integers,
    second: Integers,
    costs: Floats,
    means: Floats,
    sizes: Floats,
    parents: Integers,
) -> int:
    """Join the ends of `links`. The links that are left move to the front; returns their number."""
    grown = np.zeros(len(sizes), np.bool_)
    for link in links:
        kept, gone = first[link], second[link]
        sizes[kept] += sizes[gone]
        for d in range(means.shape[1]):
            means[kept, d] += (means[gone, d] - means[kept, d]) * (sizes[gone] / sizes[kept])
        parents[gone], grown[kept] = kept, True
    left = 0
    for link in range(len(first)):
        a, b = parents[first[link]], parents[second[link]]
        first[left], second[left] = a, b
        costs[left] = _STALE if grown[a] | grown[b] else costs[link]
        left += a != b
    return left
