"""What each way of finding classes hands to the rest of the fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from texseg.arrays import Integers
from texseg.methods.auto.classifier import Classifier
from texseg.methods.auto.grid import Grid, discriminant, renumber
from texseg.methods.auto.network import Layers

Curve = list[tuple[int, float]]  # a class count, and the criterion's value at it


@dataclass(frozen=True, eq=False)
class Finding:
    """A classifier, the grid of the features that it takes, and how its count was chosen."""

    grid: Grid
    classifier: Classifier
    curve: Curve
    criterion: str

    @classmethod
    def of_prototypes(
        cls,
        grid: Grid,
        sigmas: list[float],
        prototypes: Integers,
        owners: Integers,
        curve: Curve,
        criterion: str,
    ) -> Self:
        """Linear discriminants between the prototypes that label the grid."""
        owners = renumber(owners[np.unique(prototypes[prototypes >= 0])])
        fitted = discriminant(grid, renumber(prototypes))
        offsets = fitted.offsets - fitted.slopes @ grid.centre
        layers: Layers = [(np.ascontiguousarray(fitted.slopes.T), offsets)]
        return cls(grid, Classifier(sigmas, layers, owners, np.ones(len(owners))), curve, criterion)
