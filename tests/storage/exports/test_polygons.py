import json

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyogrio.raw import read
from rasterio.features import rasterize
from rasterio.warp import transform_geom
from skimage.measure import label

from texseg.storage.exports.regions import trace


@given(st.integers(0, 1000), st.integers(1, 24), st.integers(1, 24), st.integers(1, 9))
def test_each_region_is_one_valid_polygon_however_the_rows_are_cut(seed, height, width, step):
    labels = np.random.default_rng(seed).choice([0, 1, 1, 1, 2], (height, width)).astype(np.uint8)
    labels = labels.repeat(1 + seed % 2, axis=0).repeat(1 + seed % 3, axis=1)
    batches = list(trace(labels[top : top + step] for top in range(0, len(labels), step)))
    numbers, polygons = (np.concatenate(column) for column in zip(*batches, strict=True))
    assert len(polygons) == label(labels, connectivity=1).max()
    assert shapely.is_valid(polygons).all()
    assert shapely.area(polygons).sum() == np.count_nonzero(labels)
    uncut = np.concatenate([batch for _, batch in trace(iter([labels]))])
    assert shapely.count_coordinates(polygons) == shapely.count_coordinates(uncut)
    if len(polygons):
        np.testing.assert_array_equal(
            rasterize(zip(polygons, numbers, strict=True), labels.shape), labels
        )


@pytest.mark.parametrize(
    ("name", "transform"),
    [("rotated.tif", (8, 6, 5e5, 6, -8, 5e6)), ("gcps.tif", (1, 0, 5e5, 0, -1, 5e6))],
)
def test_a_geopackage_lies_on_the_labels(exported, name, transform):
    (path,), result = exported(name, "gpkg")
    about, _, shapes, (numbers, names, colours, _) = read(path)
    assert about["crs"] == "EPSG:32632"
    assert (1, "=1+1", "#102030") in zip(numbers, names, colours, strict=True)
    pairs = zip(shapely.from_wkb(shapes), numbers, strict=True)
    burnt = rasterize(pairs, (64, 96), transform=rasterio.Affine(*transform))
    np.testing.assert_array_equal(burnt, result.labels)


def test_a_geopackage_of_a_stack_says_which_plane(exported):
    (path,), _ = exported("stack.tif", "gpkg")
    about, _, _, (*_, pixels, z) = read(path)
    assert about["crs"] is None
    assert np.bincount(z, pixels).tolist() == [64 * 96] * 3


def test_a_geopackage_that_is_written_in_batches_is_whole(exported, monkeypatch):
    monkeypatch.setattr("texseg.storage.exports.polygons._BATCH", 1)
    monkeypatch.setattr("texseg.storage.exports.result.BAND", 16)
    (path,), result = exported("=tall.tif", "gpkg")
    _, _, shapes, (numbers, *_) = read(path)
    assert len(shapes) == label(result.labels.values, connectivity=1).max()
    burnt = rasterize(zip(shapely.from_wkb(shapes), numbers, strict=True), result.labels.shape)
    np.testing.assert_array_equal(burnt, result.labels)


def test_georeferenced_geojson_is_in_degrees(exported):
    (path,), result = exported("utm.tif", "geojson")
    pairs = [
        (transform_geom("EPSG:4326", "EPSG:32632", each["geometry"]), each["properties"]["class"])
        for each in json.loads(path.read_text("utf-8"))["features"]
    ]
    burnt = rasterize(pairs, (64, 96), transform=rasterio.Affine(10, 0, 5e5, 0, -10, 5e6))
    np.testing.assert_array_equal(burnt, result.labels)


def test_plain_geojson_is_annotations_for_qupath(exported):
    (path,), result = exported("stack.tif", "geojson")
    features = json.loads(path.read_text("utf-8"))["features"]
    last = [each for each in features if each["geometry"]["plane"]["z"] == 2]
    burnt = rasterize([(each["geometry"], each["properties"]["class"]) for each in last], (64, 96))
    np.testing.assert_array_equal(burnt, result.labels[2])
    first = next(each["properties"] for each in last if each["properties"]["class"] == 1)
    assert first["objectType"] == "annotation"
    assert first["classification"] == {"name": "=1+1", "color": [16, 32, 48]}
