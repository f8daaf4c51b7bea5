"""Learn from marked pixels with no more context than they call for.

Each rung of a ladder is a classifier that sees further than the last. Marks lie mostly inside
regions, where context never hurts, so a rung has its say only if it labels held-out marks clearly
better than the finer ones do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from texseg.arrays import Floats, Integers
from texseg.methods.auto import network

FOLDS = 3
TOLERANCE = 0.025  # a rung that gets this much more of the held-out marks wrong has 1/e of the say
FINER = 1.7  # at equal error, a rung has this many times the say of the next
RANDOM, RANDOM_GAIN = 192, 2.1  # features of the top rung, and their size against the ridge
SURE = 0.7  # the probability from which an unmarked pixel is learnt from
PRIOR_POWER, LEAST_PRIOR = 0.4, 0.1  # on, and under, a class's share of the area over its marks'
NETWORK_PLACES = 400  # from so many marked places on, a small network learns beside the ladder
HIDDEN, STEPS, NOISE, DECAY = 96, 2000, 0.55, 0.4


class Examples(NamedTuple):
    """Marked pixels, a row each. Those of one `place` are close together, and held out together."""

    rows: Floats
    classes: Integers
    weights: Floats
    places: Integers


class Learnt(NamedTuple):
    """Logits are `rows @ weights + biases`, plus the `network`'s."""

    weights: Floats
    biases: Floats
    network: network.Layers


def learn(
    examples: Examples,
    unmarked: Floats,
    widths: Sequence[int],
    cells: int,
    rng: np.random.Generator,
) -> Learnt:
    """The blend of the rungs. Rung `n` sees the first `widths[n]` columns.

    Args:
        unmarked: Rows of pixels from all over the marked images.
        cells: The network sees only the columns from here on, which belong to cells.
    """
    if len(np.unique(examples.places)) >= NETWORK_PLACES and examples.classes.any():
        return _from_many(examples, widths, cells, rng)
    # The top rung bends its borders by random rectified features (Rahimi and Recht, 2008).
    depth = widths[-1] - cells
    spread = np.float32((float(unmarked[:, cells:].std()) + 0.01) * depth**0.5)
    slopes = RANDOM_GAIN * rng.standard_normal((depth, RANDOM), np.float32) / spread
    offsets = RANDOM_GAIN * 0.7 * rng.standard_normal(RANDOM, np.float32)
    rows, unmarked = (
        np.hstack([each, np.maximum(each[:, cells:] @ slopes + offsets, 0)])
        for each in (examples.rows, unmarked)
    )
    blend = _from_few(examples._replace(rows=rows), unmarked, [*widths, rows.shape[1]])
    outputs = blend[widths[-1] : -1], np.zeros_like(blend[-1])
    return Learnt(blend[: widths[-1]], blend[-1], [(slopes, offsets), outputs])


def _from_many(
    examples: Examples, widths: Sequence[int], cells: int, rng: np.random.Generator
) -> Learnt:
    """A trained network has as much say as the rungs with context."""
    rows, classes, weights, _ = examples
    shares = _shares(examples, widths)
    say = np.float32((1 - shares[0]) / (2 - shares[0]))
    blend = _blend(rows, classes, weights, widths, shares) * (1 - say)
    recipe = {"noise": NOISE, "decay": DECAY}
    hidden, (slopes, offsets) = network.train(
        rows[:, cells:], classes, weights, rng, hidden=(HIDDEN,), steps=STEPS, **recipe
    )
    return Learnt(blend[:-1], blend[-1], [hidden, (2 * say * slopes, 2 * say * offsets)])


def _from_few(examples: Examples, unmarked: Floats, widths: Sequence[int]) -> Floats:
    """As `_blend`, but the unmarked pixels that it is sure of count as much again as the marks."""
    rows, classes, weights, _ = examples
    shares = _shares(examples, widths)
    blend = _blend(rows, classes, weights, widths, shares)
    chances = softmax(unmarked @ blend[:-1] + blend[-1], axis=1)
    if not (sure := chances.max(axis=1) > SURE).any():
        return blend
    guesses = chances[sure].argmax(axis=1)
    say = np.bincount(guesses)[guesses] ** -0.5
    say *= weights.sum() / say.sum()
    rows = np.concatenate([rows, unmarked[sure]])
    blend = _blend(rows, np.r_[classes, guesses], np.r_[weights, say], widths, shares)
    # People mark a rare class as much as a common one (Saerens and others, 2002).
    logits, shift = unmarked @ blend[:-1] + blend[-1], np.zeros(blend.shape[1])
    marked = np.bincount(classes, weights) / weights.sum()
    for _ in range(4):
        seen = softmax(logits + shift, axis=1).mean(axis=0)
        shift = PRIOR_POWER * np.log(seen / marked + LEAST_PRIOR)
    blend[-1] += shift
    return blend


def _shares(examples: Examples, widths: Sequence[int]) -> Floats:
    """The say of each rung."""
    errors = np.array([_held_out_error(examples, width) for width in widths])
    shares = np.exp((errors.min() - errors) / TOLERANCE) / FINER ** np.arange(len(widths))
    return np.asarray(shares / shares.sum())


def _held_out_error(examples: Examples, width: int) -> float:
    """The mean over classes of the share of marks that are wrong when their place is held out."""
    rows, classes, weights, places = examples
    folds = np.empty(len(rows), int)
    for k in np.unique(classes):
        own = np.unique(places[classes == k], return_inverse=True)[1]
        # A class that is marked in one place alone is never held out.
        folds[classes == k] = own % FOLDS if own.any() else -1
    guesses = classes.copy()
    for held in (folds == fold for fold in np.unique(folds[folds >= 0])):
        fit = _logistic(rows[~held, :width], classes[~held], weights[~held])
        guesses[held] = (rows[held, :width] @ fit[:-1] + fit[-1]).argmax(axis=1)
    return float(np.mean(np.bincount(classes, guesses != classes) / np.bincount(classes)))


def _blend(
    rows: Floats, classes: Integers, weights: Floats, widths: Sequence[int], shares: Floats
) -> Floats:
    """`(d + 1, class)`, the mean of the rungs' weights and biases by their shares."""
    blend = np.zeros((widths[-1] + 1, int(classes.max()) + 1), np.float32)
    for width, share in zip(widths, shares, strict=True):
        if share > 0.01:
            fit = _logistic(rows[:, :width], classes, weights)
            blend[:width] += share * fit[:-1]
            blend[-1] += share * fit[-1]
    return blend


def _logistic(rows: Floats, classes: Integers, weights: Floats) -> Floats:
    """`(d + 1, class)`, biases last: multinomial logistic regression with a unit ridge."""
    rows = np.hstack([rows, np.ones((len(rows), 1), np.float32)])
    start = np.zeros((rows.shape[1], int(classes.max()) + 1))
    targets = (np.arange(start.shape[1])[:, None] == classes) * weights.astype(np.float32)
    ridge = np.append(np.ones(len(start) - 1), 0.01)[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        fit = flat.reshape(start.shape)
        logs = log_softmax(fit.T.astype(np.float32) @ rows.T, axis=0)
        errors = np.exp(np.maximum(logs, -30)) * targets.sum(axis=0) - targets
        value = (ridge * fit**2).sum() / 2 - (targets * logs).sum(dtype=float)
        return float(value), ((errors @ rows).T + ridge * fit).ravel()

    found = minimize(
        loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-4}
    )
    return np.asarray(found.x.reshape(start.shape), np.float32)
