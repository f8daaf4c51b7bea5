import numpy as np
import pytest

from texseg.clustering.validity import overlap_separation, xie_beni


def test_xie_beni_is_scatter_over_the_closest_gap():
    points = np.array([[-1.0], [1], [3], [5], [19], [21]])
    assert xie_beni(points, np.array([[0.0], [4], [20]])) == pytest.approx(1 / 16)


def test_v_os_follows_eqs_3_to_5():
    crisp = np.array([[0.85, 0.05], [0.15, 0.95]])  # overlap 1 × 0.1, separation 0.85
    vague = np.array([[0.65, 0.55], [0.35, 0.45]])  # overlap 3 × 0.7 + 4 × 0, separation 0.55
    assert overlap_separation([crisp, vague]) == pytest.approx([0.1 / 2.1, 0.85 / 0.55])
