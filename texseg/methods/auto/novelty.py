"""How far the features around each cell are from those of the class that it was given."""

from dataclasses import dataclass

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.compiled import kernel
from texseg.methods.auto.grid import core_weight, label_moments
from texseg.methods.auto.smoothing import blur

SIGMA = 2.0  # cells
USUAL_SHARE = 0.95  # of a class's own cells, that set its limit
ALLOWANCE = 2.0  # another piece of a known texture varies more than the piece that was seen
POOLED_SHARE = 0.1  # of all classes' variance, which steadies that of a small class


@dataclass(frozen=True, eq=False)
class Norms:
    """The `(class, d)` mean of each feature, and the weight of its squared deviation."""

    means: Floats
    precisions: Floats

    def strangeness(self, features: Floats, labels: Integers, weight: Floats) -> Floats:
        """For each cell, a distance from its class that exceeds 1 where the texture is new."""
        return _weighted_squares(
            *_residuals(features, labels, weight, self.means), labels, self.precisions
        )


def fit_norms(features: Floats, labels: Integers, weight: Floats, count: int) -> Norms:
    core = core_weight(labels, weight)
    sizes, means, _ = label_moments(features, labels, core, count)
    sums, totals = _residuals(features, labels, weight, means)
    _, bias, variances = label_moments(sums / totals[..., None], labels, core, count)
    variances += bias**2
    variances += (
        POOLED_SHARE
        * (np.average(variances, axis=0, weights=sizes) + variances.mean(axis=1, keepdims=True))
        + 1e-5
    )
    precisions = np.asarray(1 / variances, np.float32)
    distances = _weighted_squares(sums, totals, labels, precisions)
    limits = [np.quantile(np.append(distances[labels == k], 0), USUAL_SHARE) for k in range(count)]
    limits = ALLOWANCE * np.maximum(limits, 0.5 * means.shape[1])
    return Norms(means, np.asarray(precisions / limits[:, None], np.float32))


def _residuals(
    features: Floats, labels: Integers, weight: Floats, means: Floats
) -> tuple[Floats, Floats]:
    """Local weighted sums of the deviations from each cell's class, and the sums of the weights."""
    core = core_weight(labels, weight)
    deviations = means[labels]
    deviations -= features
    deviations *= core[..., None]
    return blur(deviations, SIGMA), np.maximum(blur(core, SIGMA), 1e-6)


@kernel
def _weighted_squares(sums: Floats, totals: Floats, labels: Integers, precisions: Floats) -> Floats:
    distances = np.empty(labels.shape, np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            row, precision, total = sums[y, x], precisions[labels[y, x]], np.float32(0)
            for d in range(len(row)):
                total += row[d] * row[d] * precision[d]
            distances[y, x] = total / (totals[y, x] * totals[y, x])
    return distances
