import numpy as np
from skimage.color import rgb2luv

from texseg.transforms.colour import luv


def test_luv_agrees_with_scikit_image():
    rgb = np.random.default_rng(0).random((3, 20, 20)).astype(np.float32)
    rgb[:, 0, :2] = [0, 1]
    np.testing.assert_allclose(luv(rgb), rgb2luv(rgb, channel_axis=0), atol=0.05)
