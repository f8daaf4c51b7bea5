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


@given(st.sampled_from([1, 2, 4, 8]), st.integers(0, 3), st.booleans())
def test_block_means_equal_a_block_reduction(side, margin, magnitude):
    inner = np.random.default_rng(0).standard_normal((2, 8, 24))
    values = np.pad(inner, [(0, 0), (margin, margin), (margin, margin)], constant_values=9)
    expected = block_reduce(np.abs(inner) if magnitude else inner, (1, side, side), np.mean)
    means = block_means(values, side, margin=margin, magnitude=magnitude)
    np.testing.assert_allclose(means, expected, atol=1e-6)
