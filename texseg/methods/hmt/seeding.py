"""The first, too fine division of a sample: fuzzy clusters of its blocks."""

import numpy as np
from scipy import linalg

from texseg.arrays import Floats
from texseg.clustering.fuzzy import fuzzy_c_means, possibilistic_c_means
from texseg.clustering.kmeans import seed_centres
from texseg.methods.hmt.blocks import BELOW, RIGHT, Blocks
from texseg.methods.hmt.partition import Partition, Tree, pixel_likelihoods
from texseg.models import hmt
from texseg.transforms.dwt import LEVELS

_GLOBAL_ITERATIONS = 4
_HISTOGRAM_AXES = 12  # that sum up a block's histograms
_HISTOGRAM_WEIGHT = 0.25  # against log-likelihoods in nats a coefficient
_DIMENSIONS = 6  # in which blocks are clustered
_RIDGE = 0.01  # the least variance between neighbours
_DECIMALS = 2  # so that blocks that differ by rounding alone are one point
_FCM_ITERATIONS = 10
_TYPICAL = 0.5  # the share of a class's highest typicality that a training block must reach


def first_partition(blocks: Blocks, count: int, rng: np.random.Generator) -> Partition:
    """Up to `count` classes by fuzzy c-means, trained on the blocks that PCM finds typical."""
    model = blocks.train(np.arange(len(blocks)), _GLOBAL_ITERATIONS)
    points = _describe(blocks, model, rng)
    centres = fuzzy_c_means(points, seed_centres(points, count, rng), _FCM_ITERATIONS)
    typicality = possibilistic_c_means(points, centres, iterations=0)
    kept, labels = np.unique(typicality.argmax(axis=0), return_inverse=True)
    own = typicality[kept] * (labels == np.arange(len(kept))[:, None])
    typical = own >= _TYPICAL * own.max(axis=1, keepdims=True)
    # Histograms are enough for the first relabelling, so all share the global tree till then.
    shared = Tree(model, np.zeros(len(blocks), bool), np.zeros(len(blocks), np.float32))
    return Partition(labels, typical, [shared] * len(kept), pixel_likelihoods(blocks, typical))


def _describe(blocks: Blocks, model: Floats, rng: np.random.Generator) -> Floats:
    """Each neighbourhood, on the axes along which the sample varies most and neighbours least."""
    levels = hmt.log_likelihoods(blocks.trees, model, LEVELS)
    subtrees = np.stack([level.sum(axis=1) for level in levels])
    by_level = -np.diff(subtrees, axis=0, append=0)
    by_level /= 4.0 ** np.arange(len(levels))[:, None, None]

    roots = np.sqrt(blocks.histograms.reshape(len(blocks), -1))
    roots -= roots.mean(axis=0)
    axes = rng.standard_normal((_HISTOGRAM_AXES, len(blocks)), np.float32)
    for _ in range(2):  # power iterations towards the axes that vary most between regions
        axes = blocks.smooth(np.linalg.qr((axes @ roots).T)[0].T @ roots.T)
    likelihoods = blocks.smooth(by_level.reshape(-1, len(blocks)))
    features = np.concatenate([likelihoods, _HISTOGRAM_WEIGHT * axes])
    features = (features - features.mean(axis=1, keepdims=True)).astype(np.float64)

    steps = blocks.around[[RIGHT, BELOW]]
    changes = np.hstack([features - features[:, step[step]] for step in steps])  # two blocks on
    sizes = (changes**2).sum(axis=0)
    changes /= np.sqrt(1 + sizes / (np.median(sizes) + 1e-9))  # the large ones cross a border
    within = changes @ changes.T / len(blocks) + _RIDGE * np.eye(len(features))
    _, vectors = linalg.eigh(features @ features.T / len(blocks), within)
    points: Floats = np.round(features.T @ vectors[:, -_DIMENSIONS:], _DECIMALS)
    return points
