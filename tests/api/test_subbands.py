import numpy as np
import pytest
import xarray as xr

import texseg


@pytest.mark.parametrize("border", ["mirror", "toolbox"])
def test_the_inverse_restores_the_image_and_its_coordinates(border):
    values = np.random.default_rng(0).random((24, 31))
    image = xr.DataArray(values, {"lon": np.arange(31) / 2}, ("lat", "lon"))
    subbands = texseg.nsct(image, levels=(1, 2), border=border)
    assert subbands.dims == ("subband", "lat", "lon")
    assert subbands.scale.values.tolist() == [0, 1, 1, 2, 2, 2, 2]
    assert subbands.direction.values.tolist() == [0, 0, 1, 0, 1, 2, 3]
    xr.testing.assert_allclose(texseg.inverse_nsct(subbands), image, atol=1e-8)


@pytest.mark.parametrize("image", [np.zeros((8, 8, 3)), np.full((8, 8), np.nan)])
def test_what_is_not_one_finite_band_is_refused(image):
    with pytest.raises(texseg.TexsegError):
        texseg.nsct(image)
