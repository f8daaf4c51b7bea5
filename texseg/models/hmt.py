"""The wavelet-domain hidden Markov tree (Crouse, Nowak and Baraniuk, 1998).

A coefficient is drawn from a zero-mean Gaussian of small or of large variance. Which one is a
hidden state that depends on the state of its parent. Subbands are independent, and the nodes of
a level share their parameters.

A model is an array `(subband, level, 4)`: the small and the large variance, then the chance of the
small state under a small and under a large parent. At the root those two chances are equal.
"""

import numpy as np

from texseg.activities import activity
from texseg.arrays import Floats
from texseg.compiled import kernel
from texseg.transforms.dwt import Trees

SMALL, LARGE, AFTER_SMALL, AFTER_LARGE = range(4)
MIN_VARIANCE = 1 / 12  # the rounding noise of values from 0 to 255
_PRIOR_COUNT = 0.5  # imagined observations of each state and transition
# These two bounds keep the odds between the states well inside the range of float32.
_MIN_CHANCE = 1e-3
_MIN_LOG_ODDS = -40.0


@activity("HMT")
def train(trees: Trees, iterations: int, start: Floats | None = None) -> Floats:
    """Fit a model to `trees` by expectation-maximisation, from `start` if there is one."""
    energy = np.stack([level.mean(axis=(1, 2)) for level in trees], axis=1)
    nodes = np.array([level[0].size for level in trees])
    if start is None:
        start = np.stack(np.broadcast_arrays(0.3 * energy, 1.7 * energy, 0.7, 0.3), axis=-1)
        start[:, 0, AFTER_SMALL:] = 0.5
        start[..., :AFTER_SMALL] += MIN_VARIANCE
    model = start.astype(np.float32)
    for _ in range(iterations):
        model = _maximise(_expect(trees, model), energy, nodes)
    return model


@activity("HMT")
def log_likelihoods(trees: Trees, model: Floats, depth: int = 1) -> list[Floats]:
    """The log-likelihood of the subtree under each node of the first `depth` levels.

    Shaped like `trees`. The sum over subbands is the log-likelihood of the node's dyadic square.
    """
    odds, given_large = _upward_pass(trees, model)
    small: Floats = np.zeros((len(model), 1, 1), np.float32)
    found = []
    for level in range(depth):
        chances = model[:, level, :, None, None]
        small = small * chances[:, AFTER_SMALL] + (1 - small) * chances[:, AFTER_LARGE]
        mixed = odds[level] * small
        mixed += 1 - small
        found.append(np.log(mixed, out=mixed) + given_large[level])
    return found


def _upward_pass(trees: Trees, model: Floats) -> tuple[list[Floats], list[Floats]]:
    """Each subtree's odds of a small state at its top, and its log-likelihood given a large one."""
    odds: list[Floats] = []
    given_large: list[Floats] = []
    for level in reversed(range(len(trees))):
        ratio, large = np.empty_like(trees[level]), np.empty_like(trees[level])
        _densities(_flat(trees[level]), model, level, _flat(ratio), _flat(large))
        np.exp(ratio, out=ratio)
        if odds:
            root = np.empty_like(ratio)
            children = _flat(odds[0]), _flat(given_large[0])
            _absorb(*children, model, level + 1, _flat(ratio), _flat(large), _flat(root))
            np.log(root, out=root)
            large += root
            large += root
        odds.insert(0, ratio)
        given_large.insert(0, large)
    return odds, given_large


def _expect(trees: Trees, model: Floats) -> Floats:
    """The expected sums `(subband, level, 4)` that `_descend` describes."""
    odds, _ = _upward_pass(trees, model)
    sums = np.zeros(model.shape)
    parents = np.zeros_like(_flat(odds[0]))
    for level, squares in enumerate(trees):
        _descend(_flat(squares), parents, model, level, _flat(odds[level]), sums)
        parents = _flat(odds[level])
    return sums


