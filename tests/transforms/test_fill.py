import numpy as np

from texseg.transforms.fill import mirror_fill


def test_a_collar_is_filled_with_the_mirror_image_and_then_the_fallback():
    inner = np.random.default_rng(0).random((2, 9, 3)).astype(np.float32)
    planes = np.pad(inner, ((0, 0), (7, 7), (7, 7)), constant_values=np.nan)
    mirror_fill(planes, np.isfinite(planes[0]), 5, np.full(2, 9, np.float32))
    mirrored = np.pad(inner, ((0, 0), (5, 5), (5, 5)), mode="symmetric")
    expected = np.pad(mirrored, ((0, 0), (2, 2), (2, 2)), constant_values=9)
    np.testing.assert_array_equal(planes, expected)
