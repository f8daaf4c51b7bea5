import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from skimage import measure, metrics, morphology
from sklearn.metrics import adjusted_rand_score, confusion_matrix, rand_score

from texseg.errors import TexsegError
from texseg.metrics import Overlap, evaluate, score_table, scoring
from texseg.metrics.thinning import thin

SEEDS = st.integers(0, 10**6)
HIGHER_IS_BETTER = ("CO", "CS", "ARI", "covering", "PRI", "F", "FOM")


def maps(seed):
    """A patchy truth, and labels that are shifted and partly wrong."""
    rng = np.random.default_rng(seed)
    truth = np.kron(rng.integers(0, 4, (4, 5)), np.ones((8, 8), int))
    labels = np.roll(truth, rng.integers(3), axis=1) + 1
    labels[: rng.integers(16), : rng.integers(16)] = rng.integers(1, 6)
    return labels, truth


@given(SEEDS)
def test_class_scores_agree_with_scikit_learn(seed):
    labels, truth = maps(seed)
    scores = evaluate(labels, truth, regions=False, boundaries=False)
    table = confusion_matrix(truth.ravel(), labels.ravel())
    matched = table[linear_sum_assignment(table, maximize=True)].sum()
    assert scores["CO"] == pytest.approx(100 * matched / truth.size)
    assert scores["misclassification"] == scores["ER"] == 100 - scores["CO"]
    assert scores["ARI"] == pytest.approx(100 * adjusted_rand_score(truth.ravel(), labels.ravel()))


@given(SEEDS, st.integers(1, 12), st.integers(2, 12), st.integers(1, 3))
def test_region_scores_agree_with_scikit_image(seed, height, width, stretch):
    both = np.random.default_rng(seed).integers(1, 4, (2, height, width)).repeat(stretch, axis=2)
    pieces, regions = (measure.label(one, connectivity=2).ravel() for one in both)
    shared = metrics.contingency_table(regions, pieces).toarray()
    areas = shared.sum(axis=1)
    best = (shared / (areas[:, None] + shared.sum(axis=0) - shared).clip(1)).max(axis=1)
    scores = evaluate(*both, boundaries=False)
    assert scores["covering"] == pytest.approx(np.average(best, weights=areas))
    assert scores["PRI"] == pytest.approx(rand_score(regions, pieces))
    assert scores["VI"] == pytest.approx(metrics.variation_of_information(regions, pieces).sum())


@given(SEEDS, st.integers(1, 30), st.integers(1, 30), st.floats(0, 1))
def test_thinning_agrees_with_scikit_image(seed, height, width, density):
    lines = np.random.default_rng(seed).random((height, width)) < density
    assert thin(lines).tolist() == np.argwhere(morphology.thin(lines)).tolist()


def test_each_labellers_masked_pixels_are_left_out():
    truths = [np.ma.masked_equal([[1, 1, 2, 9]], 9), np.ma.masked_equal([[9, 1, 2, 2]], 9)]
    scores = evaluate(np.array([[1, 1, 2, 2]]), truths)
    assert (scores["CO"], scores["scored"]) == (100, 0.75)


@pytest.mark.parametrize("truth", [maps(0)[1], np.zeros((1, 1), int), np.ones((5, 7), bool)])
def test_a_renumbered_truth_is_perfect(truth):
    scores = evaluate(7 - 10**12 * truth.astype(np.int64), truth)
    assert [scores[name] for name in HIGHER_IS_BETTER] == pytest.approx([100] * 3 + [1] * 4)
    assert (scores["VI"], scores["scored"]) == (0, 1)


@given(SEEDS, st.integers(1, 40))
def test_tiles_add_up_to_the_whole(seed, step):
    labels, truth = maps(seed)
    options = {"ignore": 0, "unlabelled": 2}
    tiles = [np.s_[:, x : x + step] for x in range(0, 40, step)]
    table = sum((Overlap.of(labels[t], truth[t], **options) for t in tiles), Overlap())
    assert score_table(table) == evaluate(labels, truth, regions=False, boundaries=False, **options)


@given(SEEDS, st.sampled_from(["wrong", "random", "line", "all"]))
def test_leaving_pixels_unlabelled_never_raises_a_score(seed, which):
    labels, truth = maps(seed)
    left_out = {
        "wrong": labels != truth + 1,
        "random": np.random.default_rng(seed).random(truth.shape) < 0.02,
        "line": np.arange(40) == seed % 40,
        "all": True,
    }[which]
    full = evaluate(labels, truth)
    partial = evaluate(np.where(left_out, 0, labels), truth, unlabelled=0)
    assert all(partial[name] <= full[name] + 1e-9 for name in HIGHER_IS_BETTER)
    assert partial["VI"] >= full["VI"] - 1e-9


def test_zero_is_a_class_unless_it_is_ignored():
    labels, truth = np.array([[0, 0, 0, 1]]), np.array([[0, 1, 1, 2]])
    assert evaluate(labels, truth)["CO"] == 75
    for scores in (
        evaluate(labels, truth, ignore=0),
        evaluate(labels, np.where(truth, truth, np.nan)),
    ):
        assert (scores["CO"], scores["scored"]) == (100, 0.75)
    assert evaluate(labels, 0 * truth, ignore=0) == {"scored": 0}


def test_a_colour_coded_truth_scores_like_its_numbers():
    labels, truth = maps(1)
    colours = np.array([[0, 0, 0], [0, 0, 9], [9, 9, 9], [9, 0, 0]], np.uint8)
    assert evaluate(labels, colours[truth]) == pytest.approx(evaluate(labels, truth))


def test_a_shifted_border_has_pratts_merit():
    columns = np.tile(np.arange(300), (300, 1))  # the tolerance of F is 3.2 pixels
    near, far = (evaluate(columns > 100 + shift, columns > 100) for shift in (3, 6))
    assert (near["F"], near["FOM"]) == pytest.approx((1, 1 / 2))
    assert (far["F"], far["FOM"]) == pytest.approx((0, 1 / 5))


def test_a_map_past_the_limit_keeps_its_class_scores(monkeypatch):
    monkeypatch.setattr(scoring, "MAX_WHOLE_PIXELS", 100)
    assert evaluate(*maps(2)) == evaluate(*maps(2), regions=False, boundaries=False)


@pytest.mark.parametrize(
    "labels, truth, message",
    [
        (np.ones((2, 3)), np.ones((3, 2)), r"\(2, 3\).*\(3, 2\)"),
        (np.ones((2, 2)), np.full((2, 2), 0.5), "whole class numbers"),
        (np.ones((2, 2, 2)), np.ones((2, 2, 2)), "one .* plane"),
    ],
)
def test_maps_that_cannot_be_compared_are_refused(labels, truth, message):
    with pytest.raises(TexsegError, match=message):
        evaluate(labels, truth)
