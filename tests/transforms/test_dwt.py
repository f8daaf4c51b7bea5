import numpy as np
import pywt

from texseg.transforms.dwt import by_level, haar_trees, pad_to_blocks, to_grid

IMAGE = np.random.default_rng(0).normal(0, 30, (2, 32, 48)).astype(np.float32)


def test_trees_hold_the_squared_coefficients_of_each_plane():
    trees = by_level(haar_trees(IMAGE))
    for level, details in enumerate(pywt.wavedec2(IMAGE[1], "haar", level=4)[1:]):
        for subband, detail in enumerate(details):
            grid = to_grid(trees[level][3 + subband], level, rows=2)
            np.testing.assert_allclose(grid, detail**2, rtol=1e-4, atol=1e-2)


def test_a_nodes_children_lie_under_it():
    for level in range(3):
        parents = np.arange(4**level)[:, None]
        below = to_grid(np.tile(parents, (4, 1)), level + 1, rows=1)
        assert (below == np.kron(to_grid(parents, level, rows=1), np.ones((2, 2)))).all()


def test_padding_mirrors_the_far_edges():
    assert pad_to_blocks(np.array([[1, 2, 3]]))[5].tolist() == ([1, 2, 3, 3, 2, 1] * 3)[:16]
