"""What the gate of `scenes` is told about two classes: how they differ, and how they lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.compiled import kernel
from texseg.methods.auto.gates import Evidence
from texseg.methods.auto.grid import label_moments

LAG = 3  # cells, over which a border's rise is measured
UNMET = 0.1  # the mingling that is typical of two parts of one class
# A border is gradual if its rise is under this share of the gap between its classes.
GRADUAL, GRADUAL_ODDS = 0.35, 8.0
# Two classes are chance patches if their colours overlap more than this, and they alternate so
# quickly that Cohen's kappa at `LAG` is under this.
ALIKE, SHUFFLED, CHANCE_ODDS = 0.5, 0.55, 80.0
# Beside phases, a difference is faint if it is under this share of the variance of colour. And as
# the map has classes already, a count under FEW is no reason to keep two apart.
FAINT, FAINT_ODDS, FEW = 0.02, 0.8, 5
# A class is a rim if over this share of it lies between two others, at most so many cells wide.
RIM_SHARE, RIM_WIDTH, RIM_ODDS = 0.6, 4, 20.0


@dataclass(frozen=True, eq=False)
class Cells:
    """What the evidence needs of a sample, whatever its classes.

    Attributes:
        values: `(y, x, d)`, the pooled colours, log energies, slow features and colour words.
        ends: Where each of the first three of those ends.
        own: `(y, x, d)`, the colours and log energies of each cell, hardly smoothed.
        images: `(y, 1)`, the image that each row of cells belongs to, from 0.
        spreads: The total variance of the colours and of the slow features.
    """

    values: Floats
    ends: list[int]
    own: Floats
    images: Integers
    weight: Floats
    spreads: tuple[float, float]

    @classmethod
    def of(cls, parts: Sequence[Floats], own: Floats, images: Integers, weight: Floats) -> Self:
        values = np.concatenate(parts, axis=-1)
        ends = np.cumsum([part.shape[-1] for part in parts[:-1]]).tolist()
        variances = label_moments(values, np.zeros(weight.shape, np.int32), weight)[2][0]
        colours, _, slow, _ = np.split(variances, ends)
        return cls(values, ends, own, images, weight, (colours.sum() + 1e-3, slow.sum() + 1e-3))


def pair_evidence(
    cells: Cells, labels: Integers, phases: Integers
) -> tuple[Integers, Evidence, Floats]:
    """All pairs of classes `(n, 2)`, the smaller first, and the evidence about each.

    Last comes what is added to the gate's log-odds where a pair is two bands of one gradient,
    holds a mere rim, is chance patches of one texture, or differs only faintly. The scores that
    the gate is fitted to hardly mind those, but a user does. `phases` has the phase of each class.
    """
    count = len(phases)
    areas, means, _ = label_moments(cells.values, labels, cells.weight, count)
    sizes = areas / areas.sum() + 1e-5
    pairs = np.transpose(np.triu_indices(count, 1))
    pairs = np.take_along_axis(pairs, np.argsort(sizes[pairs], axis=1), axis=1)
    a, b = pairs.T
    depth, gaps = cells.own.shape[-1], means[b] - means[a]
    colour, energy, slow, _ = (part.sum(axis=1) for part in np.split(gaps**2, cells.ends, 1))

    sums, rises = np.zeros((3, count, count)), np.zeros((count, count, depth))
    _sum_links(labels, cells.weight, cells.own, cells.ends[0], sums, rises)
    links, steps, spans = (sums + sums.transpose(0, 2, 1))[:, a, b]
    total, inverse = 2 * sums[0].sum() + 1e-9, 1 / sizes[a] + 1 / sizes[b]
    # Classes that hardly touch count as if they had a short, ordinary border.
    stub = 0.002 * sizes[a] * total
    step = (steps / np.sqrt(colour + 0.01) + 0.3 * stub) / (links + stub)
    # Those of different images have had no chance to mingle, and count as if they did a little.
    places = _shares_by_image(cells, labels, count)
    unmet = np.maximum(1 - inverse * (1 / (1 / places[a] + 1 / places[b])).sum(axis=1), 0)

    rise = ((rises[a, b] - rises[b, a]) * gaps[:, :depth]).sum(axis=1) / (colour + energy + 0.01)
    abruptness = np.clip((rise + 1.5 * stub) / (spans + 3 * stub), 0, 1.4 * step)
    gradual = np.maximum(np.log((GRADUAL + 0.1) / (abruptness + 0.1)), 0)
    rims = np.maximum(rim_shares(labels, count)[pairs].max(axis=1) - RIM_SHARE, 0)
    overlap = np.minimum(means[a], means[b])[:, cells.ends[-1] :].sum(axis=1)
    first, second = 2 * sums[2].diagonal()[pairs.T] + spans
    kappa = 1 - spans * (first + second) / (first * second + 1e-9)
    chance = np.maximum(overlap - ALIKE, 0) * np.maximum(SHUFFLED - kappa, 0)

    share = (colour + energy) / inverse / cells.spreads[0]
    faint = np.maximum(np.log(FAINT / (share + 1e-6)), 0) * phases.any()
    every = np.ones(len(pairs))
    evidence = {
        "slow gap": np.log(slow + 1e-4),
        "colour gap": np.log(colour + 0.01),
        "energy gap": np.log(energy + 0.025),
        "smaller size": np.log(sizes[a]),
        "dominance": np.maximum(sizes[a] + sizes[b] - 0.6, 0),
        "mingling": np.log(links / total * inverse + UNMET * unmet + 0.02),
        "step": np.log(step + 0.02),
        "count": np.log(max(count, FEW if phases.any() else 1)) * every,
        "colour spread": np.log(cells.spreads[0]) * every,
        "slow spread": np.log(cells.spreads[1]) * every,
    }
    return (
        pairs,
        evidence,
        GRADUAL_ODDS * gradual + RIM_ODDS * rims + CHANCE_ODDS * chance + FAINT_ODDS * faint,
    )


def _shares_by_image(cells: Cells, labels: Integers, count: int) -> Floats:
    """`(class, image)`, as shares of the whole sample."""
    width = int(cells.images.max()) + 1
    if width == 1:
        return np.ones((count, 1))
    keys = ((labels + 1) * width + cells.images).ravel()
    areas = np.bincount(keys, cells.weight.ravel(), (count + 1) * width).reshape(-1, width)[1:]
    return np.asarray(areas / areas.sum() + 1e-9)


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
    shares: Floats = between / cells
    return shares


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
