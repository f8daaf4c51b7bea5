"""Classify the cells of a real scene, in the same way while its classes are found and afterwards.

Features are reduced to their slowest directions: those that change least between nearby cells,
against their change over the whole sample (Wiskott and Sejnowski, 2002).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from texseg.arrays import Floats, Integers, Labels
from texseg.methods.auto.classifier import OUTLIER, POTTS_SIGMA, soften
from texseg.methods.auto.grid import nearby_scatter, with_ridge
from texseg.methods.auto.smoothing import likeliest, mean_field

LAG = 3  # cells this far apart share a class, but few pixels
DIMENSIONS, LEADING = 24, 8  # that the classifier uses, and that distances are measured in
RIDGE = 1.0  # added to the scatter between nearby cells, as a share of its mean variance
STEEP = 3.0  # times the median squared slope: there a cell has half its say
POTTS, SWEEPS = 3.0, 3
_MOST_ROWS = 20000  # that a scatter is estimated from


@dataclass(frozen=True, eq=False)
class SlowSpace:
    """`features @ axes` less the `centres` of a cell's phase, in units of nearby cells' scatter.

    Attributes:
        gains: A factor for each leading axis, which is small if the axis shows only noise.
        steep: The squared slope at which a cell has half its say.
    """

    axes: Floats
    centres: Floats
    gains: Floats
    steep: float

    def points(self, features: Floats, phases: Labels) -> Floats:
        points = features.reshape(phases.size, -1) @ self.axes - self.centres[phases.ravel()]
        return points.reshape(*phases.shape, -1)

    def with_last(self, gain: float, means: Floats) -> "SlowSpace":
        """With the last features, less their `means`, as further axes."""
        axes = gain * np.eye(len(self.axes), dtype=np.float32)[:, -len(means) :]
        centres = np.tile(gain * means, (len(self.centres), 1))
        return replace(
            self, axes=np.hstack([self.axes, axes]), centres=np.hstack([self.centres, centres])
        )

    def leading(self, points: Floats) -> Floats:
        return points[..., : len(self.gains)] * self.gains

    def slopes(self, points: Floats, weight: Floats, phases: Labels) -> Floats:
        """`(y, x)`, the squared change of the leading axes across each cell, within its phase."""
        leading, squares = self.leading(points), np.zeros(weight.shape, np.float32)
        for before, here, after in (
            (np.s_[:-2], np.s_[1:-1], np.s_[2:]),
            (np.s_[:, :-2], np.s_[:, 1:-1], np.s_[:, 2:]),
        ):
            change = leading[after] - leading[before]
            counts = (weight[before] * weight[after] > 0) & (phases[before] == phases[after])
            squares[here] += counts * np.einsum("yxd,yxd->yx", change, change)
        return squares

    def steadiness(self, points: Floats, weight: Floats, phases: Labels) -> Floats:
        """From 1 on a plateau to 0 on the slope between two classes, where a cell mixes them."""
        slopes = self.slopes(points, weight, phases) / np.float32(self.steep)
        return np.asarray(1 / (1 + slopes**2))


def fit_slow_space(
    features: Floats, core: Floats, phases: Labels, scales: Floats, phase_count: int
) -> SlowSpace:
    """From `(y, x, d)` features. `scales` says how much each counts before any is found slow."""
    step = int((np.count_nonzero(core) / _MOST_ROWS) ** 0.5) + 1
    lattice = np.s_[::step, ::step] if core[::step, ::step].any() else np.s_[:, :]
    rows, say = features[lattice].reshape(-1, len(scales)), core[lattice].ravel()
    members = (phases[lattice].ravel() == np.arange(phase_count)[:, None]) * say
    centres = members @ rows / (members.sum(axis=1, keepdims=True) + np.float32(1e-9))
    rows = (rows - centres[phases[lattice].ravel()]) * np.sqrt(say)[:, None] * scales
    total = rows.T @ rows / say.sum()

    changes, trusts = [], []
    for p, q in (
        (np.s_[LAG :: 2 * step, :: 2 * step], np.s_[: -LAG : 2 * step, :: 2 * step]),
        (np.s_[:: 2 * step, LAG :: 2 * step], np.s_[:: 2 * step, : -LAG : 2 * step]),
    ):
        both = core[p] * core[q] * (phases[p] == phases[q])
        changes.append((features[p] - features[q])[both > 0] * scales)
        trusts.append(both[both > 0])
    within = nearby_scatter(np.concatenate(changes), np.concatenate(trusts))
    within = with_ridge(within, RIDGE).astype(within.dtype)
    ratios, axes = linalg.eigh(total, within, check_finite=False)
    axes = np.asarray(axes[:, ::-1][:, :DIMENSIONS] * scales[:, None], np.float32)
    gains = np.sqrt(1 - 1 / np.maximum(ratios[::-1][:LEADING], 1.01)).astype(np.float32)
    space = SlowSpace(axes, centres @ axes, gains, 1.0)
    slopes = space.slopes(space.points(features, phases), core, phases)
    steep = STEEP * float(np.median(slopes[core > core.max() / 2])) + 0.1
    return SlowSpace(axes, space.centres, gains, steep)


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Linear discriminants in a slow space. Prototype `k` claims only cells of `phases[k]`."""

    slopes: Floats
    offsets: Floats
    phases: Integers

    def probabilities(self, points: Floats, phases: Labels) -> Floats:
        """`(prototype, y, x)`, from each cell's own features."""
        scores = self.slopes @ points.reshape(phases.size, -1).T + self.offsets[:, None]
        if self.phases.any():
            scores[self.phases[:, None] != phases.ravel()] = -1e9
        return soften(scores.reshape(-1, *phases.shape))

    def labels(
        self, chances: Floats, steady: Floats, core: Floats, phases: Labels, stretch: float
    ) -> Integers:
        """Each cell's prototype once it has heard its neighbours; -1 where there is no data."""
        unary = np.log(chances + np.float32(OUTLIER)) * np.sqrt(steady)
        if self.phases.any():
            unary[self.phases[:, None, None] != phases] = -20
        return likeliest(mean_field(unary, core, POTTS, POTTS_SIGMA * stretch, SWEEPS), core)
