import numpy as np
import pytest
from scipy import ndimage, stats

from texseg.models import neutrosophic
from texseg.models.neutrosophic import Subsets


@pytest.mark.parametrize("bins", [16, 256])
def test_indeterminacy_is_the_entropy_of_each_window(bins):
    levels = np.random.default_rng(0).integers(0, bins, (9, 11))

    def entropy(window):
        return stats.entropy(np.unique(window, return_counts=True)[1], base=min(bins, 25))

    expected = ndimage.generic_filter(levels.astype(float), entropy, 5)
    found = neutrosophic.indeterminacy(np.float32((levels[None] + 0.5) / bins), bins)
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_only_indeterminate_pixels_gain_contrast():
    subsets = Subsets(np.array([0.25, 0.75, 1, 0.25]), np.array([0.9, 0.8, 1, 0.7]))
    assert neutrosophic.intensify(subsets, 0.8).tolist() == [0.125, 0.875, 1, 0.25]


def test_the_threshold_follows_eq_24():
    entropy = neutrosophic.entropy(np.array([0.5, 0.25, 0, 1]))
    assert entropy == 1
    assert neutrosophic.threshold(entropy, 16) == pytest.approx(0.99 * 0.75)


def test_skipping_rows_loses_no_pixel_that_reaches_the_threshold():
    unit = np.random.default_rng(0).random((1, 60, 30), np.float32)
    unit *= np.linspace(0, 1, 60, dtype=np.float32)[:, None]
    full, quick = (neutrosophic.indeterminacy(unit, 16, least) for least in (0, 0.7))
    assert ((full >= 0.7) == (quick >= 0.7)).all()
    assert (full >= 0.7).any() and (quick < full).any()
