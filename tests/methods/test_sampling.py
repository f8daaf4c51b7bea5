import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from texseg.geometry import Window
from texseg.methods import sampling


class Raster:
    def __init__(self, pixels, valid=None, marks=None):
        self.pixels, self.marks, self.shape = pixels, marks, pixels.shape
        self.valid = np.ones(pixels.shape, bool) if valid is None else valid

    def read(self, *box):
        marks = None if self.marks is None else self.marks[box]
        return Window(self.pixels[box][None], self.valid[box], marks)


def noise(side, seed=0):
    return np.random.default_rng(seed).integers(100, 110, (side, side), np.uint8)


def test_a_small_image_is_its_own_sample():
    (window,) = sampling.sample_image(Raster(noise(300)))
    np.testing.assert_array_equal(window.pixels[0], noise(300))


def test_the_sample_of_a_large_image_is_bounded_and_finds_its_only_data():
    assert len(sampling.sample_image(Raster(noise(2048)))) == sampling.IMAGE_SPOTS
    valid = np.zeros((2048, 2048), bool)
    valid[1900:1903, 700:703] = True
    (window,) = sampling.sample_image(Raster(noise(2048), valid))
    assert window.valid.sum() == 9


def test_one_odd_image_in_hundreds_outlasts_every_merge(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SPOTS", 128)
    monkeypatch.setattr(sampling, "MARKED_SPOTS", 16)
    found = []
    for source in range(600):
        pixels = noise(32, source) * (2 if source == 77 else 1)
        found = [sampling.merge_surveys([*found, sampling.survey(Raster(pixels), source)])]
        assert len(found[0].lots) <= 128
    assert 77 in {spot.source for spot in sampling.choose_spots(found[0])}


def test_a_class_with_one_mark_is_in_the_sample_for_teaching():
    surveys = []
    for source in range(400):
        marks = np.zeros((32, 32), np.uint8)
        marks[5, 5] = 2 if source == 123 else 1
        raster = Raster(noise(32), marks=marks)
        surveys.append(sampling.survey(raster, source, has_marks=lambda *_: True))
    spots = sampling.choose_spots(sampling.merge_surveys(surveys))
    assert len(spots) == sampling.MARKED_SPOTS
    assert 123 in {spot.source for spot in spots}


@given(st.integers(1, 12), st.integers(600, 1800))
def test_the_shares_of_a_survey_make_up_the_whole(count, side):
    pixels = noise(side)
    raster = Raster(pixels, np.arange(side) > np.arange(side)[:, None])
    whole = sampling.survey(raster, 3)
    shares = (sampling.survey(raster, 3, share=(n, count)) for n in range(count))
    np.testing.assert_equal(vars(sampling.merge_surveys(shares)), vars(whole))
