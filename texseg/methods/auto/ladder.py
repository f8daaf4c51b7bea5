"""Learn from marked pixels with no more context than they call for.

Each rung of a ladder is a classifier that sees further than the last. Marks lie mostly inside
regions, where context never hurts, so a rung has its say only if it labels held-out marks clearly
better than the finer ones do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from texseg.arrays import Floats, Integers
from texseg.methods.auto import network

FOLDS = 3
TOLERANCE = 0.025  # a rung that gets this much more of the held-out marks wrong has 1/e of the say
FINER = 1.7  # at equal error, a rung has this many times the say of the next
NETWORK_PLACES = 400  # marked places from which a small network is a rung too
HIDDEN, STEPS, NOISE, DECAY = 96, 2000, 0.55, 0.4


class Examples(NamedTuple):
    """Marked pixels, a row each. Those of one `place` are close together, and held out together."""

    rows: Floats
    classes: Integers
    weights: Floats
    places: Integers


class Learnt(NamedTuple):
    """Logits are `rows @ weights + biases`, plus the `network`'s if there is one."""

    weights: Floats
    biases: Floats
    shares: Floats
    network: network.Layers


def learn(
    examples: Examples, widths: Sequence[int], cells: int, rng: np.random.Generator
) -> Learnt:
    """The blend of the rungs. Rung `n` sees the first `widths[n]` columns.

    The network sees only the columns from `cells` on, which belong to cells and not to pixels.
    """
    rows, classes, weights, places = examples
    count = int(classes.max()) + 1
    folds = np.empty(len(rows), int)
    for k in range(count):
        own = np.unique(places[classes == k], return_inverse=True)[1]
        # A class that is marked in one place alone is never held out.
        folds[classes == k] = own % FOLDS if own.any() else -1

    fits, errors = [], []
    for width in widths:
        fits.append(_logistic(rows[:, :width], classes, weights, np.zeros((width + 1, count))))
        guesses = classes.copy()
        for held in (folds == fold for fold in range(FOLDS)):
            fit = _logistic(rows[~held, :width], classes[~held], weights[~held], 0 * fits[-1])
            guesses[held] = (rows[held, :width] @ fit[:-1] + fit[-1]).argmax(axis=1)
        errors.append(np.mean(np.bincount(classes, guesses != classes) / np.bincount(classes)))
    shares = np.exp((min(errors) - np.array(errors)) / TOLERANCE) / FINER ** np.arange(len(widths))
    shares /= shares.sum()
    blend = np.zeros((widths[-1] + 1, count), np.float32)
    for share, fit in zip(shares, fits, strict=True):
        blend[: len(fit) - 1] += share * fit[:-1]
        blend[-1] += share * fit[-1]

    layers: network.Layers = []
    if len(np.unique(places)) >= NETWORK_PLACES and count > 1:
        recipe = {"steps": STEPS, "noise": NOISE, "decay": DECAY}
        hidden, (slopes, offsets) = network.train(
            rows[:, cells:], classes, weights, rng, hidden=(HIDDEN,), **recipe
        )
        layers = [hidden, (slopes * np.float32(1 - shares[0]), offsets * np.float32(1 - shares[0]))]
        blend /= 2 - shares[0]
    return Learnt(blend[:-1], blend[-1], shares, layers)


def _logistic(rows: Floats, classes: Integers, weights: Floats, start: Floats) -> Floats:
    """`(d + 1, class)`, biases last: multinomial logistic regression with a unit ridge."""
    rows = np.hstack([rows, np.ones((len(rows), 1), np.float32)])
    targets = (np.arange(start.shape[1])[:, None] == classes) * weights.astype(np.float32)
    ridge = np.append(np.ones(len(start) - 1), 0.01)[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        fit = flat.reshape(start.shape)
        logs = log_softmax(fit.T.astype(np.float32) @ rows.T, axis=0)
        errors = np.exp(np.maximum(logs, -30)) * targets.sum(axis=0) - targets
        value = (ridge * fit**2).sum() / 2 - (targets * logs).sum(dtype=float)
        return float(value), ((errors @ rows).T + ridge * fit).ravel()

    options = {"maxiter": 60, "ftol": 1e-4}
    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(start.shape), np.float32)
