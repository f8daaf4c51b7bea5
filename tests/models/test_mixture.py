import numpy as np
from scipy.stats import norm

from texseg.models.mixture import BINS, gaussian_mixture, square_sums
from texseg.models.patterns import binary_patterns


def test_em_recovers_a_mixture_of_gaussians():
    parts = [(0.3, 40, 6), (0.4, 120, 15), (0.3, 200, 9)]
    density = sum(share * norm.pdf(np.arange(BINS), mean, spread) for share, mean, spread in parts)
    found = np.exp(gaussian_mixture(1e4 * density[None]))[0]
    assert np.abs(found - density).sum() < 0.05


def test_square_sums_add_the_tables_of_every_plane():
    rng = np.random.default_rng(0)
    bins, tables = rng.integers(0, BINS, (2, 8, 12), np.uint8), rng.random((5, 2, BINS))
    pixels = tables[:, 0, bins[0]] + tables[:, 1, bins[1]]
    expected = pixels.reshape(5, 2, 4, 3, 4).sum(axis=(2, 4))
    np.testing.assert_allclose(square_sums(bins, tables, 4), expected, rtol=1e-5)


def test_a_bright_pixel_sets_one_bit_in_each_neighbour():
    plane = np.zeros((15, 15), np.float32)
    plane[7, 7] = 1
    near, far = binary_patterns(plane)
    bits = [[1, 2, 4], [8, 0, 16], [32, 64, 128]]
    assert near[6:9, 6:9].tolist() == far[4:11:3, 4:11:3].tolist() == bits
    assert near.sum() == far.sum() == 255
