import numpy as np
import pytest

from texseg import methods
from texseg.settings import MethodSettings


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"preset": "scene"},
        {"preset": "photo"},
        {"scale": 8},
        {"scale": 90},
        {"scale": 1},
        {"preset": "scene", "scale": 40},
    ],
    ids=str,
)
def test_a_window_with_the_halo_is_labelled_as_the_whole(lab, settings):
    image, _ = lab.mosaic([0, 2, 3, 5], (300, 1201), patches=14, wiggle=8)
    model = methods.fit([lab.window(image)], MethodSettings(classes=4, **settings))
    whole = model.label(lab.window(image))
    start, stop = 9 * 64, 12 * 64
    tile = model.label(lab.window(image[:, start - model.halo : stop + model.halo]))
    core = np.s_[:, model.halo : model.halo + stop - start]
    assert (tile["labels"][core] == whole["labels"][:, start:stop]).mean() >= 0.9999
    assert np.abs(tile["confidence"][core] - whole["confidence"][:, start:stop]).mean() < 1e-3


def test_only_a_texture_that_the_fit_never_saw_is_novel(lab):
    sample = [lab.window(lab.mosaic([0, 2, 4], seed=seed)[0]) for seed in range(4)]
    image, truth = lab.mosaic([0, 2, 3, 4], (448, 448), seed=9)
    novel = methods.fit(sample, MethodSettings()).label(lab.window(image))["novel"]
    assert novel[truth == 4].mean() > 0.8
    assert novel[truth != 4].mean() < 0.05


def test_the_least_confident_tenth_holds_most_errors(lab):
    image, truth = lab.mosaic([0, 1, 2, 3], (384, 384), wiggle=10)
    result = lab.segment(image)
    meaning = np.array(
        [np.bincount(truth[result["labels"] == k], minlength=1).argmax() for k in range(5)]
    )
    wrong = meaning[result["labels"]] != truth
    doubtful = result["confidence"] <= np.quantile(result["confidence"], 0.1)
    assert wrong[doubtful].sum() > 0.8 * wrong.sum() > 0
