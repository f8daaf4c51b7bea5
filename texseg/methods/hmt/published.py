"""Find the training blocks of each class by the printed steps of Sun, Hou and Jiao."""

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.clustering.fuzzy import fuzzy_c_means, memberships, possibilistic_c_means
from texseg.clustering.kmeans import seed_centres
from texseg.clustering.validity import overlap_separation
from texseg.methods.hmt.blocks import Blocks
from texseg.models import hmt

CRITERION = "overlap over separation, v_os (lowest wins)"
COUNTS = (2, 10)
_PCM_ITERATIONS = 100
_TYPICAL = 0.5  # the paper gives no rule for taking samples


def find_classes(
    blocks: Blocks, counts: tuple[int, int], rng: np.random.Generator
) -> tuple[list[Integers], Floats]:
    """The training blocks of each class, and the curve of v_os."""
    everything = np.arange(len(blocks))
    (roots,) = hmt.log_likelihoods(blocks.trees, blocks.train(everything))
    points = roots.sum(axis=0, dtype=np.float64).T
    points -= points.mean()
    seeds = seed_centres(points, counts[1], rng)
    if len(seeds) == 1:  # the index is undefined for one class
        return [everything], np.empty((0, 2))
    tried = range(min(max(counts[0], 2), len(seeds)), len(seeds) + 1)
    centres = [fuzzy_c_means(points, seeds[:count]) for count in tried]
    index = overlap_separation([memberships(points, found) for found in centres])
    typicality = possibilistic_c_means(points, centres[index.argmin()], _PCM_ITERATIONS)
    chosen = (typicality == typicality.max(axis=0)) & (typicality >= _TYPICAL)
    chosen[np.arange(len(chosen)), typicality.argmax(axis=1)] = True
    return [np.flatnonzero(row) for row in chosen], np.column_stack([tried, index])
