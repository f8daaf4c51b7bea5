"""Real scenes, as generated images that show one thing each."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import texseg
from texseg.mosaics import smooth_noise

Y, X = np.indices((320, 320))


def noisy(values, sigma=4, seed=0):
    rng = np.random.default_rng(seed)
    return (values + rng.normal(0, sigma, np.shape(values))).clip(0, 255).astype(np.uint8)


def lakes(seed=0, shape=(320, 320)):
    """Dark lakes and a river two pixels wide, on uneven land."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    water = (smooth_noise(shape, 45, rng) > 0.8) | (np.abs(y - 160 - 30 * np.sin(x / 40)) < 1.1)
    land = 150 + 9 * smooth_noise(shape, 4, rng) + 8 * smooth_noise(shape, 20, rng)
    return noisy(np.where(water, 35, land), seed=seed), water


def labels_of(image, **options):
    return texseg.segment(image, **options).labels.values


def water_iou(labels, water):
    found = labels == np.bincount(labels[water]).argmax()
    return (found & water).sum() / (found | water).sum()


def agreement(first, second):
    return texseg.evaluate(first, second, regions=False, boundaries=False)["CO"]


def test_the_default_says_which_way_it_chose(lab):
    images = {"texture": lab.mosaic([0, 2, 3])[0], "scene": data.immunohistochemistry()}
    assert [texseg.segment(image).way for image in images.values()] == list(images)
    assert texseg.segment(images["texture"], preset="scene").way == "scene"


def test_water_is_right_to_the_pixel_however_thin():
    image, water = lakes()
    labels = labels_of(image)
    assert water_iou(labels, water) > 0.98
    river = water & ~ndimage.binary_opening(water, np.ones((4, 4)))
    assert (labels[river] == np.bincount(labels[water]).argmax()).mean() > 0.95


def test_a_scale_passes_over_what_is_thinner():
    image, water = lakes()
    wide = ndimage.binary_dilation(ndimage.binary_opening(water, np.ones((5, 5))), iterations=8)
    for scale, kept in ((1, True), (12, False), (32, False)):
        labels = labels_of(image, preset="scene", scale=scale)
        river = labels[water & ~wide] == np.bincount(labels[water & wide]).argmax()
        assert river.mean() > 0.9 if kept else river.mean() < 0.1


def test_blurred_grains_have_no_rims():
    grains = smooth_noise((320, 320), 18, np.random.default_rng(1)) > 0.4
    labels = labels_of(noisy(ndimage.gaussian_filter(np.where(grains, 200.0, 50), 1.5)))
    assert labels.max() == 2
    assert agreement(labels, grains + 1) > 97


@pytest.mark.parametrize("preset", ["auto", "texture", "scene", "photo"])
def test_a_textured_disc_has_no_rings(preset):
    disc = np.hypot(Y - 150, X - 170) < 60
    labels = labels_of(
        noisy(np.where(disc, 110 + data.gravel()[:320, :320] / 2, 20)), preset=preset
    )
    assert labels.max() == 2
    assert (labels == 2).sum() == pytest.approx(disc.sum(), rel=0.03)


@pytest.mark.parametrize("light", [40 + 0.4 * X, 150 - (Y**2 + X**2) / 2000], ids=["ramp", "dome"])
def test_a_smooth_gradient_has_no_bands(light):
    disc = np.hypot(Y - 200, X - 90) < 40
    assert labels_of(noisy(light)).max() == 1
    assert agreement(labels_of(noisy(light + 110 * disc)), disc + 1) > 99


def test_glands_and_stroma_are_apart():
    labels = labels_of(data.immunohistochemistry())
    glands = {labels[y, x] for y, x in ((60, 60), (150, 180), (400, 50), (400, 330), (100, 430))}
    stroma = {labels[y, x] for y, x in ((300, 200), (450, 200), (300, 440), (480, 470))}
    assert len(stroma) == 1 and glands.isdisjoint(stroma)


