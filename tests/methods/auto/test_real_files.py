"""Real images with no options. These need outside data."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import texseg


def read(path):
    return tifffile.imread(path) if path.suffix == ".tif" else np.asarray(Image.open(path))


def named(labels, region):
    """The classes that lie mostly in a region, as a user would pick them out."""
    shares = np.bincount(labels.ravel(), region.ravel()) / np.bincount(labels.ravel()).clip(1)
    return (shares > 0.5)[labels]


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_reservoir_is_found_to_its_inlets_and_clearings_apart_from_forest(data):
    path = data / "cases/maps/lt5_reservoir.tif"
    bands, labels = texseg.open_image(path).image.values, texseg.segment(path).labels.values
    water, cleared = bands[3] < 30, bands[4] > 70
    assert iou(labels == np.bincount(labels[water]).argmax(), water) >= 0.88
    assert iou(named(labels, cleared), cleared) > 0.5


def test_sea_forest_and_town_are_apart_with_no_stripes_along_the_coast(data):
    labels = texseg.segment(data / "cases/maps/L7_ETMs.tif").labels.values
    sea, forest, town = (
        np.bincount(labels[box].ravel()).argmax()
        for box in (np.s_[290:, 290:], np.s_[30:110, 40:130], np.s_[200:250, 150:230])
    )
    assert len({sea, forest, town}) == 3
    water = texseg.open_image(data / "cases/maps/L7_ETMs.tif").image.values[4] < 30
    assert iou(labels == sea, water) > 0.9


@pytest.mark.parametrize("preset", ["auto", "texture", "scene", "photo"])
def test_a_disc_has_no_rings(data, preset):
    labels = texseg.segment(data / "cases/maps/disc.png", preset=preset).labels.values
    assert labels.max() == 2
    assert (labels == 2).sum() == pytest.approx(np.pi * 60**2, rel=0.03)


def test_blobs_are_a_class(data):
    labels = texseg.segment(data / "cases/maps/blobs.tif").labels.values
    assert labels.max() == 2
    assert 0.30 <= (labels == 2).mean() <= 0.38


def test_a_dim_channel_divides_an_image(data):
    labels = texseg.segment(data / "cases/maps/dim_channel.ome.tif").labels.values
    assert labels.max() == 2
    assert iou(labels == labels[0, 0], np.indices(labels.shape)[1] < 128) > 0.97


@pytest.mark.parametrize("name", ["scene6_1", "scene1_2"])
def test_land_and_water_are_apart(data, name):
    labels = texseg.segment(data / f"real/aerial/images/{name}.jpg").labels.values
    water = read(data / f"real/aerial/truth/{name}.png") == 5
    assert iou(named(labels, water), water) > 0.7


def test_four_classes_of_sandstone_are_its_minerals_and_pores(data):
    (image,), (truth,) = (
        (data / "real/sandstone" / part).iterdir() for part in ("images", "truth")
    )
    assert texseg.evaluate(texseg.segment(image, classes=4).labels, read(truth))["CO"] >= 88


def test_linear_radar_scores_as_its_decibels_do(data):
    (image,), (truth,) = (
        (data / "real/floods-radar" / part).iterdir() for part in ("images", "truth")
    )
    decibels = texseg.open_image(image).image.values
    first, second = (
        texseg.evaluate(texseg.segment(each, channel_axis=0).labels, read(truth), ignore=0)["ARI"]
        for each in (decibels, 10 ** (decibels / 10))
    )
    assert second == pytest.approx(first, abs=5)


def test_painted_lines_and_dots_keep_their_areas(data):
    from scipy import ndimage

    folder = data / "cases/marks/thin"
    (image,), truth = (folder / "images").iterdir(), read(folder / "truth.tif")
    labels = texseg.segment(image, examples=folder / "marks").labels.values
    things, count = ndimage.label(truth != truth[0, 0])
    assert count > 20
    for box in ndimage.find_objects(things):
        around = tuple(slice(max(span.start - 6, 0), span.stop + 6) for span in box)
        found, true = ((each[around] != truth[0, 0]).sum() for each in (labels, truth))
        assert found == pytest.approx(true, rel=0.1)
