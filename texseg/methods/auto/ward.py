"""Over-segment a grid by Ward's method between neighbours."""

import numpy as np

from texseg.arrays import Floats, Integers, Mask
from texseg.compiled import kernel
from texseg.methods.auto.grid import renumber


def ward_regions(points: Floats, weight: Floats, count: int) -> Integers:
    """Join the sites of `(y, x, d)` into `count` regions, numbered from 0; -1 where no weight."""
    index = np.arange(weight.size, dtype=np.int32).reshape(weight.shape)
    first = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    second = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    sizes = weight.astype(np.float32).ravel()
    present = sizes > 0
    linked = present[first] & present[second]
    first, second = first[linked], second[linked]
    means = np.array(points, np.float32).reshape(weight.size, -1)
    owner = index.ravel().copy()
    regions = int(present.sum())
    while regions > count and len(first):
        cost, mutual = _cheapest_links(first, second, means, sizes)
        links = np.flatnonzero(mutual)
        # Only the cheaper links join in one pass, which keeps close to the strict order.
        links = links[
            np.argsort(cost[links])[: min(regions - count, regions // 8 + 1, len(links) // 2 + 1)]
        ]
        kept, gone = first[links], second[links]
        total = sizes[kept] + sizes[gone]
        means[kept] += (means[gone] - means[kept]) * (sizes[gone] / total)[:, None]
        sizes[kept] = total
        moved = index.ravel().copy()
        moved[gone] = kept
        owner, first, second = moved[owner], moved[first], moved[second]
        apart = first != second
        first, second = first[apart], second[apart]
        regions -= len(links)
    return renumber(np.where(present, owner, -1).reshape(weight.shape))


@kernel
def _cheapest_links(
    first: Integers, second: Integers, means: Floats, sizes: Floats
) -> tuple[Floats, Mask]:
    """The cost of each link, and whether it is the cheapest link of both its regions."""
    cost = np.empty(len(first), np.float32)
    lowest, choice = np.full(len(sizes), np.inf, np.float32), np.empty(len(sizes), np.int32)
    for link in range(len(first)):
        a, b = first[link], second[link]
        distance = np.float32(1e-6)
        for d in range(means.shape[1]):
            distance += (means[a, d] - means[b, d]) * (means[a, d] - means[b, d])
        cost[link] = distance * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
        for end in (a, b):
            if cost[link] < lowest[end]:
                lowest[end], choice[end] = cost[link], link
    mutual = np.empty(len(first), np.bool_)
    for link in range(len(first)):
        mutual[link] = choice[first[link]] == link and choice[second[link]] == link
    return cost, mutual
