from dataclasses import dataclass

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cut_tree, fcluster, linkage

from texseg.methods.auto.tree import Verdicts, climb, cut


@dataclass
class Points:
    """Single linkage on a line, with odds of 1 less the distance."""

    places: np.ndarray
    labels: np.ndarray
    pace: int

    @property
    def count(self):
        return self.labels.max() + 1

    @property
    def verdicts(self):
        gaps = np.abs(self.places[:, None] - self.places)
        pairs = np.transpose(np.triu_indices(self.count, 1))
        odds = [1 - gaps[self.labels == a][:, self.labels == b].min() for a, b in pairs]
        return Verdicts.ranked(pairs, np.array(odds), -np.inf, self.pace, -np.inf)

    def joined(self, owners):
        return Points(self.places, owners[self.labels], self.pace)


def cut_points(seed, pace, limits, threshold):
    places = np.random.default_rng(seed).uniform(0, 10, 12)
    found = cut(climb(Points(places, np.arange(12), pace)), limits, threshold)
    return linkage(places[:, None], "single"), found.owners[found.level.labels]


def together(labels):
    return labels[:, None] == labels


@given(st.integers(0, 99), st.integers(1, 5), st.integers(1, 12))
def test_a_count_cuts_the_tree_where_scipy_does(seed, pace, count):
    tree, labels = cut_points(seed, pace, (count, count), 0)
    np.testing.assert_array_equal(together(labels), together(cut_tree(tree, count)[:, 0]))


@given(st.integers(0, 99), st.integers(1, 5), st.floats(-1, 0.9))
def test_a_threshold_cuts_the_tree_where_scipy_does(seed, pace, threshold):
    tree, labels = cut_points(seed, pace, (1, 12), threshold)
    expected = fcluster(tree, 1 - threshold, "distance")
    np.testing.assert_array_equal(together(labels), together(expected))