def test_one_more_class_changes_the_map_little():
    maps = [labels_of(data.astronaut()[::2, ::2], classes=count) for count in range(2, 9)]
    for count, (fewer, more) in enumerate(pairwise(maps), 2):
        assert (fewer.max(), more.max()) == (count, count + 1)
        table = np.zeros((count + 2, count + 1))
        np.add.at(table, (more, fewer), 1)
        assert table.max(axis=1).sum() > 0.85 * table.sum()


def test_a_count_divides_a_fine_mixture_by_its_levels():
    """The middle level is a shoulder of the histogram, and has no valley of its own."""
    rng = np.random.default_rng(2)
    truth = np.where(smooth_noise((320, 320), 14, rng) > 0.9, 2, 1)
    truth[smooth_noise((320, 320), 14, rng) > 1.3] = 3
    image = noisy(np.choose(truth - 1, [180, 30, 140 + 15 * rng.standard_normal((320, 320))]), 9)
    assert agreement(labels_of(image, classes=3), truth) > 95


def test_linear_radar_is_divided_as_its_decibels_are():
    rng, water = np.random.default_rng(0), lakes()[1]
    towns = smooth_noise(water.shape, 30, rng) > 1.5
    power = np.where(water, 0.005, np.where(towns, 2, 0.08)) * rng.gamma(4, 1 / 4, water.shape)
    for image in (power, 10 * np.log10(power)):
        assert water_iou(labels_of(image), water) > 0.88


def test_tiles_give_the_labels_of_the_whole():
    image = lakes(shape=(320, 1100))[0]
    marks = np.zeros(image.shape, np.uint8)
    marks[40::80] = 1 + (image[40::80] < 90)
    uneven = [image, (image * 0.7).astype(np.uint8), image + 40]
    for model in (texseg.fit(image), texseg.fit(uneven), texseg.fit(image, examples=marks)):
        whole, tiled = (texseg.segment(image, model=model, tile=side) for side in (2048, 200))
        assert model.way != "texture"
        assert (whole.labels == tiled.labels).mean() >= 0.9999
        assert abs(whole.confidence - tiled.confidence).mean() < 1e-3


def test_a_saved_model_labels_as_the_fit_did(tmp_path):
    image = data.immunohistochemistry()
    texseg.fit(image).save(tmp_path / "model.npz")
    first, again = texseg.segment(image), texseg.segment(image, model=tmp_path / "model.npz")
    assert again.way == "scene"
    for name in ("labels", "confidence", "novel"):
        np.testing.assert_array_equal(first[name], again[name])


def test_a_legend_depends_on_neither_order_nor_seed():
    picture = data.immunohistochemistry()
    images = [
        picture[y : y + 128, x : x + 128] for y in range(0, 384, 36) for x in range(0, 384, 36)
    ]
    models = texseg.fit(images), texseg.fit(images[::-1], seed=7)
    assert models[0].way == "scene" and models[0].n_classes > 1
    np.testing.assert_array_equal(*(labels_of(picture, model=model) for model in models))


def test_a_legend_spends_no_classes_on_exposure():
    fields = [smooth_noise((256, 256), 16, np.random.default_rng(n)) > 0.3 for n in range(6)]
    images = [noisy(40 + 25 * n + 40 * each, seed=n) for n, each in enumerate(fields)]
    model = texseg.fit(images)
    labels = np.hstack([labels_of(image, model=model) for image in images])
    assert agreement(labels, np.hstack(fields) + 1) > 95


@pytest.mark.parametrize("taught", [False, True])
def test_only_what_the_fit_never_saw_is_novel_and_borders_are_least_sure(taught):
    image, water = lakes()
    marks = np.where(Y % 60 == 30, 1 + water, 0) if taught else None
    model = texseg.fit(image, examples=marks)
    image, water = lakes(seed=3)
    town = (Y < 110) & (X > 190)
    image[town] = noisy(170 + 70 * np.sign(np.sin(Y / 2) * np.sin(X / 2)))[town]
    result = texseg.segment(image, model=model)
    assert result.novel.values[town].mean() > 0.8
    assert result.novel.values[~ndimage.binary_dilation(town, iterations=16)].mean() < 0.05
    assert result.confidence.values[town].mean() < 0.8 * result.confidence.values[~town].mean()
