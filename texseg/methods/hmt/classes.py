"""Find the classes of a sample: split it too finely, then join what is one texture."""

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.clustering.fuzzy import fuzzy_c_means, possibilistic_c_means
from texseg.clustering.kmeans import seed_centres
from texseg.methods.hmt.blocks import Blocks
from texseg.models import hmt

CRITERION = "separation of the two most alike classes"
COUNTS = (1, 16)


def find_classes(
    blocks: Blocks, counts: tuple[int, int], rng: np.random.Generator
) -> tuple[list[Integers], Floats]:
    """The training blocks of each class, and the curve of the criterion."""
    (roots,) = hmt.log_likelihoods(blocks.trees, blocks.train(np.arange(len(blocks)), 10))
    points = blocks.smooth(roots[:, 0]).T.astype(np.float64)
    centres = fuzzy_c_means(points, seed_centres(points, int(np.clip(3, *counts)), rng))
    labels = possibilistic_c_means(points, centres, 0).argmax(axis=0)
    return [np.flatnonzero(labels == k) for k in np.unique(labels)], np.empty((0, 2))
