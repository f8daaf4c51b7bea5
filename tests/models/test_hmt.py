from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from texseg.models import hmt

MODEL = np.array([[[40, 900, 0.3, 0.3], [9, 300, 0.85, 0.25], [2, 80, 0.9, 0.3]]], np.float32)


def draw(model, count, rng):
    trees, small = [], np.zeros((1, count), bool)
    for level, (low, high, after_small, after_large) in enumerate(model[0]):
        parents = np.tile(small, (4, 1)) if level else small
        small = rng.random(parents.shape) < np.where(parents, after_small, after_large)
        values = rng.normal(0, np.sqrt(np.where(small, low, high)))
        trees.append((values**2).astype(np.float32)[None])
    return trees


def enumerate_states(squares, levels, root_small):
    """Sum over every assignment of states; the last level is independent given the one above."""
    top, middle, *bottom = (np.sqrt(level.astype(float)) for level in squares)

    def density(value, level, state):
        return norm.logpdf(value, 0, np.sqrt(float(levels[level, state])))

    def step(level, parent, state):
        small = float(levels[level, 2 + parent])
        return np.log([small, 1 - small][state])

    terms = []
    for root, *children in product((0, 1), repeat=5):
        term = np.log([root_small, 1 - root_small][root]) + density(top[0], 0, root)
        for node, state in enumerate(children):
            term += step(1, root, state) + density(middle[node], 1, state)
            for leaves in bottom:
                options = [step(2, state, s) + density(leaves[node::4], 2, s) for s in (0, 1)]
                term += logsumexp(options, axis=0).sum()
        terms.append(term)
    return logsumexp(terms)


@pytest.mark.parametrize("gain", [0.01, 1, 400])
def test_likelihoods_equal_a_sum_over_all_states(gain):
    trees = [level * np.float32(gain) for level in draw(MODEL, 3, np.random.default_rng(0))]
    roots, subtrees = hmt.log_likelihoods(trees, MODEL, depth=2)
    whole = enumerate_states([level[0, :, 1] for level in trees], MODEL[0], 0.3)
    assert roots[0, 0, 1] == pytest.approx(whole, rel=1e-5)
    under_node = [trees[1][0, 2:3, 1], trees[2][0, 2::4, 1]]
    part = enumerate_states(under_node, MODEL[0, 1:], 0.3 * 0.85 + 0.7 * 0.25)
    assert subtrees[0, 2, 1] == pytest.approx(part, rel=1e-5)


def test_em_recovers_known_parameters():
    found = hmt.train(draw(MODEL, 20_000, np.random.default_rng(1)), 100)
    np.testing.assert_allclose(found[..., :2], MODEL[..., :2], rtol=0.1)
    np.testing.assert_allclose(found[..., 2:], MODEL[..., 2:], atol=0.02)


def test_each_em_step_raises_the_likelihood():
    trees = draw(MODEL, 500, np.random.default_rng(2))
    totals = [hmt.log_likelihoods(trees, hmt.train(trees, n))[0].mean() for n in range(6)]
    assert (np.diff(totals) > 0).all()


def test_a_flat_class_gives_finite_likelihoods_to_anything():
    trees = draw(MODEL, 50, np.random.default_rng(3))
    flat = hmt.train([np.zeros_like(level) for level in trees], 20)
    assert all(np.isfinite(level).all() for level in hmt.log_likelihoods(trees, flat, depth=3))
