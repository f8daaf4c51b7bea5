import numpy as np
import pytest
from skimage.data import brick, grass

import texseg


@pytest.mark.parametrize("width", [1, 2, 4])
def test_painted_lines_are_found_at_their_width(width):
    y, x = np.indices((200, 300))
    truth = 1 + ((x % 50 >= 20) & (x % 50 < 20 + width) & (y > 20)).astype(np.uint8)
    image = np.random.default_rng(0).normal(40 + 70 * truth, 10)
    marks = np.where((y % 70 == 40) & (x < 150), truth, 0)
    marks[60:120, 20] = 2
    labels = texseg.segment(image, examples=marks).labels.values
    assert ((labels == 2) != (truth == 2)).sum() < 0.1 * (truth == 2).sum()


def test_sample_images_teach_textures_of_one_brightness(lab):
    examples = {number + 1: lab.textures[number][256:, 256:] for number in (0, 1, 2, 4)}
    image, truth = lab.mosaic([0, 1, 2, 4], (320, 320), wiggle=6)
    assert (texseg.segment(image, examples=examples).labels == truth).mean() > 0.96


@pytest.mark.parametrize("beside", [1, 3000])
def test_a_single_dot_teaches_a_class(beside):
    truth = 1 + (np.indices((128, 128))[1] > 70)
    image = np.random.default_rng(0).normal(60 * truth, 8)
    marks = np.zeros(truth.shape, np.uint8)
    marks[:, :50].flat[:beside], marks[64, 100] = 1, 2
    assert (texseg.segment(image, examples=marks).labels == truth).mean() > 0.97


def test_scattered_dots_teach_a_model_that_survives_a_save(lab, tmp_path):
    image, truth = lab.mosaic([0, 2, 3], (768, 768), patches=9)
    marks = np.where(np.random.default_rng(0).random(truth.shape) < 0.003, truth, 0)
    texseg.fit(image, examples=marks).save(tmp_path / "model.npz")
    assert (texseg.segment(image, model=tmp_path / "model.npz").labels == truth).mean() > 0.98


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (33, 7, 5)])
def test_a_tiny_image_with_one_class_can_be_taught(shape):
    marks = np.zeros(shape[:2], np.uint8)
    marks[0, 0] = 9
    image = np.random.default_rng(0).random(shape)
    axis = -1 if len(shape) == 3 else None
    assert (texseg.segment(image, examples=marks, channel_axis=axis).labels == 9).all()


def strokes_in_halves(side):
    truth = 1 + (np.indices((side, side))[1] > side // 2).astype(np.uint8)
    marks = np.zeros_like(truth)
    marks[side // 4 :: side // 4, side // 8 : 3 * side // 8] = 1
    marks[side // 4 :: side // 4, 5 * side // 8 : 7 * side // 8] = 2
    return truth, marks


def test_classes_that_differ_in_texture_too_are_told_at_any_exposure():
    truth, marks = strokes_in_halves(384)
    image = np.where(truth == 1, brick()[:384, :384] - 20.0, grass()[:384, :384] + 20.0)
    model = texseg.fit(image, examples=marks)
    for gain, offset in ((0.6, 0), (1.3, 0), (1, 40)):
        assert (texseg.segment(image * gain + offset, model=model).labels == truth).mean() > 0.97


@pytest.mark.parametrize("side", [128, 256, 512])
def test_classes_that_differ_only_in_level_are_told_far_from_each_other(side):
    truth, marks = strokes_in_halves(side)
    rng = np.random.default_rng(0)
    model = texseg.fit(rng.normal(80 + 20 * truth, 10), examples=marks)
    for number in (1, 2):
        alone = rng.normal(80 + 20 * number, 10, (400, 400))
        assert (texseg.segment(alone, model=model).labels == number).mean() > 0.98


def test_carbide_keeps_its_share_at_other_gains(data):
    case = data / "cases" / "marks" / "gain"
    model = texseg.fit(case / "images", examples=case / "marks")
    for image in (case / "images").iterdir():
        assert 0.12 < (texseg.segment(image, model=model).labels == 2).mean() < 0.19
