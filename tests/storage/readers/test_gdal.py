import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

from texseg.errors import TexsegError


def test_bands_follow_the_colour_interpretation_but_numbers_follow_the_file(geotiff, noise, read):
    pixels = noise(4, 10, 12, dtype="uint16")

    def describe(out):
        out.colorinterp = [ColorInterp[name] for name in ("blue", "green", "red", "undefined")]
        out.set_band_description(4, "NIR")

    path = geotiff("a.tif", pixels, describe)
    found, _, info = read(path)
    assert info.bands == ("red", "green", "blue", "NIR")
    np.testing.assert_array_equal(found, pixels[[2, 1, 0, 3]])
    np.testing.assert_array_equal(read(path, bands="nir,1")[0], pixels[[3, 0]])
    with pytest.raises(TexsegError, match=r"a\.tif has no band 5.*1 to 4"):
        read(path, bands=[5])


def test_near_infrared_that_is_tagged_alpha_stays_a_band(geotiff, noise, read):
    pixels = noise(4, 40, 40)
    pixels[3, 0] = 0
    path = geotiff("a.tif", pixels, photometric="RGB", alpha="YES")
    found, valid, info = read(path)
    np.testing.assert_array_equal(found, pixels)
    assert valid.all()
    assert "tagged alpha" in info.notes[0]
    assert read(path, bands="1,2,3")[1].all()


def test_near_infrared_is_found_inside_a_wide_collar(geotiff, noise, read):
    pixels = np.zeros((4, 80, 3000), np.uint8)
    pixels[:, 5:9, :200] = noise(4, 4, 200)
    assert len(read(geotiff("a.tif", pixels, photometric="RGB", alpha="YES"))[2].bands) == 4


def test_only_the_bands_in_use_make_a_pixel_invalid(geotiff, noise, read):
    pixels = noise(2, 4, 5, dtype="float32")
    pixels[0, 0, :4] = -9999, np.nan, np.inf, 7
    path = geotiff("a.tif", pixels, nodata=-9999)
    assert read(path)[1][0].tolist() == [False, False, False, True, True]
    assert read(path, nodata=7)[1][0].tolist() == [False, False, False, False, True]
    assert read(path, bands=[2])[1].all()


def test_a_fill_typed_with_fewer_digits_still_matches(geotiff, read):
    pixels = np.array([[[np.finfo("float32").min, 1]]], "float32")
    assert read(geotiff("a.tif", pixels), nodata=-3.402823e38)[1].tolist() == [[False, True]]


@pytest.mark.parametrize("internal", [True, False])
def test_a_mask_counts_inside_the_file_or_beside_it(geotiff, noise, read, internal):
    mask = noise(32, 32) > 128
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal):
        path = geotiff("a.tif", noise(3, 32, 32), lambda out: out.write_mask(mask))
    np.testing.assert_array_equal(read(path)[1], mask)


def test_a_level_is_the_overview_on_the_same_ground(geotiff, noise, read):
    path = geotiff("a.tif", noise(1, 100, 130), driver="COG", blocksize=128, nodata=0)
    with rasterio.open(path, overview_level=0) as overview:
        found, _, info = read(path, level=1)
        np.testing.assert_array_equal(found, overview.read())
        assert info.geo.transform == pytest.approx(overview.transform[:6])
    assert read(path, level=2)[2].shape == (25, 32)


def test_pixels_in_degrees_have_a_size_in_metres(geotiff, noise, read):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 0, 0, -1, 61)}
    size = read(geotiff("a.tif", noise(1, 2, 2), **place))[2].pixel_size
    assert size == pytest.approx((111_412, 55_800), abs=1)  # a degree at 60° north
