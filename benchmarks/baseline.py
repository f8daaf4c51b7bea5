"""What people reach for today: scikit-image's multiscale features, clustered by k-means."""

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.cluster import KMeans

from texseg.arrays import Array

_FIT_STEP = 17


def features(pixels: Array) -> Array:
    """`(y, x, d)` from `(band, y, x)`."""
    return multiscale_basic_features(pixels, sigma_min=1, sigma_max=16, channel_axis=0, workers=1)


def segment(pixels: Array, classes: int, seed: int = 0) -> Array:
    """Label `pixels (band, y, x)` from 1. The class count must be given."""
    points = features(pixels).reshape(pixels[0].size, -1)
    points -= points[::_FIT_STEP].mean(axis=0)
    points /= points[::_FIT_STEP].std(axis=0) + 1e-12
    clusters = KMeans(classes, n_init=1, random_state=seed).fit(points[::_FIT_STEP])
    return (clusters.predict(points).reshape(pixels.shape[1:]) + 1).astype(np.uint8)
