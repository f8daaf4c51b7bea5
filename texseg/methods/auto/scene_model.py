"""The model of a real scene, and how it labels a window.

A pixel's phase says which classes it can have. Among those, the cells around it, its own colour
word and its neighbours decide together. Strong evidence keeps a thin thing, and weak is smoothed.
"""

from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np

from texseg.arrays import Array, Floats, Integers, Labels
from texseg.compiled import kernel
from texseg.geometry import Window
from texseg.methods.auto import scene_cells
from texseg.methods.auto.classifier import POTTS_SIGMA
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.front_end_model import FrontEndModel
from texseg.methods.auto.grid import Box
from texseg.methods.auto.novelty import Norms
from texseg.methods.auto.pixels import choose_by_block, finished_maps
from texseg.methods.auto.scene_cells import Prototypes, SlowSpace
from texseg.methods.auto.smoothing import blur, mean_field, radius
from texseg.methods.auto.words import CODES_A_PHASE, WordEncoding, WordFrontEnd
from texseg.models.grid import enlarge_smoothly

PRIOR_SIGMA = 1.5  # cells
PRIOR_FLOOR = 0.01  # the prior of a class that no cell nearby has, at a scale of 16
WORD_WEIGHT, WORD_FLOOR = 1.3, 0.01  # of a colour word's log-likelihood, and under its share
PSEUDO = 50  # pixels of its whole phase that each prototype is credited with
OTHER_PHASE = 2.0  # what a pixel pays besides to take a class of another phase
POTTS, SIGMA, SWEEPS = 7.0, 2.0, 2  # among pixels


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneModel(FrontEndModel):
    """Prototypes in a slow space for the cells, and tables of colour words for the pixels.

    Attributes:
        sigma: The smoothing of the features, in cells.
        owners: The class of each prototype, from 0.
        shares: How much of its phase each prototype had in the sample.
        tables: `(prototype, code)`, the log-likelihood of each phase and colour word.
    """

    controls: Controls
    front_end: WordFrontEnd
    sigma: float
    space: SlowSpace
    prototypes: Prototypes
    owners: Integers
    shares: Floats
    tables: Floats
    norms: Norms

    @property
    def halo(self) -> int:
        sweeps = 2 * radius(POTTS_SIGMA * self.controls.stretch) * sqrt(scene_cells.SWEEPS)
        cells = hypot(sweeps, radius(PRIOR_SIGMA), Norms.REACH)
        return self.with_network(
            self.front_end.halo(self.sigma, self.controls.cell * cells, self._margin)
        )

    def label(self, window: Window) -> dict[str, Array]:
        tables, maps = window.memo.pop(self.method, (None, None))
        if tables is self.tables:  # the fit has labelled this window
            return dict(maps)
        encoding = self.front_end.encode(window)
        features, deep = (
            self.front_end.pooled(encoding, self.sigma),
            self.deep_cells(window, encoding),
        )
        return self.maps_of(
            window, encoding, features if deep is None else np.concatenate([features, deep], -1)
        )

    def maps_of(self, window: Window, encoding: WordEncoding, features: Floats) -> dict[str, Array]:
        phases, core = encoding.phases, encoding.core
        points = self.space.points(features, phases)
        chances = self.prototypes.probabilities(points, phases)
        steady = self.space.steadiness(points, core, phases)
        cells = self.prototypes.labels(chances, steady, core, phases, self.controls.stretch)
        labels, confidence = self._pixel_labels(encoding, cells)
        kin = self.owners[:, None, None] == self.owners[cells]
        support = np.where(kin, chances, 0).sum(axis=0)
        strangeness = self.norms.strangeness(features, cells, core)
        return finished_maps(window, labels, confidence, support, strangeness, core)

    def _pixel_labels(self, encoding: WordEncoding, cells: Integers) -> tuple[Labels, Floats]:
        """Each pixel's class from 0, and its belief in that, given the prototypes of the cells."""
        prior, cell = self._log_prior(cells, encoding.core), self.controls.cell
        strength = POTTS * min(self.controls.scale / 4, 1) * self.controls.thinnest**0.5

        def beliefs(box: Box) -> Floats:
            rows, columns = (slice(span.start // cell, span.stop // cell) for span in box)
            unary = enlarge_smoothly(prior[:, rows, columns], cell)
            _add_evidence(self.tables, np.ascontiguousarray(encoding.codes[0][box]), unary)
            return mean_field(unary, encoding.valid[box], strength, self._pixel_sigma, SWEEPS)

        return choose_by_block(beliefs, encoding.valid.shape, self._margin, self.owners)

    def _log_prior(self, cells: Integers, core: Floats) -> Floats:
        """`(prototype, y, x)`: within each phase, the shares of the prototypes nearby."""
        members = (cells[..., None] == np.arange(len(self.owners))) * core[..., None]
        nearby = blur(members, PRIOR_SIGMA) + np.float32(1e-3) * self.shares
        kin = (self.prototypes.phases[:, None] == self.prototypes.phases).astype(np.float32)
        floor = np.float32(min(PRIOR_FLOOR * (16 / self.controls.scale) ** 1.5, 1))
        return np.ascontiguousarray(np.moveaxis(np.log(nearby / (nearby @ kin) + floor), -1, 0))

    @property
    def _pixel_sigma(self) -> float:
        return min(max(SIGMA * min(self.controls.scale / 8, 1), self.controls.thinnest / 3), 6)

    @property
    def _margin(self) -> int:
        reach = SWEEPS * radius(self._pixel_sigma) + self.controls.cell
        return -(-reach // self.controls.cell) * self.controls.cell


def word_tables(counts: Floats, phases: Integers) -> Floats:
    """`(prototype, code)` log-likelihoods, from how often each prototype's cells had each code."""
    own = np.arange(counts.shape[1]) // CODES_A_PHASE == phases[:, None]
    # A phase too thin to fill a cell is known by its pixels.
    everywhere = counts.sum(axis=0) * own + 1e-3 * own
    shares = counts + PSEUDO * everywhere / everywhere.sum(axis=1, keepdims=True)
    shares /= shares.sum(axis=1, keepdims=True)
    relative = shares / np.maximum(shares.max(axis=0), 1e-12)
    return np.asarray(WORD_WEIGHT * np.log(relative + WORD_FLOOR) - OTHER_PHASE * ~own, np.float32)


@kernel
def _add_evidence(tables: Floats, codes: Labels, unary: Floats) -> None:
    for k in range(len(tables)):
        table, sums, flat = tables[k], unary[k].reshape(-1), codes.reshape(-1)
        for i in range(len(flat)):
            sums[i] += table[flat[i]]
