"""The wavelet-domain hidden Markov tree (Crouse, Nowak and Baraniuk, 1998).

A coefficient is drawn from a zero-mean Gaussian of small or of large variance. Which one is a
hidden state that depends on the state of its parent. Subbands are independent, and the nodes of
a level share their parameters.

A model is an array `(subband, level, 4)`: the small and the large variance, then the chance of the
small state under a small and under a large parent. At the root those two chances are equal.
"""

from math import factorial

import numpy as np

from texseg.activities import activity
from texseg.arrays import Floats
from texseg.compiled import kernel
from texseg.transforms.dwt import Trees, by_level

SMALL, LARGE, AFTER_SMALL, AFTER_LARGE = range(4)
MIN_VARIANCE = 1 / 12  # the rounding noise of values from 0 to 255
_PRIOR_COUNT = 0.5  # imagined observations of each state and transition
_FIRST_VARIANCES = (0.3, 1.7)  # times a level's energy
_FIRST_PERSISTENCE = 0.7  # the chance of the parent's state
# These bounds keep a product of four children's odds inside the range of float32.
_MIN_CHANCE = 1e-3
_MIN_LOG_ODDS = np.float32(-40)
_MAX_ODDS = np.float32(1e8)
_ONE = np.float32(1)


@activity("HMT")
def train(trees: Trees, iterations: int, start: Floats | None = None) -> Floats:
    """Fit a model to `trees` by expectation-maximisation, from `start` if there is one."""
    model = (_first_guess(trees) if start is None else start).astype(np.float32)
    odds, given_large = np.empty((2, *trees.shape[1:]), np.float32)
    for squares, levels in zip(trees, model, strict=True):
        for _ in range(iterations):
            _upward_pass(squares, levels, odds, given_large)
            _downward_pass(squares, levels, odds)
    return model


@activity("HMT")
def log_likelihoods(trees: Trees, model: Floats, depth: int = 1) -> list[Floats]:
    """The log-likelihood of the subtree under each node of the first `depth` levels.

    Each level is `(subband, node, tree)`. The sum over subbands is the log-likelihood of the
    node's dyadic square.
    """
    found = [np.empty_like(level) for level in by_level(trees)[:depth]]
    odds, given_large = scratch = np.empty((2, *trees.shape[1:]), np.float32)
    tops = by_level(scratch)[:depth]
    for subband, levels in enumerate(model):
        _upward_pass(trees[subband], levels, odds, given_large)
        small = 0.0
        for out, (ratio, large), chances in zip(found, tops, levels.tolist(), strict=False):
            small = small * chances[AFTER_SMALL] + (1 - small) * chances[AFTER_LARGE]
            out[subband] = large + np.log(small * ratio + (1 - small))
    return found


def _first_guess(trees: Trees) -> Floats:
    energy = np.stack([level.mean(axis=(1, 2)) for level in by_level(trees)], axis=1)
    model = np.empty((*energy.shape, 4))
    model[..., :AFTER_SMALL] = energy[..., None] * _FIRST_VARIANCES + MIN_VARIANCE
    model[..., AFTER_SMALL:] = _FIRST_PERSISTENCE, 1 - _FIRST_PERSISTENCE
    model[:, 0, AFTER_SMALL:] = 0.5
    return model


@kernel
def _upward_pass(squares: Floats, levels: Floats, odds: Floats, given_large: Floats) -> None:
    """Each subtree's odds of a small state at its top, and its log-likelihood given a large one.

    The arrays are `(node, tree)` of one subband, and `levels` is that subband's model.
    """
    for level in range(len(levels) - 1, -1, -1):
        low, high = levels[level, SMALL], levels[level, LARGE]
        gain, decay = np.float32(0.5 * np.log(high / low)), np.float32(0.5 / low - 0.5 / high)
        peak, slope = np.float32(-0.5 * np.log(2 * np.pi * high)), np.float32(0.5 / high)
        square, ratio = _level(squares, level), _level(odds, level)
        large, size = _level(given_large, level), len(ratio)
        for i in range(size):
            log_odds = gain - decay * square[i]
            ratio[i] = _exp(log_odds if log_odds > _MIN_LOG_ODDS else _MIN_LOG_ODDS)
            large[i] = peak - slope * square[i]
        if level == len(levels) - 1:
            continue
        stay, enter = levels[level + 1, AFTER_SMALL], levels[level + 1, AFTER_LARGE]
        below = _level(odds, level + 1).reshape(4, size)
        below_large = _level(given_large, level + 1).reshape(4, size)
        for i in range(size):
            if_small, if_large, total = ratio[i], _ONE, large[i]
            for child in range(4):
                if_small *= stay * below[child, i] + (_ONE - stay)
                if_large *= enter * below[child, i] + (_ONE - enter)
                total += below_large[child, i]
            least = if_small / _MAX_ODDS
            if_large = if_large if if_large > least else least
            ratio[i], large[i] = if_small / if_large, total + _log(if_large)


