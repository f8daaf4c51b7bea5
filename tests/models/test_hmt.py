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
    return np.concatenate(trees, axis=1)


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
    trees = draw(MODEL, 3, np.random.default_rng(0)) * np.float32(gain)
    roots, subtrees = hmt.log_likelihoods(trees, MODEL, depth=2)
    levels = np.split(trees[0, :, 1], [1, 5])
    whole = enumerate_states(levels, MODEL[0], 0.3)
    assert roots[0, 0, 1] == pytest.approx(whole, rel=1e-5)
    under_node = [levels[1][2:3], levels[2][2::4]]
    part = enumerate_states(under_node, MODEL[0, 1:], 0.3 * 0.85 + 0.7 * 0.25)
    assert subtrees[0, 2, 1] == pytest.approx(part, rel=1e-5)


def test_overwhelming_odds_for_the_small_state_do_not_overflow():
    model = np.tile(np.float32([hmt.MIN_VARIANCE, 1e8, 0.999, 0.001]), (1, 3, 1))
    model[0, 0, 2:] = 0.5
    (found,) = hmt.log_likelihoods(np.zeros((1, 21, 40), np.float32), model)
    expected = enumerate_states(np.split(np.zeros(21), [1, 5]), model[0], 0.5)
    np.testing.assert_allclose(found, expected, atol=1e-3)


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
    flat = hmt.train(np.zeros_like(trees), 20)
    assert all(np.isfinite(level).all() for level in hmt.log_likelihoods(trees, flat, depth=3))


def test_the_vectorised_exp_and_log_are_right_to_five_digits():
    for x in np.random.default_rng(0).uniform(-80, 80, 500).astype(np.float32):
        assert hmt._exp(x) == pytest.approx(np.exp(float(x)), rel=1e-5, abs=0)
        assert hmt._log(np.exp(x)) == pytest.approx(x, rel=1e-6, abs=1e-6)
