import numpy as np
import pytest

from texseg.geometry import Window
from texseg.storage.exports.display import Stretch, overlaid, palette

RAMP = np.linspace(0, 1, 2500).reshape(1, 50, 50)


def shown(pixels):
    window = Window(pixels, np.isfinite(pixels).all(axis=0))
    return Stretch.of([window]).picture(window)


@pytest.mark.parametrize(
    ("dtype", "low", "span"),
    [("uint8", 0, 120), ("int16", -3e4, 6e4), ("float32", 0, 1e-9), ("float64", 1e12, 1)],
)
def test_any_range_is_stretched_from_its_first_to_its_last_percentile(dtype, low, span):
    expected = ((RAMP[0] - 0.01) / 0.98).clip(0, 1) * 255
    np.testing.assert_allclose(shown((low + span * RAMP).astype(dtype))[..., 1], expected, atol=3)


def test_an_ordinary_picture_is_shown_as_it_is():
    pixels = np.random.default_rng(0).integers(50, 200, (3, 9, 9), np.uint8)
    np.testing.assert_array_equal(shown(pixels), np.moveaxis(pixels, 0, -1))


@pytest.mark.filterwarnings("error")
def test_no_data_is_light_grey_and_takes_no_colour():
    picture = shown(np.array([[[np.nan, np.inf, 0, 1]]]))
    table = palette([{"number": 1, "colour": "#c80000"}])
    mixed = overlaid(picture, np.array([[0, 0, 1, 1]], np.uint8), table)
    assert mixed[0].tolist() == [[235] * 3, [235] * 3, [100, 0, 0], [227, 127, 127]]
