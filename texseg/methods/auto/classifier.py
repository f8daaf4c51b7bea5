"""From the features of cells to the probabilities of classes."""

from dataclasses import dataclass

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.methods.auto import network
from texseg.methods.auto.smoothing import likeliest, mean_field

TEMPERATURE = 4  # a discriminant overstates its certainty about this much
OUTLIER = 0.02  # added to each probability, so that no cell can outvote all its neighbours
POTTS, POTTS_SIGMA, SWEEPS = 6, 1.3, 4  # the best on generated mosaics, on a broad plateau


@dataclass(frozen=True, eq=False)
class Classifier:
    """A network that scores prototypes, each of which belongs to a class.

    Attributes:
        sigmas: The smoothings of the features that it takes.
        owners: The class of each output, from 0.
        trust: For each output, the chance that its class is a class of its own.
    """

    sigmas: list[float]
    layers: network.Layers
    owners: Integers
    trust: Floats

    def probabilities(self, features: Floats) -> Floats:
        """`(class, y, x)`, from each cell's own features."""
        scores = network.apply(self.layers, features.reshape(-1, features.shape[-1])).T
        best = [scores[self.owners == k].max(axis=0) for k in range(self.owners.max() + 1)]
        return soften(np.reshape(best, (-1, *features.shape[:2])))


def soften(scores: Floats) -> Floats:
    """Turn `(k, y, x)` log-likelihoods into probabilities, in place."""
    scores -= scores.max(axis=0)
    scores *= np.float32(1 / TEMPERATURE)
    np.exp(np.maximum(scores, -20, out=scores), out=scores)
    scores /= scores.sum(axis=0)
    return scores


def cell_beliefs(probabilities: Floats, weight: Floats, stretch: float) -> Floats:
    """The probabilities once each cell has heard its neighbours."""
    unary = np.log(probabilities + np.float32(OUTLIER))
    return mean_field(unary, weight, POTTS, POTTS_SIGMA * stretch, SWEEPS)


def cell_labels(probabilities: Floats, weight: Floats, stretch: float) -> Integers:
    """The likeliest class of each cell, from 0, and -1 where there is no data."""
    return likeliest(cell_beliefs(probabilities, weight, stretch), weight)
