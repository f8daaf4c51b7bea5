import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import texseg
from texseg.geometry import Window
from texseg.methods.holding_out import CELL, FOLDS, Folds


@given(st.integers(0, 10**6))
def test_no_pixel_teaches_beside_one_that_is_tested_even_in_the_next_window(seed):
    rng, marks = np.random.default_rng(seed), np.zeros((200, 400), np.uint8)
    for y, x, length, number in rng.integers((0, 0, 1, 1), (200, 400, 150, 3), (12, 4)):
        marks[y : y + 3, x : x + length] = number
    halves = np.split(marks, 2, axis=1)
    sample = [Window(m[None], m >= 0, m, corner=(0, 200 * n)) for n, m in enumerate(halves)]
    folds, points, roles = Folds.of(sample), [], []
    for window in sample:
        y, x = np.nonzero(window.marks)
        points.append(
            np.column_stack([y, x + window.corner[1], 1000 * window.marks[y, x].astype(int)])
        )
        roles.append(folds.at(window, y, x, window.marks[y, x]))
    points, (tested, teaches) = np.vstack(points), map(np.hstack, zip(*roles, strict=True))
    touching = KDTree(points).query_pairs(1.5, output_type="ndarray")
    assert (tested[touching[:, 0]] == tested[touching[:, 1]]).all()  # a stroke is held out whole
    for fold in range(FOLDS):
        gaps = KDTree(points[teaches[fold], :2]).query(points[tested == fold, :2])[0]
        assert (gaps > CELL).all()


@pytest.mark.parametrize("method", ["auto", "hmt", "ns-nsct"])
def test_classes_that_look_alike_are_reported_as_confused(method, stripes):
    image, truth = stripes((1, 3, 3), (384, 384))
    marks = np.zeros_like(truth)
    for row, top in enumerate(range(16, 384, 64)):
        marks[top : top + 16, 16:112] = 1
        marks[top : top + 16, 160:224], marks[top : top + 16, 288:352] = (
            (2, 3) if row % 2 else (3, 2)
        )
    held_out = texseg.fit(image, examples=marks, method=method).held_out
    assert held_out.recall[0] > 0.95 and held_out.recall[1:].mean() < 0.7
    worst = 1 + held_out.recall[1:].argmin()
    assert held_out.mistakes(worst)[0][0] == f"class {4 - worst}"


def test_a_class_with_one_stroke_is_not_tested(stripes):
    image, truth = stripes()
    marks = np.zeros_like(truth)
    marks[[20, 100], 10:100], marks[60, 150:250] = 1, 2
    assert texseg.fit(image, examples=marks).held_out.counts.tolist() == [[180, 0], [0, 0]]
