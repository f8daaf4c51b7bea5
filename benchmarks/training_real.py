"""Views of the real suites that gates are fitted on: crops, turns and reductions."""

import numpy as np
from real import middle, read_pair
from skimage.transform import downscale_local_mean

from texseg.geometry import Window
from texseg.methods.sampling import SPOT


def random_views(suite, count, rng):
    """Images with their truths, from anywhere in a suite."""
    pairs = [read_pair(path) for path in sorted((suite / "images").iterdir())]
    for n in np.resize(rng.permutation(len(pairs)), count):
        image, truth = pairs[n]
        image, truth = middle(np.atleast_3d(image), truth, 1024)
        if min(truth.shape) >= 480 and rng.random() < 0.35:
            truth = truth[1::2, 1::2]
            halved = downscale_local_mean(image, (2, 2, 1))[: len(truth), : truth.shape[1]]
            image = halved.astype(image.dtype)
        side = rng.choice([320, 384, 512])
        tops = (rng.integers(max(size - side, 0) + 1) for size in truth.shape)
        box, turns = tuple(slice(top, top + side) for top in tops), rng.integers(4)
        yield np.rot90(image[box], turns), np.rot90(truth[box], turns)


def as_sample(images, truths):
    """The windows that a fit would see of these images, and the truth of each."""
    side = SPOT if len(images) > 1 else max(truths[0].shape)
    sample, parts = [], []
    for number, (image, truth) in enumerate(zip(images, truths, strict=True)):
        cuts = (range(side, size - side // 2 + 1, side) for size in truth.shape)
        down, across = (np.split(np.arange(n), at) for n, at in zip(truth.shape, cuts, strict=True))
        for box in (np.ix_(rows, columns) for rows in down for columns in across):
            pixels = np.ascontiguousarray(np.moveaxis(np.atleast_3d(image)[box], -1, 0))
            sample.append(Window(pixels, np.ones(pixels.shape[1:], bool), image=number))
            parts.append(truth[box])
    return sample, parts
