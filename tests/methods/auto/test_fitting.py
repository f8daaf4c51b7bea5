import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from texseg import methods
from texseg.methods.sampling import sample_image
from texseg.mosaics import compose
from texseg.settings import MethodSettings

PRESETS = ["auto", "texture", "scene", "photo"]


def count(result):
    return len(np.unique(result["labels"][result["labels"] > 0]))


@pytest.mark.parametrize("chosen", [[3], [0, 2], [1, 3, 4], [0, 2, 3, 4, 5]])
def test_the_count_and_the_borders_are_found(lab, chosen):
    image, truth = lab.mosaic(chosen, (320, 290), wiggle=6)
    result = lab.segment(image)
    assert count(result) == len(chosen)
    assert lab.correct(result["labels"], truth) > 97


def test_a_texture_has_one_label_wherever_it_occurs(lab):
    image, truth = lab.mosaic([0, 3, 4], (448, 448), patches=12)
    assert lab.correct(lab.segment(image)["labels"], truth) > 97


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("classes", [1, 2, 7])
def test_a_count_that_is_given_is_kept(lab, preset, classes):
    result = lab.segment(lab.mosaic([0, 2, 3])[0], preset=preset, classes=classes)
    assert np.unique(result["labels"]).tolist() == list(range(1, classes + 1))


@pytest.mark.parametrize(("limits", "expected"), [((1, 2), 2), ((2, 6), 3), ((5, 8), 5)])
def test_a_range_bounds_the_count(lab, limits, expected):
    assert count(lab.segment(lab.mosaic([0, 2, 3])[0], classes=limits)) == expected


@pytest.mark.parametrize("preset", PRESETS)
def test_more_detail_gives_more_classes(preset, lab):
    from skimage.data import chelsea

    few, many = (count(lab.segment(chelsea(), preset=preset, detail=d)) for d in (-1, 1))
    assert few < many


def test_a_patch_under_the_scale_is_passed_over(lab):
    truth = np.ones((384, 384), np.uint8)
    truth[160:208, 160:208] = 2
    image = compose(lab.textures[2:4], truth, np.random.default_rng(0))
    assert [count(lab.segment(image, scale=scale)) for scale in (16, 32, 128)] == [2, 2, 1]


@pytest.mark.parametrize("background", [0, 255])
def test_the_rim_of_a_blank_background_leaves_no_empty_class(lab, background):
    from skimage.data import brick, grass

    image = np.full((512, 768), background, np.uint8)
    image[100:400, 100:600] = np.hstack([brick()[:300, :250], grass()[:300, :250]])
    model = methods.fit([lab.window(image)], MethodSettings())
    assert model.n_classes == count(model.label(lab.window(image))) == 3


def test_rotated_copies_are_one_class_only_if_asked(lab):
    image, truth = lab.mosaic([0, 1, 4], (320, 320))
    assert lab.correct(lab.segment(image)["labels"], truth) > 97
    assert (
        lab.correct(lab.segment(image, rotation_invariant=True)["labels"], np.maximum(truth, 2))
        > 97
    )


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "recode",
    [
        lambda a: a.astype(np.uint16) * 257,
        lambda a: a * 1e-9,
        lambda a: a.astype(np.int64) - 10**12,
    ],
    ids=["16 bits", "tiny", "offset"],
)
def test_the_range_of_the_values_does_not_matter(lab, preset, recode):
    image, _ = lab.mosaic([0, 2, 3])
    before, after = (lab.segment(each, preset=preset)["labels"] for each in (image, recode(image)))
    assert lab.correct(after, before) > (96 if preset == "scene" else 99)


@pytest.mark.parametrize("preset", PRESETS)
def test_transposing_the_image_transposes_the_labels(lab, preset):
    image, _ = lab.mosaic([0, 2, 3, 5], (300, 260))
    labels, turned = (lab.segment(each, preset=preset)["labels"] for each in (image, image.T))
    assert lab.correct(turned.T, labels) > (95 if preset == "scene" else 97)


def test_a_seed_fixes_the_result(lab):
    image, _ = lab.mosaic([0, 2, 3])
    first, second = (lab.segment(image, preset="scene", seed=5) for _ in range(2))
    for name in first:
        np.testing.assert_array_equal(first[name], second[name])


