"""Phases: the materials, such as water, pores or glass, that a pixel's own colour tells apart.

Colours are split at valleys of their density, for as long as the two sides form patches with
sharp borders. A phase is right to the pixel, however thin it is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from texseg.arrays import Floats, Integers, Labels
from texseg.clustering.kmeans import divisive_centres, nearest_centre
from texseg.compiled import kernel

MAX_PHASES = 8
LAG = 3  # pixels between the two of a pair
DEPTH = 0.65  # a valley is at most this high, as a share of the lower of its two peaks
COHERENCE = 0.45  # the least Cohen's kappa between the sides of a pair's pixels
SOLID = 0.75  # on one side at least, this share of pairs stays on that side
SHARPNESS = 0.35  # the least change across a border, as a share of the gap between the sides
LEAST_SHARE, LEAST_POINTS = 0.002, 24  # of the sample, on each side
# In a fine mixture, the phases leave at most this share of the variance, and this share of pairs
# or more crosses a border.
MIXTURE_LEFT, MIXTURE_BORDERS = 0.35, 0.05
_BINS, _SMOOTHING = 96, 2.0  # of a histogram; in bins
_FINEST = 1.5  # the least smoothing of a histogram, in units of lightness


@dataclass(frozen=True, eq=False)
class Phases:
    """Splits in order. Split `n` moves the pixels of phase `parents[n]` to the phase `n + 1` if
    `axes[n] @ colour > cuts[n]`."""

    parents: Integers
    axes: Floats
    cuts: Floats

    @property
    def count(self) -> int:
        return len(self.parents) + 1

    def of(self, planes: Floats) -> Labels:
        """The phase of each pixel of `(channel, y, x)`."""
        phases = np.zeros(planes.shape[1:], np.uint8)
        _split(planes.reshape(len(planes), -1), self.parents, self.axes, self.cuts, phases.ravel())
        return phases


class _Split(NamedTuple):
    """A place to cut an axis. The lower its `cost`, the better."""

    cost: float
    cut: float
    axis: Floats


def fit_phases(points: Floats, partners: Floats, asked: int = 1) -> Phases:
    """From the colours `(n, channel)` of pixels, and `(2, n, channel)` of those `LAG` away.

    In a fine mixture of phases, such as a rock or an alloy, further classes are further levels of
    colour. So there the phases are split on, to the count that was `asked` for.
    """
    members, partner_members = np.zeros(len(points), int), np.zeros(partners.shape[:2], int)
    levels = np.unique(points[:, 0].round(2))
    # Coarsely quantised values have a valley between each two levels.
    finest = max(_FINEST, 0.7 * float(np.median(np.diff(levels))) if len(levels) > 12 else 0)
    least = max(LEAST_SHARE * len(points), LEAST_POINTS)
    parents: list[int] = []
    splits: list[_Split] = []
    waiting = [0]
    while waiting and len(splits) + 1 < MAX_PHASES:
        phase = waiting.pop(0)
        inside, together = members == phase, partner_members == phase
        if np.count_nonzero(inside) < 2 * least:
            continue
        own = points[inside]
        valleys = [_valley(own, axis, finest, least) for axis in _axes(own)]
        for valley in sorted(valleys, key=lambda each: each.cost)[:3]:
            here, there = points @ valley.axis - valley.cut, partners @ valley.axis - valley.cut
            paired = inside & together
            pairs = np.broadcast_to(here, there.shape)[paired], there[paired]
            if valley.cost < DEPTH and _forms_patches(*pairs):
                parents.append(phase)
                splits.append(valley)
                members[inside & (here > 0)] = partner_members[together & (there > 0)] = len(splits)
                waiting += [phase, len(splits)]
                break
    if splits and _is_fine_mixture(points, members, partner_members):
        while len(splits) + 1 < min(asked, MAX_PHASES):
            halves = [_otsu(points[members == phase]) for phase in range(len(splits) + 1)]
            phase = int(np.argmin([each.cost for each in halves]))
            if not halves[phase].cost:
                break
            parents.append(phase)
            splits.append(halves[phase])
            members[(members == phase) & (points @ splits[-1].axis > splits[-1].cut)] = len(splits)
    axes = np.array([each.axis for each in splits], np.float32).reshape(-1, points.shape[1])
    cuts = np.array([each.cut for each in splits], np.float32)
    return Phases(np.array(parents, np.int32), axes, cuts)


def _is_fine_mixture(points: Floats, members: Integers, partner_members: Integers) -> bool:
    means = np.array([points[members == phase].mean(axis=0) for phase in range(members.max() + 1)])
    left = (points - means[members]).var(axis=0).sum() / points.var(axis=0).sum()
    return bool(left < MIXTURE_LEFT and (partner_members != members).mean() > MIXTURE_BORDERS)


def _otsu(points: Floats) -> _Split:
    """The split across the principal axis that leaves the least variance (Otsu, 1979)."""
    axis = np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))[1][:, -1].astype(np.float32)
    values = np.sort(points @ axis).astype(float)
    below = np.arange(1, len(values))
    gains = np.cumsum(values - values.mean())[:-1] ** 2 * (1 / below + 1 / below[::-1])
    gains *= np.diff(values) > 1e-3
    best = int(gains.argmax())
    return _Split(-float(gains[best]), float(values[best : best + 2].mean()), axis)


def _axes(points: Floats) -> Floats:
    """Unit vectors to look along: the principal axes, and discriminants between four clusters."""
    if points.shape[1] == 1:
        return np.ones((1, 1), np.float32)
    points = points[:: len(points) // 4000 + 1]
    scatter = np.cov(points.T)
    centres = divisive_centres(points, 4)
    within = np.cov((points - centres[nearest_centre(points.T, centres)]).T)
    within += (0.02 * scatter.diagonal().mean() + 1e-6) * np.eye(len(scatter))
    first, second = np.triu_indices(len(centres), 1)
    between = np.linalg.solve(within, (centres[first] - centres[second]).T).T
    axes = np.vstack([np.linalg.eigh(scatter)[1].T[-2:], between])
    return np.asarray(axes / (np.linalg.norm(axes, axis=1, keepdims=True) + 1e-12), np.float32)


def _valley(points: Floats, axis: Floats, finest: float, least: float) -> _Split:
    """The deepest dip between two peaks along an axis, with `least` points on either side."""
    values = np.sort(points @ axis)
    low, high = values[int(least / 4)] - 3 * finest, values[-1 - int(least / 4)] + 3 * finest
    edges = np.linspace(low, high, _BINS + 1, dtype=np.float32)
    below = np.searchsorted(values, edges)
    smoothing = max(_SMOOTHING, finest * _BINS / (high - low))
    # The floor keeps the chance gaps in a thin tail from being valleys.
    density = gaussian_filter1d(np.diff(below) * 1.0, smoothing, mode="constant") + least / 20
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    depth = density / peaks
    depth[np.minimum(below[:-1], len(values) - below[1:]) < least] = 1
    lowest = int(depth.argmin())
    # The middle of the valley's floor, which may be wide and flat.
    walls = np.flatnonzero(np.r_[True, depth > 1.1 * depth[lowest] + 0.02, True]) - 1
    middle = (walls[walls < lowest].max() + walls[walls > lowest].min()) / 2
    return _Split(float(depth[lowest]), float(low + (high - low) * (middle + 0.5) / _BINS), axis)


def _forms_patches(here: Floats, there: Floats) -> bool:
    """From how far beyond the cut the two pixels of each pair lie."""
    table = np.bincount(2 * (here > 0) + (there > 0), minlength=4).reshape(2, 2) / (len(here) + 1)
    sides, crossing = table.sum(axis=1), table[0, 1] + table[1, 0]
    if not sides.all():
        return False
    steps = np.abs(here - there)[(here > 0) != (there > 0)]
    gap = np.median(here[here > 0]) - np.median(here[here <= 0])
    return bool(
        1 - crossing / (2 * sides.prod()) > COHERENCE
        and (table.diagonal() / sides).max() > SOLID
        and (not len(steps) or np.median(steps) > SHARPNESS * gap)
    )


@kernel
def _split(columns: Floats, parents: Integers, axes: Floats, cuts: Floats, phases: Labels) -> None:
    for n in range(len(parents)):
        along = np.zeros(len(phases), np.float32)
        for channel in range(len(columns)):
            values, weight = columns[channel], axes[n, channel]
            for i in range(len(phases)):
                along[i] += weight * values[i]
        for i in range(len(phases)):
            moved = (phases[i] == parents[n]) & (along[i] > cuts[n])
            phases[i] = np.uint8(n + 1) if moved else phases[i]
