import pytest

from texseg.read_settings import ReadSettings


def test_text_from_a_shell_is_parsed_and_survives_json():
    settings = ReadSettings(bands="4, nir", crop="0,0,0,-60", resolution="2 µm", nodata="-inf")
    assert (settings.bands, settings.crop) == ((4, "nir"), (0, 0, 0, -60))
    assert settings.resolution == pytest.approx(2e-6)
    assert ReadSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize("text", ["20", "20m", "2e1", "0.02km", "20 metres"])
def test_a_length_is_in_metres(text):
    assert ReadSettings(pixel_size=text).pixel_size == pytest.approx(20)


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": "3 parsecs"},
        {"resolution": "1ms"},
        {"resolution": 1, "level": 1},
        {"planes": "z=1-3"},
        {"crop": "1,2,3"},
        {"band_pattern": "*.tif"},
        {"invert_mask": True},
    ],
)
def test_a_wrong_setting_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ReadSettings(**options)
