"""What both papers' methods promise, by default and as published."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from texseg import methods, mosaics
from texseg.geometry import Window
from texseg.methods.hmt import features
from texseg.metrics import evaluate
from texseg.settings import MethodSettings

BOTH = pytest.mark.parametrize("method", ["hmt", "ns-nsct"])
READINGS = pytest.mark.parametrize("published", [False, True])
KINDS = [(60, 10, (0.6, 0.6)), (130, 25, (0.5, 3)), (200, 15, (3, 0.5)), (130, 40, (2.5, 2.5))]


def texture(kind, shape, seed=0):
    mean, contrast, grain = KINDS[kind]
    noise = ndimage.gaussian_filter(np.random.default_rng([seed, kind]).normal(size=shape), grain)
    return np.clip(mean + contrast * noise / noise.std(), 0, 255).astype(np.uint8)


def mosaic(shape=(192, 208), kinds=(0, 1, 2), seed=0):
    rng = np.random.default_rng(seed)
    truth = mosaics.layout(shape, len(kinds), rng)
    return mosaics.compose([texture(kind, shape, seed) for kind in kinds], truth, rng), truth


def window(pixels, valid=None, marks=None):
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    return Window(pixels, np.ones(pixels.shape[1:], bool) if valid is None else valid, marks)


def fit(sample, method, published=False, **options):
    return methods.fit(sample, MethodSettings(method=method, as_published=published, **options))


def correct(model, pixels, truth):
    labels = model.label(window(pixels))["labels"]
    return evaluate(labels, truth, regions=False, boundaries=False)["CO"]


@BOTH
def test_the_count_and_the_regions_are_found(method):
    pixels, truth = mosaic()
    model = fit([window(pixels)], method)
    assert model.n_classes == 3
    assert 3 in model.curve[:, 0]
    assert correct(model, pixels, truth) > 95


def test_hmt_finds_one_class_in_one_texture():
    assert fit([window(texture(1, (256, 256)))], "hmt").n_classes == 1


@BOTH
@READINGS
@pytest.mark.parametrize("classes, expected", [(1, 1), (2, 2), (6, 6), ((1, 2), 2), ((4, 4), 4)])
def test_the_count_can_be_set(method, published, classes, expected):
    pixels, _ = mosaic((128, 144))
    model = fit([window(pixels)], method, published, classes=classes)
    assert model.n_classes == expected
    if not published:
        assert np.unique(model.label(window(pixels))["labels"]).tolist() == [
            *range(1, expected + 1)
        ]


@BOTH
@READINGS
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 40), (3, 70, 53), (5, 33, 2)])
def test_a_constant_image_has_one_class(method, published, shape):
    pixels = np.ones(shape) * np.arange(shape[0])[:, None, None] * 37.1
    valid = np.broadcast_to(np.arange(shape[2]) < 20, shape[1:]).copy()
    for sample in (window(pixels), window(pixels, valid), window(pixels, valid & False)):
        model = fit([sample], method, published, classes=3)
        maps = model.label(sample)
        assert model.n_classes == 1
        assert (maps["labels"] == sample.valid).all()
        assert not maps["novel"].any()


@BOTH
@pytest.mark.parametrize(
    "encode",
    [
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x * 1e-9 - 5.0,
        lambda x: np.stack([x] * 3),
        lambda x: np.stack([x * gain for gain in np.linspace(-2, 3, 13, dtype=np.float32)]),
    ],
)
def test_the_encoding_does_not_matter(method, encode):
    pixels, truth = mosaic()
    assert correct(fit([window(encode(pixels))], method), encode(pixels), truth) > 95


@BOTH
@READINGS
def test_what_invalid_pixels_hold_does_not_matter(method, published):
    pixels, truth = mosaic()
    valid = np.hypot(*(np.indices(pixels.shape) - 100)) < 95
    samples = [window(np.where(valid, pixels, hidden), valid) for hidden in (np.nan, 1e300)]
    first, second = (fit([one], method, published).label(one) for one in samples)
    for name, values in first.items():
        assert (values == second[name]).all()
        assert not values[~valid].any()
    assert published or evaluate(first["labels"], truth * valid, ignore=0)["CO"] > 95


@BOTH
@READINGS
@settings(max_examples=3)
@given(st.integers(200, 460), st.integers(1, 90), st.integers(3, 14), st.booleans())
def test_tiles_equal_the_whole(method, published, long, short, blocks, transpose):
    rng = np.random.default_rng(long)
    pixels = np.stack([mosaic((96, long), (0, 1, 3), seed)[0][:short] for seed in (1, 1, 2)])
    valid = mosaics.smooth_noise((short, long), 20, rng) < 1
    turn = (lambda a: a.swapaxes(-1, -2)) if transpose else (lambda a: a)
    whole = window(turn(pixels), turn(valid))
    model = fit([whole], method, published, classes=4)
    expected, side = model.label(whole), blocks * model.alignment
    assert model.halo % model.alignment == 0
    for start in range(0, long, side):
        first = max(start - model.halo, 0)
        outer = np.s_[..., first : start + side + model.halo]
        for name, values in model.label(window(turn(pixels[outer]), turn(valid[outer]))).items():
            core = turn(values)[:, start - first :][:, :side].astype(float)
            differs = np.abs(core - turn(expected[name])[:, start : start + side]) > 1e-3
            assert differs.sum() <= 1  # rounding may flip a tie


@BOTH
@READINGS
def test_a_model_is_plain_data(method, published):
    sample = window(mosaic((64, 80))[0])
    model = fit([sample], method, published)
    values, arrays = model.to_plain()
    copies = {name: array.copy() for name, array in arrays.items()}
    restored = type(model).from_plain(json.loads(json.dumps(values)), copies).label(sample)
    for (name, values), dtype in zip(model.label(sample).items(), ["u1", "f4", "?"], strict=True):
        assert values.dtype == dtype
        assert (values == restored[name]).all()
    assert 0 <= restored["confidence"].min() <= restored["confidence"].max() <= 1


@BOTH
def test_windows_of_unequal_size_share_one_legend(method):
    plans = [((150, 170), (0, 1)), ((128, 90), (2,)), ((131, 200), (1, 2)), ((9, 5), (0,))]
    model = fit([window(mosaic(*plan, seed=7)[0]) for plan in plans], method)
    assert model.n_classes == 3
    assert correct(model, *mosaic()) > 95


@BOTH
def test_scattered_marks_teach_the_users_numbers(method):
    pixels, truth = mosaic()
    truth = np.array([0, 2, 1, 2], np.uint8)[truth]  # one class with two looks
    marks = truth * (np.random.default_rng(0).random(truth.shape) < 0.002)
    sample = window(pixels, marks=marks)
    maps = fit([sample], method).label(sample)
    wrong = maps["labels"] != truth
    assert wrong.mean() < 0.05
    assert maps["confidence"][wrong].mean() < maps["confidence"][~wrong].mean() - 0.1
    assert maps["novel"].mean() < 0.05


@BOTH
@READINGS
def test_sample_images_teach_and_an_unseen_texture_is_novel(method, published):
    marks = [np.full((128, 128), number, np.uint8) for number in (1, 2, 3)]
    sample = [window(texture(m[0, 0] - 1, m.shape, seed=9), marks=m) for m in marks]
    pixels, truth = mosaic((320, 320), (0, 1, 2, 3))
    maps = fit(sample, method, published).label(window(pixels))
    known = truth < 4
    assert (maps["labels"] == truth)[known].mean() > (0.85 if published else 0.96)
    assert maps["novel"][~known].mean() > 0.8
    assert maps["novel"][known].mean() < 0.05


def test_global_likelihoods_are_local_and_rank_rough_texture_lower():
    pixels = np.hstack([texture(0, (50, 96)) // 4, texture(1, (50, 99))])
    valid = np.ones(pixels.shape, bool)
    valid[10:20, 60:70] = False
    tree = features.fit_global_tree([window(pixels, valid)])
    whole = features.log_likelihoods(tree, window(pixels, valid))
    assert (np.isnan(whole) == ~valid).all()
    assert (np.nanmean(whole[..., :96], axis=(1, 2)) > whole[..., 96:].mean(axis=(1, 2))).all()
    part = features.log_likelihoods(tree, window(pixels[:, 32:], valid[:, 32:]))
    np.testing.assert_allclose(part[..., features.HALO :], whole[..., 32 + features.HALO :], 1e-5)
