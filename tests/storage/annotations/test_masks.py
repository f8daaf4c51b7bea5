import json

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from pyogrio.raw import write
from rasterio.warp import transform_geom

from texseg.errors import TexsegError

INSIDE = np.zeros((40, 60), bool)
INSIDE[8:24, 12:36] = True
ON_GROUND = shapely.box(5e5 + 120, 5e6 - 240, 5e5 + 360, 5e6 - 80)


@pytest.fixture
def photo(tmp_path, noise):
    Image.fromarray(noise(40, 60)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def feature(geometry):
    return {"type": "Feature", "properties": {}, "geometry": geometry}


@pytest.mark.parametrize("step", [1, 4])
def test_a_raster_mask_may_be_coarser_inverted_and_cropped(tmp_path, photo, read, step):
    mask = tmp_path / "mask.png"
    Image.fromarray(INSIDE[::step, ::step]).save(mask)
    np.testing.assert_array_equal(read(photo, mask=mask)[1], INSIDE)
    found = read(photo, mask=mask, invert_mask=True, crop="20,0,0,-10", level=1)[1]
    np.testing.assert_array_equal(found, ~INSIDE[:-10:2, 20::2])


def test_a_mask_of_other_proportions_is_refused(tmp_path, photo, read):
    Image.fromarray(INSIDE[:30]).save(tmp_path / "mask.png")
    with pytest.raises(TexsegError, match=r"60 × 30 pixels but the image is 60 × 40"):
        read(photo, mask=tmp_path / "mask.png")


def test_a_folder_has_a_mask_for_each_image(tmp_path, photo, read):
    (tmp_path / "masks").mkdir()
    Image.fromarray(~INSIDE).save(tmp_path / "masks/other.png")
    with pytest.raises(TexsegError, match="has no mask"):
        read(photo, mask=tmp_path / "masks")
    Image.fromarray(INSIDE).save(tmp_path / "masks/photo.tif")
    np.testing.assert_array_equal(read(photo, mask=tmp_path / "masks")[1], INSIDE)


@pytest.mark.parametrize(("crs", "north"), [("EPSG:32632", 0), ("EPSG:32732", 1e7)])
def test_a_georeferenced_mask_is_placed_by_its_own_grid(geotiff, noise, read, crs, north):
    place = rasterio.Affine(80, 0, 5e5 + 120, 0, -80, north + 5e6 - 80)
    mask = geotiff("mask.tif", np.ones((1, 2, 3), np.uint8), crs=crs, transform=place)
    np.testing.assert_array_equal(read(geotiff("a.tif", noise(1, 40, 60)), mask=mask)[1], INSIDE)


def test_polygons_from_qupath_count_pixels(tmp_path, photo, read):
    mask = tmp_path / "mask.geojson"
    mask.write_text(json.dumps([feature(shapely.box(12, 8, 36, 24).__geo_interface__)]))
    np.testing.assert_array_equal(read(photo, mask=mask)[1], INSIDE)
    np.testing.assert_array_equal(read(photo, mask=mask, level=1)[1], INSIDE[::2, ::2])


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32632"])
def test_geojson_is_in_degrees_or_in_the_images_own_crs(tmp_path, geotiff, noise, read, crs):
    mask = tmp_path / "mask.geojson"
    mask.write_text(json.dumps(feature(transform_geom("EPSG:32632", crs, ON_GROUND))))
    np.testing.assert_array_equal(read(geotiff("a.tif", noise(1, 40, 60)), mask=mask)[1], INSIDE)


@pytest.mark.parametrize("name", ["mask.gpkg", "mask.shp"])
def test_polygons_that_miss_the_image_are_noted(tmp_path, geotiff, noise, read, name):
    mask = tmp_path / name
    write(mask, shapely.to_wkb([ON_GROUND]), [], [], geometry_type="Polygon", crs="EPSG:32632")
    np.testing.assert_array_equal(read(geotiff("a.tif", noise(1, 40, 60)), mask=mask)[1], INSIDE)
    _, valid, info = read(geotiff("b.tif", noise(1, 40, 60), crs="EPSG:32633"), mask=mask)
    assert not valid.any()
    assert "no polygon" in info.notes[0]


def test_a_mask_may_be_values_of_the_images_own_band(geotiff, noise, read):
    quality = np.where(INSIDE, np.where(np.arange(60) % 2, 2, 4), 1).astype(np.uint8)
    pixels = np.concatenate([noise(1, 40, 60), quality[None]])
    scene = geotiff("a.tif", pixels)
    found, valid, _ = read(scene, mask_band=2, mask_values="2,4", invert_mask=True)
    np.testing.assert_array_equal(valid, ~INSIDE)
    np.testing.assert_array_equal(found, pixels[:1])
    halved = read(scene, mask_band="2", mask_values="2,4", level=1)[1]  # codes are not averaged
    np.testing.assert_array_equal(halved, INSIDE[::2, ::2])
    other = geotiff("b.tif", noise(1, 40, 60))
    valid = read(other, mask=scene, mask_band=2, mask_values=4)[1]
    np.testing.assert_array_equal(valid, quality == 4)
    with pytest.raises(TexsegError, match="--mask-band"):
        read(other, mask=scene, mask_values=4)


def test_what_a_mask_cannot_use_is_named(tmp_path, photo, read):
    shapes = [shapely.box(12, 8, 36, 24).__geo_interface__, shapely.Point(3, 3).__geo_interface__]
    broken = {"type": "Polygon", "coordinates": [[[0, 0], [1]]]}
    (mask := tmp_path / "mask.geojson").write_text(
        json.dumps(list(map(feature, [*shapes, broken])))
    )
    _, valid, info = read(photo, mask=mask)
    np.testing.assert_array_equal(valid, INSIDE)
    assert "no readable shape (3)" in info.notes[0] and "needs polygons (2)" in info.notes[1]
    mask.write_text('{"type": "FeatureCollection", "features": []}')
    assert read(photo, mask=mask, invert_mask=True)[2].notes == ("its mask mask.geojson is empty",)
