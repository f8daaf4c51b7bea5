import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from texseg.legend import ClassEntry, DrawnClass
from texseg.metrics import Confusion, Naming, evaluate

TAUGHT = Naming([ClassEntry.numbered(number) for number in (1, 2, 3)], is_taught=True)
HALVES = np.repeat([[1, 2]], 10, axis=1).repeat(20, axis=0)


@given(st.integers(0, 10**6))
def test_scores_by_number_agree_with_scikit_learn(seed):
    truth, other = np.random.default_rng(seed).integers(1, 4, (2, 20, 30))
    labels = np.where(np.arange(30) < seed % 30, truth, other)
    scores, pair = evaluate(labels, truth, naming=TAUGHT), (truth.ravel(), labels.ravel())
    found = scores.confusion
    assert (found.counts == metrics.confusion_matrix(*pair)).all()
    assert scores["CO"] == pytest.approx(100 * metrics.accuracy_score(*pair))
    assert scores["kappa"] == pytest.approx(metrics.cohen_kappa_score(*pair))
    assert found.iou == pytest.approx(metrics.jaccard_score(*pair, average=None))
    assert found.precision == pytest.approx(metrics.precision_score(*pair, average=None))
    assert found.recall == pytest.approx(metrics.recall_score(*pair, average=None))
    parts = (evaluate(labels[s], truth[s], naming=TAUGHT).confusion for s in np.s_[:1, 1:])
    assert Confusion.added(parts).by_class() == found.by_class()


def test_swapped_classes_are_wrong_only_where_the_user_has_said_which_is_which():
    assert evaluate(3 - HALVES, HALVES)["CO"] == 100
    taught = evaluate(3 - HALVES, HALVES, naming=TAUGHT)
    assert (taught["CO"], taught["CS"], taught["kappa"]) == (0, 0, -1) and taught.notes
    legend = [ClassEntry(1, "Forest", "#000000"), ClassEntry(2, "water", "#000000")]
    drawn = {1: DrawnClass(name="WATER"), 2: DrawnClass(1, "forest")}
    assert evaluate(HALVES, HALVES, naming=Naming(legend, False, drawn))["CO"] == 0
    assert evaluate(3 - HALVES, HALVES, naming=Naming(legend, True, drawn))["CO"] == 100
    assert (
        evaluate(3 - HALVES, HALVES, naming=Naming(legend))["CO"] == 100
    )  # the truth has no names


def test_truth_in_other_numbers_is_paired_by_overlap_with_a_note():
    scores = evaluate(HALVES, 255 * (HALVES - 1), naming=TAUGHT)
    assert scores["CO"] == 100 and "by overlap" in scores.notes[0]


def test_sparse_truth_has_no_regions_or_borders():
    strokes = HALVES * (np.arange(20) % 5 == 2)
    for scores in (evaluate(HALVES, strokes, ignore=0), evaluate(HALVES, strokes, naming=TAUGHT)):
        assert (scores["CO"], scores["scored"]) == (100, 0.2)
        assert not scores.keys() & {"covering", "PRI", "VI", "F", "precision", "recall", "FOM"}
    apart = evaluate(HALVES, HALVES * (np.arange(20) != 9), ignore=0)
    assert "covering" in apart and "F" not in apart