@kernel
def _downward_pass(squares: Floats, levels: Floats, odds: Floats) -> None:
    """Turn the `odds` into chances of the small state, and estimate `levels` again from them."""
    above = np.zeros(squares.shape[1], np.float32)  # a root counts as under a large parent
    for level in range(len(levels)):
        stay, enter = levels[level, AFTER_SMALL], levels[level, AFTER_LARGE]
        nodes = 4**level * squares.shape[1]
        small = energy = small_energy = parent_small = both_small = np.float32(0)
        for start in range(0, nodes, len(above)):
            here, square = _level(odds, level)[start:], _level(squares, level)[start:]
            for i in range(len(above)):
                stays = above[i] * (stay * here[i] / (stay * here[i] + (_ONE - stay)))
                enters = (_ONE - above[i]) * (enter * here[i] / (enter * here[i] + (_ONE - enter)))
                here[i] = stays + enters
                small += here[i]
                energy += square[i]
                small_energy += here[i] * square[i]
                parent_small += above[i]
                both_small += stays
        above = _level(odds, level)

        prior, prior_energy = _PRIOR_COUNT, _PRIOR_COUNT * energy / nodes
        low = max((small_energy + prior_energy) / (small + prior), MIN_VARIANCE)
        high = (energy - small_energy + prior_energy) / (nodes - small + prior)
        levels[level, SMALL], levels[level, LARGE] = low, max(high, low)
        after_large = _chance(small - both_small, np.float32(nodes) - parent_small)
        levels[level, AFTER_LARGE] = after_large
        levels[level, AFTER_SMALL] = _chance(both_small, parent_small) if level else after_large


@kernel
def _chance(count: np.float32, total: np.float32) -> float:
    chance = (float(count) + _PRIOR_COUNT) / (float(total) + 2 * _PRIOR_COUNT)
    return min(max(chance, _MIN_CHANCE), 1 - _MIN_CHANCE)


@kernel
def _level(nodes: Floats, level: int) -> Floats:
    """A flat view of one level of `(node, tree)`."""
    return nodes[4**level // 3 : 4 ** (level + 1) // 3].reshape(-1)


# Numba calls the C library's exp and log for one value at a time. These two can be vectorised,
# and are right to five digits. Both split a number into a power of 2 and a rest near 1.
_LN2 = np.float32(np.log(2))
_EXP_SERIES = tuple(np.float32(1 / factorial(n)) for n in reversed(range(7)))
_ATANH_SERIES = tuple(np.float32(2 / n) for n in (7, 5, 3, 1))
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
_ROOT_HALF = np.float32(0.5**0.5).view(np.int32)


@kernel
def _exp(x: np.float32) -> np.float32:
    """For `x` within ±87."""
    exponent = np.rint(x / _LN2)
    rest, total = x - exponent * _LN2, np.float32(0)
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    bits = np.int32((np.int32(exponent) + _EXPONENT_BIAS) << _FRACTION_BITS)
    return total * bits.view(np.float32)


@kernel
def _log(x: np.float32) -> np.float32:
    """For a positive, normal `x`."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF) >> _FRACTION_BITS
    rest = np.int32(bits - (exponent << _FRACTION_BITS)).view(np.float32)
    ratio, total = (rest - _ONE) / (rest + _ONE), np.float32(0)
    for coefficient in _ATANH_SERIES:
        total = total * (ratio * ratio) + coefficient
    return total * ratio + np.float32(np.int32(exponent)) * _LN2
