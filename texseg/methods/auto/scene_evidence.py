"""What the gate of `scenes` is told about two classes: how they differ, and how they lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.compiled import kernel
from texseg.methods.auto.gates import Evidence
from texseg.methods.auto.grid import label_moments

LAG = 3  # cells, over which a border's rise is measured
# A border is gradual if its rise is under this share of the gap between its classes.
GRADUAL, GRADUAL_ODDS = 0.35, 10.0
# Two classes are chance patches if their colours overlap more than this, and they alternate so
# quickly that Cohen's kappa at `LAG` is under this.
ALIKE, SHUFFLED, CHANCE_ODDS = 0.5, 0.55, 80.0
# A class is a rim if over this share of it lies between two others, at most so many cells wide.
RIM_SHARE, RIM_WIDTH, RIM_ODDS = 0.45, 4, 15.0


@dataclass(frozen=True, eq=False)
class Cells:
    """What the evidence needs of a sample, whatever its classes.

    Attributes:
        slow: `(y, x, d)`, the leading slow features.
        own: `(y, x, d)`, the colours and then the log energies of each cell, hardly smoothed.
        pooled: The same after pooling, and then the slow features.
        words: `(y, x, word)`, the pooled histograms of colour words.
        channels: How many of the values are colours.
        spreads: The total variance of the colours and of the slow features.
    """

    slow: Floats
    own: Floats
    pooled: Floats
    words: Floats
    channels: int
    weight: Floats
    spreads: tuple[float, float]

    @classmethod
    def of(
        cls, slow: Floats, own: Floats, pooled: Floats, words: Floats, channels: int, weight: Floats
    ) -> Self:
        pooled = np.concatenate([pooled, slow], axis=-1)
        variances = label_moments(pooled, np.zeros(weight.shape, np.int32), weight)[2][0]
        spreads = variances[:channels].sum() + 1e-3, variances[own.shape[-1] :].sum() + 1e-3
        return cls(slow, own, pooled, words, channels, weight, spreads)


def pair_evidence(cells: Cells, labels: Integers, count: int) -> tuple[Integers, Evidence, Floats]:
    """All pairs of classes `(n, 2)`, the smaller first, and the evidence about each.

    Last comes what is added to the gate's log-odds, where a pair is two bands of one gradient, holds
    a mere rim, or is chance patches of one texture. The scores that the gate is fitted to hardly mind those, but a user does.
    """
    areas, means, _ = label_moments(cells.pooled, labels, cells.weight, count)
    sizes = areas / areas.sum() + 1e-5
    pairs = np.transpose(np.triu_indices(count, 1))
    pairs = np.take_along_axis(pairs, np.argsort(sizes[pairs], axis=1), axis=1)
    a, b = pairs.T
    depth, gaps = cells.own.shape[-1], means[b] - means[a]
    colour, energy, slow = (
        part.sum(axis=1) for part in np.split(gaps**2, [cells.channels, depth], 1)
    )

    sums, rises = np.zeros((3, count, count)), np.zeros((count, count, depth))
    _sum_links(labels, cells.weight, cells.own, cells.channels, sums, rises)
    links, steps, spans = (sums + sums.transpose(0, 2, 1))[:, a, b]
    total = 2 * sums[0].sum() + 1e-9
    # Classes that hardly touch count as if they had a short, ordinary border.
    stub = 0.002 * sizes[a] * total
    step = (steps / np.sqrt(colour + 0.01) + 0.3 * stub) / (links + stub)
    rise = ((rises[a, b] - rises[b, a]) * gaps[:, :depth]).sum(axis=1) / (colour + energy + 0.01)
    abruptness = np.maximum((rise + 1.5 * stub) / (spans + 3 * stub), 0)
    abruptness = np.minimum(abruptness, 1.4 * step)
    gradual = np.maximum(np.log((GRADUAL + 0.1) / (abruptness + 0.1)), 0)
    rims = np.maximum(rim_shares(labels, count)[pairs].max(axis=1) - RIM_SHARE, 0)
    words = label_moments(cells.words, labels, cells.weight, count)[1]
    alike = np.maximum(np.minimum(words[a], words[b]).sum(axis=1) - ALIKE, 0)
    stays = 2 * sums[2].diagonal()
    first, second = stays[a] + spans, stays[b] + spans
    kappa = 1 - spans * (first + second) / (first * second + 1e-9)
    chance = alike * np.maximum(SHUFFLED - kappa, 0)
    every = np.ones(len(pairs))
    evidence = {
        "slow gap": np.log(slow + 1e-4),
        "colour gap": np.log(colour + 0.01),
        "energy gap": np.log(energy + 0.025),
        "smaller size": np.log(sizes[a]),
        "mingling": np.log(links / total * (1 / sizes[a] + 1 / sizes[b]) + 0.02),
        "step": np.log(step + 0.02),
        "count": np.log(count) * every,
        "colour spread": np.log(cells.spreads[0]) * every,
        "slow spread": np.log(cells.spreads[1]) * every,
    }
    return pairs, evidence, GRADUAL_ODDS * gradual + RIM_ODDS * rims + CHANCE_ODDS * chance


@kernel
def rim_shares(labels: Integers, count: int) -> Floats:
    """The share of each class that lies in a narrow strip between two other classes."""
    height, width = labels.shape
    between, cells = np.zeros(count), np.full(count, 1e-9)
    for y in range(height):
        for x in range(width):
            own, found = labels[y, x], False
            if own < 0:
                continue
            for dy, dx in ((1, 0), (0, 1)):
                before, back = _next_class(labels, y, x, -dy, -dx)
                after, ahead = _next_class(labels, y, x, dy, dx)
                found |= (
                    min(before, after) >= 0 and before != after and back + ahead <= RIM_WIDTH + 1
                )
            between[own] += found
            cells[own] += 1
    return between / cells


@kernel
def _next_class(labels: Integers, y: int, x: int, dy: int, dx: int) -> tuple[int, int]:
    """The first other label in one direction, and how far it is; -1 if none is near."""
    for step in range(1, RIM_WIDTH + 1):
        v, u = y + step * dy, x + step * dx
        if 0 <= v < labels.shape[0] and 0 <= u < labels.shape[1] and labels[v, u] != labels[y, x]:
            return int(labels[v, u]), step
    return -1, RIM_WIDTH


@kernel
def _sum_links(
    labels: Integers, weight: Floats, own: Floats, channels: int, sums: Floats, rises: Floats
) -> None:
    """For each two labels, `sums` gets the weight of the links between neighbours, their steps in
    colour, and the weight of the links at `LAG`. `rises` gets the changes along the latter."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            a = labels[y, x]
            for lag in (1, LAG):
                for v, u in ((y + lag, x), (y, x + lag)):
                    if a < 0 or v >= height or u >= width or labels[v, u] < 0:
                        continue
                    b, link = labels[v, u], weight[y, x] * weight[v, u]
                    sums[0 if lag == 1 else 2, a, b] += link
                    if a != b and lag == 1:
                        square = 0.0
                        for d in range(channels):
                            square += (own[v, u, d] - own[y, x, d]) ** 2
                        sums[1, a, b] += link * np.sqrt(square)
                    elif a != b:
                        for d in range(own.shape[2]):
                            rises[a, b, d] += link * (own[v, u, d] - own[y, x, d])
