import numpy as np
import pytest

from texseg.clustering.fuzzy import fuzzy_c_means, memberships, possibilistic_c_means

CENTRES = np.array([[0.0, 0], [10, 0], [0, 10]])
POINTS = np.repeat(CENTRES, 200, axis=0) + np.random.default_rng(0).normal(0, 0.5, (600, 2))


def test_memberships_are_inverse_to_squared_distance():
    found = memberships(np.array([[1.0], [0.0]]), np.array([[0.0], [3.0]]))
    assert found == pytest.approx(np.array([[0.8, 1], [0.2, 0]]))


def test_fuzzy_c_means_finds_separate_clusters():
    assert fuzzy_c_means(POINTS, CENTRES + 3) == pytest.approx(CENTRES, abs=0.1)


@pytest.mark.parametrize("iterations", [0, 20])
def test_an_outlier_is_typical_of_no_class(iterations):
    typicality = possibilistic_c_means(np.vstack([POINTS, CENTRES, [10, 10]]), CENTRES, iterations)
    assert typicality[:, -4:-1] == pytest.approx(np.eye(3), abs=0.05)
    assert typicality[:, -1].max() < 0.02
