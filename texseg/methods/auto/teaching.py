"""Learn the classes that a user has marked."""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Integers
from texseg.methods.auto import network
from texseg.methods.auto.classifier import TEMPERATURE, Classifier
from texseg.methods.auto.features import FINE
from texseg.methods.auto.finding import Finding
from texseg.methods.auto.sheet import Sheet
from texseg.methods.base import Window

NEAR = [FINE, 1.5]  # cells: the smoothings that are always used
# Wider surroundings help, but only marks that show them with mixed classes can teach their use.
SURROUNDINGS, MIXED_PLACES = [5.0, 14.0], 40
MEMBERS, HIDDEN, STEPS, NOISE, DECAY = 3, 64, 1500, 0.55, 0.4
BALANCE = 0.1  # 0 keeps the shares in which the classes were marked; 1 makes them equal


def learn_marks(sheet: Sheet, sample: Sequence[Window], rng: np.random.Generator) -> Finding:
    (y, x, classes), pixels = _marked_cells(sheet, sample)
    sigmas = NEAR + [s for s in SURROUNDINGS if _mixed_places(y, x, classes, s) >= MIXED_PLACES]
    grid = sheet.grid(sigmas)
    rows = grid.features[y, x] + grid.centre
    weights = pixels / np.bincount(classes, pixels)[classes] ** BALANCE
    members = [
        network.train(
            rows, classes, weights, rng, hidden=(HIDDEN,), steps=STEPS, noise=NOISE, decay=DECAY
        )
        for _ in range(MEMBERS)
    ]
    hidden, (slopes, offsets) = network.averaged(members)
    layers = [hidden, (TEMPERATURE * slopes, TEMPERATURE * offsets)]  # these odds are honest
    classifier = Classifier(sigmas, layers, np.arange(len(offsets)), np.ones(len(offsets)))
    return Finding(grid, classifier, [], "taught")


def _marked_cells(sheet: Sheet, sample: Sequence[Window]) -> tuple[tuple[Integers, ...], Integers]:
    """The row, column and class (from 0) of each marked cell, and how many pixels say so."""
    shape, cell = (*sheet.weight.shape, 256), sheet.encoder.cell
    keys = []
    for window, (rows, _) in zip(sample, sheet.boxes, strict=True):
        if window.marks is not None:
            y, x = np.nonzero(window.marks * window.valid)
            place = (rows.start + y // cell, x // cell, window.marks[y, x] - 1)
            keys.append(np.ravel_multi_index(place, shape))
    examples, pixels = np.unique(np.concatenate(keys), return_counts=True)
    return np.unravel_index(examples, shape), pixels


def _mixed_places(y: Integers, x: Integers, classes: Integers, sigma: float) -> int:
    """How many squares, as wide as a smoothing, hold marks of more than one class."""
    side = int(3 * sigma)
    place = y // side * (x.max() + 1) + x // side
    return int(np.count_nonzero(np.bincount(np.unique(place * 256 + classes) // 256) > 1))
