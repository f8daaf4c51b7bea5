"""Learn the classes that a user has marked."""

from collections.abc import Sequence

import numpy as np

from texseg.methods.auto import network
from texseg.methods.auto.classifier import TEMPERATURE, Classifier
from texseg.methods.auto.features import FINE
from texseg.methods.auto.finding import Finding
from texseg.methods.auto.sheet import Sheet
from texseg.methods.base import Window

SIGMAS = [FINE, 1.5, 4.0]  # cells
HIDDEN, STEPS, NOISE, DECAY = 96, 1200, 0.4, 0.3
BALANCE = 0.2  # 0 keeps the shares in which the classes were marked; 1 makes them equal


def learn_marks(sheet: Sheet, sample: Sequence[Window], rng: np.random.Generator) -> Finding:
    grid, cell = sheet.grid(SIGMAS), sheet.encoder.cell
    keys = []
    for window, (rows, _) in zip(sample, sheet.boxes, strict=True):
        if window.marks is not None:
            y, x = np.nonzero(window.marks * window.valid)
            place = (rows.start + y // cell) * grid.weight.shape[1] + x // cell
            keys.append(place * 256 + window.marks[y, x] - 1)
    examples, pixels = np.unique(np.concatenate(keys), return_counts=True)
    places, classes = np.divmod(examples, 256)
    weights = pixels / np.bincount(classes, pixels)[classes] ** BALANCE
    *hidden, (slopes, offsets) = network.train(
        grid.rows[places] + grid.centre,
        classes,
        weights,
        rng,
        hidden=(HIDDEN,),
        steps=STEPS,
        noise=NOISE,
        decay=DECAY,
    )
    layers = [
        *hidden,
        (TEMPERATURE * slopes, TEMPERATURE * offsets),
    ]  # these odds are not overstated
    return Finding(grid, Classifier(SIGMAS, layers, np.arange(len(offsets))), [], "taught")
