"""Fit `auto`: encode the sample, find its classes, and learn what labelling needs of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.limits import MAX_CLASSES
from texseg.methods.auto.classifier import TEMPERATURE, Classifier, cell_labels
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.finding import Finding
from texseg.methods.auto.grid import Grid, label_sizes, renumber
from texseg.methods.auto.model import Model
from texseg.methods.auto.novelty import fit_norms
from texseg.methods.auto.photos import find_in_photo
from texseg.methods.auto.refine import codeword_tables, contested, refine
from texseg.methods.auto.regions import find_textures
from texseg.methods.auto.scenes import find_in_scene
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.teaching import learn_marks
from texseg.methods.base import Window
from texseg.settings import MethodSettings

_SHARPEN = 1.1
_RESCUES = 30  # attempts to give every class that was asked for some ground


def fit(sample: Sequence[Window], settings: MethodSettings) -> Model:
    """Learn the classes of the sample; those of its marks, if it has any."""
    rng = np.random.default_rng(settings.seed)
    sheet = Sheet(sample, Controls.of(settings), rng)
    limits = settings.class_range((1, MAX_CLASSES))
    if any(window.marks is not None and window.marks[window.valid].any() for window in sample):
        found = learn_marks(sheet, sample, rng)
        classifier, labels = found.classifier, _labels(found.grid, found.classifier)
    else:
        found = _find(sheet, settings, limits, rng)
        classifier, labels = _settle(sheet, found, limits[0])

    count = int(classifier.owners.max()) + 1
    encoder, grid = sheet.encoder, found.grid
    fine = np.s_[..., : encoder.size]
    norms = fit_norms(np.ascontiguousarray(grid.features[fine]), labels, grid.weight, count)
    if len(sample) == 1:
        sample[0].memo[Model.method] = encoder.channels.palette, sheet.encodings[0]
    *hidden, (weights, biases) = classifier.layers
    hidden_weights, hidden_biases = hidden[0] if hidden else (np.empty((0, 0)), np.empty(0))
    return Model(
        n_classes=count,
        curve=np.array(sorted(dict(found.curve).items())).reshape(-1, 2),
        criterion=found.criterion,
        scale=sheet.controls.scale,
        rotation_invariant=encoder.invariant,
        ranges=encoder.channels.ranges,
        mix=encoder.channels.mix,
        palette=encoder.channels.palette,
        sigmas=classifier.sigmas,
        hidden_weights=hidden_weights,
        hidden_biases=hidden_biases,
        weights=weights,
        biases=biases,
        owners=classifier.owners,
        trust=classifier.trust,
        tables=_tables(sheet, labels, count),
        means=norms.means + grid.centre[fine],
        axes=norms.axes,
        limits=norms.limits,
    )


def _find(
    sheet: Sheet, settings: MethodSettings, limits: tuple[int, int], rng: np.random.Generator
) -> Finding:
    if settings.preset == "texture":
        return find_textures(sheet, limits)
    # A photograph's regions are defined by their borders, which scattered windows do not show.
    if settings.preset == "photo" and len(sheet.boxes) == 1:
        return find_in_photo(sheet, limits)
    return find_in_scene(sheet, limits, rng)


def _labels(grid: Grid, classifier: Classifier) -> Integers:
    probabilities = classifier.probabilities(grid.features + grid.centre)
    return cell_labels(probabilities, grid.weight, grid.controls.stretch)


def _tables(sheet: Sheet, labels: Integers, count: int) -> Floats:
    labelled = zip(sheet.encodings, (labels[box] for box in sheet.boxes), strict=True)
    return codeword_tables(sheet.encoder, labelled, count)


def _areas(sheet: Sheet, labels: Integers, count: int, enough: float) -> Floats:
    """Each class's area in cells; after refinement, if that could leave one with under `enough`."""
    if label_sizes(labels, sheet.weight * ~contested(labels), count).min() >= enough:
        return label_sizes(labels, sheet.weight, count)
    tables, cell = _tables(sheet, labels, count), sheet.encoder.cell
    areas = np.zeros(count)
    for encoding, box in zip(sheet.encodings, sheet.boxes, strict=True):
        pixels, _ = refine(encoding, labels[box], tables, cell)
        areas += np.bincount(pixels[encoding.valid], minlength=count) / cell**2
    return areas


def _settle(sheet: Sheet, found: Finding, fewest: int) -> tuple[Classifier, Integers]:
    """Keep the classes that win some ground, at least `fewest` if possible, the largest first."""
    grid, classifier = found.grid, found.classifier
    ((weights, biases),) = classifier.layers
    count = int(classifier.owners.max()) + 1
    enough = min(grid.controls.fewest_cells / 3, float(grid.weight.sum()) / (4 * count))
    for attempt in range(_RESCUES, -1, -1):
        labels = _labels(grid, classifier)
        areas = _areas(sheet, labels, count, enough)
        if np.count_nonzero(areas >= enough) >= min(fewest, count) or not attempt:
            break
        # Favour the classes that lost, and trust each cell's own features a little more.
        favour = np.float32(TEMPERATURE * attempt / _RESCUES) * (areas < enough)[classifier.owners]
        weights, biases = _SHARPEN * weights, _SHARPEN * (biases + favour)
        classifier = replace(classifier, layers=[(weights, biases)])
    ranks = np.argsort(np.argsort(-areas, kind="stable"))
    kept = (areas >= enough)[classifier.owners]
    layers = [(weights[:, kept], biases[kept])]
    owners = renumber(ranks[classifier.owners[kept]])
    settled = Classifier(classifier.sigmas, layers, owners, classifier.trust[kept])
    if kept.all():
        return settled, np.where(labels < 0, -1, ranks[labels]).astype(np.int32)
    return settled, _labels(grid, settled)
