import numpy as np
from scipy.spatial.distance import cdist

from texseg.clustering.kmeans import kmeans, nearest_centre


def test_nearest_centre_agrees_with_brute_force():
    rng = np.random.default_rng(0)
    points, centres = rng.random((1300, 5)), rng.random((7, 5))
    assert (nearest_centre(points.T, centres) == cdist(points, centres).argmin(axis=1)).all()


def test_kmeans_recovers_separate_blobs():
    rng = np.random.default_rng(0)
    true = np.array([[0, 0], [5, 9], [10, 0]])
    centres = kmeans(np.repeat(true, 200, axis=0) + rng.normal(size=(600, 2)), 3, rng)
    np.testing.assert_allclose(centres[np.argsort(centres[:, 0])], true, atol=0.3)


def test_kmeans_gives_no_more_centres_than_distinct_points():
    points = np.repeat([[1.0], [2.0]], 10, axis=0)
    assert sorted(kmeans(points, 5, np.random.default_rng(0)).ravel()) == [1, 2]