@pytest.mark.parametrize("bands", [2, 3, 13])
def test_a_texture_in_one_band_is_found_beside_bands_of_a_wider_range(lab, bands):
    image, truth = lab.mosaic([0, 3])
    stack = np.random.default_rng(0).normal(5000, 400, (*image.shape, 1)).repeat(bands, axis=2)
    stack[..., -1] = image / 255
    assert lab.correct(lab.segment(stack)["labels"], truth) > 95


def test_grey_saved_as_rgb_is_segmented_as_grey(lab):
    image, _ = lab.mosaic([0, 2, 3])
    assert (
        lab.correct(lab.segment(np.dstack([image] * 3))["labels"], lab.segment(image)["labels"])
        > 99.9
    )


def test_flat_colours_are_classes(lab):
    _, truth = lab.mosaic([0, 1, 2])
    image = np.array([[0, 0, 0], [200, 60, 60], [60, 130, 60], [70, 90, 220]], np.uint8)[truth]
    result = lab.segment(image)
    assert count(result) == 3
    assert lab.correct(result["labels"], truth) > 99


@pytest.mark.parametrize("preset", ["texture", "scene"])
def test_a_nodata_collar_makes_no_class_and_no_rim(lab, preset):
    image, truth = lab.mosaic([2, 3], (320, 320))
    y, x = np.indices(truth.shape) - 160
    valid = np.maximum(np.abs(0.9 * x + 0.4 * y), np.abs(0.9 * y - 0.4 * x)) < 120
    result = lab.segment(np.where(valid, image, np.nan), valid, preset=preset)
    assert count(result) == 2
    assert lab.correct(result["labels"], truth * valid) > 97
    assert not any(plane[~valid].any() for plane in result.values())


@given(
    st.sampled_from(PRESETS),
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([1, 3, 5]),
    st.sampled_from([0, 0.02, 0.7, 1]),
    st.sampled_from([None, 3]),
)
def test_any_small_image_is_labelled_exactly_where_it_is_valid(
    lab, preset, height, width, bands, share, classes
):
    rng = np.random.default_rng(height * width)
    valid = rng.random((height, width)) < share
    result = lab.segment(rng.random((height, width, bands)), valid, preset=preset, classes=classes)
    np.testing.assert_array_equal(result["labels"] > 0, valid)
    assert ((result["confidence"] >= 0) & (result["confidence"] <= 1)).all()


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("shape", [(1, 1), (200, 131), (90, 90, 3)])
def test_a_constant_image_is_one_class(lab, preset, shape):
    result = lab.segment(np.full(shape, 7), preset=preset)
    assert (result["labels"] == 1).all()
    assert not result["novel"].any()


def test_a_rare_texture_of_a_large_image_is_sampled_and_found(lab):
    truth = np.ones((4096, 4096), np.uint8)
    truth[:, 2000:] = 2
    truth[700:990, 3000:3290] = 3
    image = compose(lab.textures[2:5], truth, np.random.default_rng(0))

    class Raster:
        shape = image.shape

        def read(self, rows, columns):
            return lab.window(image[rows, columns])

    model = methods.fit(sample_image(Raster()), MethodSettings())
    part = np.s_[640:1088, 1856:3392]
    assert model.n_classes == 3
    assert lab.correct(model.label(lab.window(image[part]))["labels"], truth[part]) > 99


def test_strokes_teach_classes_that_carry_over_to_another_image(lab):
    image, truth = lab.mosaic([0, 1, 2])
    marks = np.zeros_like(truth)
    marks[20::70] = truth[20::70]
    model = methods.fit([lab.window(image, marks=marks)], MethodSettings())
    image, truth = lab.mosaic([0, 1, 2], seed=1)
    assert (model.label(lab.window(image))["labels"] == truth).mean() > 0.97


def test_undeclared_zero_fill_does_not_spoil_the_other_classes(lab):
    image, truth = lab.mosaic([0, 2, 3], (320, 320))
    y, x = np.indices(truth.shape)
    inside = x + 0.3 * y > 110
    labels = lab.segment((image.astype(np.uint16) * 4 + 9000) * inside)["labels"]
    assert lab.correct(labels, truth * inside) > 96
