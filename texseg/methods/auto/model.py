"""The model of `auto`, and how it labels a window."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, hypot, sqrt
from typing import ClassVar

import numpy as np

from texseg.arrays import Array, Floats, Integers
from texseg.methods.auto import refine, subbands
from texseg.methods.auto.channels import Channels
from texseg.methods.auto.classifier import POTTS_SIGMA, SWEEPS, Classifier, cell_labels
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.features import Encoder, Encoding
from texseg.methods.auto.novelty import Norms
from texseg.methods.auto.smoothing import local_mean, radius
from texseg.methods.base import MethodModel, Window
from texseg.methods.maps import pixel_maps
from texseg.models.grid import enlarge

SUPPORT_SIGMA = 1.5  # cells


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(MethodModel):
    """The fields of `Channels`, `Classifier` and `Norms`, the codeword `tables`, and the controls.

    The classifier's hidden layer is empty unless the model was taught.
    """

    method: ClassVar[str] = "auto"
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

    @cached_property
    def controls(self) -> Controls:
        return Controls(self.scale, 0.0, self.rotation_invariant)

    @cached_property
    def encoder(self) -> Encoder:
        channels = Channels(self.ranges, self.mix, self.palette)
        return Encoder(channels, self.controls.cell, self.rotation_invariant)

    @cached_property
    def classifier(self) -> Classifier:
        hidden = [(self.hidden_weights, self.hidden_biases)] if self.hidden_biases.size else []
        layers = [*hidden, (self.weights, self.biases)]
        return Classifier(self.sigmas, layers, self.owners, self.trust)

    @property
    def alignment(self) -> int:
        return self.encoder.alignment

    @property
    def halo(self) -> int:
        """Each stage spreads a pixel's influence much as a Gaussian does, so their reaches add in
        quadrature. Beyond that, what is left can only tip a tie."""
        cell = self.controls.cell
        sweeps = radius(POTTS_SIGMA * self.controls.stretch) * sqrt(SWEEPS)
        pixels = refine.MARGIN * refine.site_size(cell) + refine.PRIOR_CELLS * cell
        reach = hypot(subbands.REACH, cell * radius(max(self.sigmas)), 2 * cell * sweeps, pixels)
        return ceil(reach / self.alignment) * self.alignment

    def label(self, window: Window) -> dict[str, Array]:
        encoding = self._encoding(window)
        weight, cell = encoding.weight, self.controls.cell
        features = self.encoder.features(encoding, self.sigmas)
        probabilities = self.classifier.probabilities(features)
        cells = cell_labels(probabilities, weight, self.controls.stretch)
        labels, confidence = refine.refine(encoding, cells, self.tables, cell)

        own = np.take_along_axis(probabilities, cells[None], axis=0)[0]
        strangeness = Norms(self.means, self.axes, self.limits).strangeness(features, cells, weight)
        support = local_mean(own, weight, SUPPORT_SIGMA) / (1 + np.exp(2 * strangeness))
        trust = np.ones(self.n_classes, np.float32)
        trust[self.owners] = self.trust
        by_rows = confidence.reshape(len(cells), cell, -1)
        by_rows *= (support * trust[cells]).repeat(cell, axis=1)[:, None]
        return pixel_maps(window, labels + 1, confidence, enlarge(strangeness > 0, cell))

    def _encoding(self, window: Window) -> Encoding:
        """The fit's own encoding of the window, if it left one."""
        palette, encoding = window.memo.pop(self.method, (None, None))
        return encoding if palette is self.palette else self.encoder.encode(window)
