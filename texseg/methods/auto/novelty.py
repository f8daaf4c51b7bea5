"""How far the features around each cell are from those of the class that it was given.

A class is a Gaussian that is wide along a few axes, in which its texture varies from place to
place, and equally narrow along all others. The work is done on patches of 2 × 2 cells.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import linalg

from texseg.arrays import Floats, Integers
from texseg.compiled import kernel
from texseg.methods.auto.grid import core_weight, label_moments
from texseg.methods.auto.smoothing import local_mean, radius
from texseg.models.grid import enlarge

AXES = 8
SIGMA, VERDICT_SIGMA = 0.7, 1.5  # patches: for the features, and then for the log distance
RIDGE = 0.1  # as a share of the mean variance
USUAL_SHARE = 0.8  # of a class's own patches, which set its unit of distance
REAL_SHARE = 0.97  # the same for the classes of real images, which are less even
# Another piece of a known texture lies further out than the piece seen, if that was small.
FEW_CELLS = 1000
PATCH_CAP, VERDICT_CAP = 10, 0.2  # on a distance before smoothing, and on its log after
_FLOOR = 1e-4  # the variance of a feature in a flat class


@dataclass(frozen=True, eq=False)
class Norms:
    """A deviation r from `means[k]` has the distance `(|r|² - |axes[k] r|²) / limits[k]`."""

    REACH: ClassVar[int] = 2 * (radius(SIGMA) + radius(VERDICT_SIGMA))  # cells
    means: Floats
    axes: Floats
    limits: Floats

    def strangeness(self, features: Floats, labels: Integers, weight: Floats) -> Floats:
        """For each cell, the log of its distance, which is above 0 where the texture is new."""
        deviations, owners, core = _patches(features, labels, weight, self.means)

        def distances(values: Floats) -> Floats:
            return np.maximum(_distances(values, owners, self.axes) / self.limits[owners], 1e-3)

        # Both caps keep a very strange patch from making its neighbours look strange.
        deviations *= np.sqrt(np.minimum(PATCH_CAP / distances(deviations), 1))[..., None]
        verdicts = np.log(distances(local_mean(deviations, core, SIGMA)))
        return enlarge(local_mean(np.minimum(verdicts, VERDICT_CAP), core, VERDICT_SIGMA), 2)


def fit_norms(
    features: Floats, labels: Integers, weight: Floats, count: int, usual_share: float = USUAL_SHARE
) -> Norms:
    sizes, means, _ = label_moments(features, labels, core_weight(labels, weight), count)
    deviations, owners, core = _patches(features, labels, weight, means)
    deviations = local_mean(deviations, core, SIGMA)
    depth = means.shape[1]
    axes, limits = np.zeros((count, AXES, depth), np.float32), np.full(count, depth * _FLOOR)
    for k in np.unique(owners[owners >= 0]):
        own = deviations[owners == k]
        covariance = own.T @ own / len(own)
        wide, directions = _widest_axes(covariance)
        ridge = RIDGE * np.trace(covariance) / depth + _FLOOR
        narrow = (np.trace(covariance) - wide.sum()) / (depth - AXES) + ridge
        axes[k] = (directions * np.sqrt(np.maximum(1 - narrow / (wide + ridge), 0))).T
        usual = np.quantile(_distances(own[None], np.full((1, len(own)), k), axes), usual_share)
        limits[k] += usual * (1 + min(FEW_CELLS / max(sizes[k], 1), 2))
    return Norms(means, axes, limits.astype(np.float32))


def _widest_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """The largest eigenvalues and their vectors, nearly, by subspace iteration."""
    basis = covariance[:, np.argsort(np.diag(covariance))[-2 * AXES :]]
    for _ in range(2):
        basis = linalg.qr(covariance @ basis, mode="economic", check_finite=False)[0]
    variances, turn = np.linalg.eigh(basis.T @ covariance @ basis)
    return variances[-AXES:], basis @ turn[:, -AXES:]


def _patches(
    features: Floats, labels: Integers, weight: Floats, means: Floats
) -> tuple[Floats, Integers, Floats]:
    """For each patch: the mean deviation of its cells from their classes, a class, a weight."""
    shape = (labels.shape[0] // 2, labels.shape[1] // 2)
    sums, totals = np.zeros((*shape, means.shape[1]), np.float32), np.zeros(shape, np.float32)
    owners = np.full(shape, -1, np.int32)
    _sum_patches(features, labels, core_weight(labels, weight), means, sums, totals, owners)
    sums /= np.maximum(totals, 1e-6)[..., None]
    return sums, owners, totals


@kernel
def _sum_patches(
    features: Floats,
    labels: Integers,
    weight: Floats,
    means: Floats,
    sums: Floats,
    totals: Floats,
    owners: Integers,
) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x] >= 0:
                row, mean, total = features[y, x], means[labels[y, x]], sums[y // 2, x // 2]
                for d in range(len(mean)):
                    total[d] += weight[y, x] * (row[d] - mean[d])
                totals[y // 2, x // 2] += weight[y, x]
                owners[y // 2, x // 2] = labels[y, x]


@kernel
def _distances(deviations: Floats, owners: Integers, axes: Floats) -> Floats:
    distances = np.empty(owners.shape, np.float32)
    for y in range(owners.shape[0]):
        for x in range(owners.shape[1]):
            row, total = deviations[y, x], np.float32(0)
            for d in range(len(row)):
                total += row[d] * row[d]
            for n in range(axes.shape[1]):
                axis, along = axes[owners[y, x], n], np.float32(0)
                for d in range(len(row)):
                    along += row[d] * axis[d]
                total -= along * along
            distances[y, x] = total
    return distances
