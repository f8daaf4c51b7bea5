"""Make a `CellModel` of the textures, or of the regions of a photograph, that were found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.geometry import Window
from texseg.methods.auto.cell_model import CellModel
from texseg.methods.auto.channels import fit_channels
from texseg.methods.auto.classifier import Classifier, cell_labels
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.finding import Finding
from texseg.methods.auto.grid import label_sizes, relabelled, renumber
from texseg.methods.auto.novelty import fit_norms
from texseg.methods.auto.refine import codeword_tables, contested, refine
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.subband_features import SubbandFrontEnd, fit_subbands
from texseg.methods.auto.tree import CRITERION


class SubbandSheet(Sheet):
    """A sample, encoded by the subbands that suit it."""

    front_end: SubbandFrontEnd

    def __init__(self, sample: Sequence[Window], controls: Controls, rng: np.random.Generator):
        front_end = fit_subbands(sample, fit_channels(sample), controls, rng)
        super().__init__(front_end, [front_end.encode(window) for window in sample], controls)


@dataclass(frozen=True, eq=False)
class Settled:
    """A finding without the classes that win no ground, the largest first, and its labels."""

    sheet: SubbandSheet
    found: Finding
    classifier: Classifier
    labels: Integers

    @classmethod
    def of(cls, sheet: SubbandSheet, found: Finding) -> Self:
        grid, classifier = found.grid, found.classifier
        ((weights, biases),) = classifier.layers
        count = int(classifier.owners.max()) + 1
        enough = min(grid.controls.fewest_cells / 3, float(grid.weight.sum()) / (4 * count))
        labels = _labels(found, classifier)
        areas = _areas(sheet, labels, count, enough)
        ranks = np.argsort(np.argsort(-areas, kind="stable"))
        kept = (areas >= enough)[classifier.owners]
        layers = [(weights[:, kept], biases[kept])]
        owners = renumber(ranks[classifier.owners[kept]])
        classifier = Classifier(classifier.sigmas, layers, owners, classifier.trust[kept])
        labels = relabelled(labels, ranks) if kept.all() else _labels(found, classifier)
        return cls(sheet, found, classifier, labels)

    @property
    def count(self) -> int:
        return int(self.classifier.owners.max()) + 1

    def model(self, sample: Sequence[Window], way: str) -> CellModel:
        front_end, grid, classifier = self.sheet.front_end, self.found.grid, self.classifier
        fine = np.s_[..., : front_end.size]
        features = np.ascontiguousarray(grid.features[fine])
        norms = fit_norms(features, self.labels, grid.weight, self.count)
        if len(sample) == 1:
            sample[0].memo[CellModel.method] = front_end.palette, self.sheet.encodings[0]
        ((weights, biases),) = classifier.layers
        return CellModel(
            n_classes=self.count,
            curve=np.array(sorted(self.found.curve)).reshape(-1, 2),
            criterion=CRITERION,
            way=way,
            features=front_end.identity(),
            scale=self.sheet.controls.scale,
            rotation_invariant=front_end.invariant,
            ranges=front_end.channels.ranges,
            mix=front_end.channels.mix,
            palette=front_end.palette,
            sigmas=classifier.sigmas,
            hidden_weights=np.empty((0, 0)),
            hidden_biases=np.empty(0),
            weights=weights,
            biases=biases,
            owners=classifier.owners,
            trust=classifier.trust,
            tables=_tables(self.sheet, self.labels, self.count),
            means=norms.means + grid.centre[fine],
            axes=norms.axes,
            limits=norms.limits,
        )


def _labels(found: Finding, classifier: Classifier) -> Integers:
    grid = found.grid
    probabilities = classifier.probabilities(grid.features + grid.centre)
    return cell_labels(probabilities, grid.weight, grid.controls.stretch)


def _tables(sheet: SubbandSheet, labels: Integers, count: int) -> Floats:
    labelled = zip(sheet.encodings, (labels[box] for box in sheet.boxes), strict=True)
    return codeword_tables(sheet.front_end, labelled, count)


def _areas(sheet: SubbandSheet, labels: Integers, count: int, enough: float) -> Floats:
    """Each class's area in cells; after refinement, if that could leave one with under `enough`."""
    if label_sizes(labels, sheet.weight * ~contested(labels), count).min() >= enough:
        return label_sizes(labels, sheet.weight, count)
    tables, cell = _tables(sheet, labels, count), sheet.front_end.cell
    areas = np.zeros(count)
    for encoding, box in zip(sheet.encodings, sheet.boxes, strict=True):
        pixels, _ = refine(encoding, labels[box], tables, cell)
        areas += np.bincount(pixels[encoding.valid], minlength=count) / cell**2
    return areas
