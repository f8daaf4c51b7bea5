"""The model of textures and of photographs, which labels cells and then moves their borders."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import ClassVar

import numpy as np

from texseg.arrays import Array, Floats, Integers
from texseg.geometry import Window
from texseg.methods.auto import refine
from texseg.methods.auto.channels import Channels
from texseg.methods.auto.classifier import POTTS_SIGMA, SWEEPS, Classifier, cell_labels
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.front_end import Encoding
from texseg.methods.auto.novelty import Norms
from texseg.methods.auto.pixels import finished_maps
from texseg.methods.auto.smoothing import radius
from texseg.methods.auto.subband_features import SubbandFrontEnd
from texseg.methods.base import MethodModel


@dataclass(frozen=True, eq=False, kw_only=True)
class CellModel(MethodModel):
    """The fields of `Channels`, `Classifier` and `Norms`, the codeword `tables`, and the controls.

    Every `auto` model of format 1 is of this kind. It names no `features`, and its classifier has
    a hidden layer if it was taught.
    """

    method: ClassVar[str] = "auto"
    features: str | None = None
    scale: int
    rotation_invariant: bool
    ranges: Floats
    mix: Floats
    palette: Floats
    sigmas: list[float]
    hidden_weights: Floats
    hidden_biases: Floats
    weights: Floats
    biases: Floats
    owners: Integers
    trust: Floats
    tables: Floats
    means: Floats
    axes: Floats
    limits: Floats

    def __post_init__(self) -> None:
        if self.features:
            SubbandFrontEnd.check(self.features)

    @cached_property
    def controls(self) -> Controls:
        return Controls(self.scale, 0.0, self.rotation_invariant)

    @cached_property
    def front_end(self) -> SubbandFrontEnd:
        bends, fill = np.zeros(self.ranges.shape[1]), self.palette.mean(axis=0)
        channels = Channels(self.ranges, bends, self.mix, fill)
        return SubbandFrontEnd(channels, self.palette, self.controls.cell, self.rotation_invariant)

    @cached_property
    def classifier(self) -> Classifier:
        hidden = [(self.hidden_weights, self.hidden_biases)] if self.hidden_biases.size else []
        layers = [*hidden, (self.weights, self.biases)]
        return Classifier(self.sigmas, layers, self.owners, self.trust)

    @property
    def alignment(self) -> int:
        return self.front_end.alignment

    @property
    def halo(self) -> int:
        cell = self.controls.cell
        sweeps = radius(POTTS_SIGMA * self.controls.stretch) * sqrt(SWEEPS)
        pixels = refine.MARGIN * refine.site_size(cell) + refine.PRIOR_CELLS * cell
        return self.front_end.halo(max(self.sigmas), 2 * cell * sweeps, pixels)

    def label(self, window: Window) -> dict[str, Array]:
        encoding = self._encoding(window)
        weight, cell = encoding.weight, self.controls.cell
        features = self.front_end.features(encoding, self.sigmas)
        probabilities = self.classifier.probabilities(features)
        cells = cell_labels(probabilities, weight, self.controls.stretch)
        labels, confidence = refine.refine(encoding, cells, self.tables, cell)

        own = np.take_along_axis(probabilities, cells[None], axis=0)[0]
        strangeness = Norms(self.means, self.axes, self.limits).strangeness(features, cells, weight)
        trust = np.ones(self.n_classes, np.float32)
        trust[self.owners] = self.trust
        return finished_maps(window, labels, confidence, own, strangeness, weight, trust[cells])

    def _encoding(self, window: Window) -> Encoding:
        """The fit's own encoding of the window, if it left one."""
        palette, encoding = window.memo.pop(self.method, (None, None))
        return encoding if palette is self.palette else self.front_end.encode(window)
