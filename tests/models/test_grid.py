import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import block_reduce

from texseg.models.grid import block_means, window_means


@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 8))
def test_window_means_equal_a_mirrored_box_filter(height, width, radius):
    values = np.random.default_rng(0).random((2, height, width))
    expected = ndimage.uniform_filter(values, 2 * radius + 1, axes=(1, 2))
    np.testing.assert_allclose(window_means(values, radius), expected, atol=1e-5)


def test_block_means_equal_a_block_reduction():
    values = np.random.default_rng(0).random((2, 8, 12))
    expected = block_reduce(values, (1, 4, 4), np.mean)
    np.testing.assert_allclose(block_means(values, 4), expected, atol=1e-6)
