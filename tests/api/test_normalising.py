import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import texseg
from texseg.transforms.tones import matching, tones_of


def phases(share, seed=0, side=300):
    """Two phases that differ only in level; the bright one has this share."""
    truth = 1 + (np.indices((side, side))[1] >= (1 - share) * side).astype(np.uint8)
    return np.random.default_rng(seed).normal(40 + 50 * truth, 7), truth


def tones(image):
    return tones_of([(image[None], np.ones(image.shape, bool))])


@given(st.floats(0.5, 1.6), st.floats(-25, 25), st.floats(0.15, 0.85))
def test_a_gain_and_an_offset_are_undone_whatever_the_shares(gain, offset, share):
    image = (phases(share, 1)[0] * gain + offset).round().clip(0, 255)
    (own_gain,), (own_offset,) = matching(tones(image), tones(phases(0.3)[0]))
    assert (90 * gain + offset) * own_gain + own_offset == pytest.approx(90, abs=4)
    assert (140 * gain + offset) * own_gain + own_offset == pytest.approx(140, abs=5)


def test_an_image_of_one_phase_is_not_stretched_to_two():
    (gain,), (offset,) = matching(tones(phases(1)[0]), tones(phases(0.3)[0]))
    assert 140 * gain + offset == pytest.approx(140, abs=4) and gain < 1.3


@pytest.mark.parametrize("when", ["fit", "label"])
def test_normalising_keeps_the_shares_and_is_exact_across_tiles(when, tmp_path):
    image, truth = phases(0.3)
    marks = truth * (np.arange(300) % 100 == 50)[:, None]
    texseg.fit(image, examples=marks, normalise=when == "fit").save(model := tmp_path / "m.npz")
    other, truth = phases(0.7, 1, 700)
    dim, options = other * 0.6, {"normalise": True} if when == "label" else {}
    whole = texseg.segment(dim, model=model, **options).labels
    assert (whole == truth).mean() > 0.99
    assert (texseg.segment(dim, model=model, normalise=False).labels == truth).mean() < 0.5
    lazy = xr.DataArray(da.from_array(dim, 200), dims=("y", "x"))
    for each in (dim, lazy):
        tiled = texseg.segment(each, model=model, tile=256, **options).labels
        assert (tiled.values == whole.values).mean() > 0.9999


def test_a_legend_that_is_learnt_alone_spends_no_class_on_exposure(tmp_path, save, store):
    for gain in (0.6, 1.0, 1.5):
        save(tmp_path / "in" / f"{gain}.png", (phases(0.4)[0] * gain).clip(0, 255).astype(np.uint8))
    texseg.segment_archive(tmp_path / "in", store, shared=True, normalise=True, workers=0)
    first, *others = (
        texseg.open_result(store, f"{gain}.png").labels.values for gain in (0.6, 1.0, 1.5)
    )
    assert len(np.unique(first)) == 2 and all((each == first).mean() > 0.99 for each in others)


def test_a_store_that_starts_to_normalise_keeps_the_model_that_it_was_given(tmp_path, save, store):
    image, truth = phases(0.3)
    model = texseg.fit(
        image.astype(np.uint8), examples=10 * truth * (np.arange(300) % 100 == 50)[:, None]
    )
    dim = save(tmp_path / "dim.png", (0.6 * image).astype(np.uint8))
    texseg.segment_archive(dim, store, model=model)
    assert texseg.segment_archive(dim, store, normalise=True, overwrite=True).done == 1
    assert (texseg.open_result(store, "dim.png").labels.values == 10 * truth).mean() > 0.99
    assert texseg.segment_archive(dim, store, model=model).done == 0