def _maximise(sums: Floats, energy: Floats, nodes: Floats) -> Floats:
    small, small_energy, parent_small, both_small = sums.transpose(2, 0, 1)
    prior = _PRIOR_COUNT
    model = np.empty(sums.shape, np.float32)
    model[..., SMALL] = (small_energy + prior * energy) / (small + prior)
    model[..., LARGE] = ((nodes + prior) * energy - small_energy) / (nodes - small + prior)
    model[..., SMALL] = np.maximum(model[..., SMALL], MIN_VARIANCE)
    model[..., LARGE] = np.maximum(model[..., LARGE], model[..., SMALL])
    model[..., AFTER_SMALL] = (both_small + prior) / (parent_small + 2 * prior)
    model[..., AFTER_LARGE] = (small - both_small + prior) / (nodes - parent_small + 2 * prior)
    model[:, 0, AFTER_SMALL] = model[:, 0, AFTER_LARGE]
    model[..., AFTER_SMALL:] = model[..., AFTER_SMALL:].clip(_MIN_CHANCE, 1 - _MIN_CHANCE)
    return model


def _flat(level: Floats) -> Floats:
    return level.reshape(len(level), -1)


@kernel
def _densities(squares: Floats, model: Floats, level: int, log_odds: Floats, large: Floats) -> None:
    """Each coefficient's log-density in the large state, and its log-odds of the small one."""
    for band in range(len(squares)):
        low, high = model[band, level, SMALL], model[band, level, LARGE]
        gain, decay = np.float32(0.5 * np.log(high / low)), np.float32(0.5 / low - 0.5 / high)
        peak, slope = np.float32(-0.5 * np.log(2 * np.pi * high)), np.float32(0.5 / high)
        for i in range(squares.shape[1]):
            value = gain - decay * squares[band, i]
            log_odds[band, i] = value if value > _MIN_LOG_ODDS else np.float32(_MIN_LOG_ODDS)
            large[band, i] = peak - slope * squares[band, i]


@kernel
def _absorb(
    child_odds: Floats,
    child_large: Floats,
    model: Floats,
    level: int,
    odds: Floats,
    large: Floats,
    root: Floats,
) -> None:
    """Pass the messages of the children at `level` to their parents.

    `root` receives the square root of the factor that `large` still lacks. Its logarithm is left
    to NumPy, which takes many at a time.
    """
    one, size = np.float32(1), odds.shape[1]
    for band in range(len(odds)):
        stay, enter = model[band, level, AFTER_SMALL], model[band, level, AFTER_LARGE]
        ratio, total, factor = odds[band], large[band], root[band]
        for i in range(size):
            factor[i] = one
        for start in range(0, 4 * size, size):
            below, below_large = child_odds[band, start:], child_large[band, start:]
            for i in range(size):
                if_large = enter * below[i] + (one - enter)
                ratio[i] *= (stay * below[i] + (one - stay)) / if_large
                factor[i] *= np.sqrt(if_large)
                total[i] += below_large[i]


@kernel
def _descend(
    squares: Floats, parents: Floats, model: Floats, level: int, odds: Floats, sums: Floats
) -> None:
    """Turn the `odds` of one level into chances of the small state, given those of the `parents`.

    Adds to `sums` the expected number of small nodes, their energy, the number of nodes under a
    small parent, and the number of those that are small too.
    """
    one, size = np.float32(1), parents.shape[1]
    for band in range(len(odds)):
        stay, enter = model[band, level, AFTER_SMALL], model[band, level, AFTER_LARGE]
        above = parents[band]
        for start in range(0, odds.shape[1], size):
            here, square = odds[band, start:], squares[band, start:]
            small = energy = parent = both = np.float32(0)
            for i in range(size):
                stays = above[i] * (stay * here[i] / (stay * here[i] + (one - stay)))
                enters = (one - above[i]) * (enter * here[i] / (enter * here[i] + (one - enter)))
                here[i] = stays + enters
                small += here[i]
                energy += here[i] * square[i]
                parent += above[i]
                both += stays
            sums[band, level, 0] += small
            sums[band, level, 1] += energy
            sums[band, level, 2] += parent
            sums[band, level, 3] += both
