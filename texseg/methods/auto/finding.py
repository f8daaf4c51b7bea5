"""What the ways of finding textures and the regions of photographs hand to the rest of the fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.methods.auto.classifier import Classifier
from texseg.methods.auto.grid import Grid, discriminant
from texseg.methods.auto.network import Layers
from texseg.methods.auto.tree import Curve


@dataclass(frozen=True, eq=False)
class Finding:
    """A classifier, the grid of the features that it takes, and how its count was chosen."""

    grid: Grid
    classifier: Classifier
    curve: Curve

    @classmethod
    def of_prototypes(
        cls,
        grid: Grid,
        sigmas: list[float],
        prototypes: Integers,
        owners: Integers,
        trust: Floats,
        curve: Curve,
    ) -> Self:
        """Linear discriminants between the prototypes that label the grid."""
        fitted = discriminant(grid, prototypes)
        offsets = fitted.offsets - fitted.slopes @ grid.centre
        layers: Layers = [(np.ascontiguousarray(fitted.slopes.T), offsets)]
        return cls(grid, Classifier(sigmas, layers, owners, trust), curve)
