"""The printed fusion: HMTseg's context labelling tree (Choi and Baraniuk, 2001).

A square's context is a pair of labels. The first is its parent's. The second is the majority
around the parent in the original context; in the adaptive context of Sun, Hou and Jiao it is the
majority of the raw labels around the square, wherever the two differ.
"""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Floats, Integers, Labels, Mask
from texseg.methods.hmt.fusion import softmax
from texseg.models.grid import enlarge, window_means
from texseg.transforms.dwt import BLOCK, LEVELS

REACH = 2 * BLOCK  # each scale looks one parent further
_ITERATIONS = 20
_LEAST_MASS = 1e-6  # so that a context that never occurs favours no class
_MAX_SQUARES = 2**14  # that the tables of one scale are learnt from


def learn_tables(
    sample: Sequence[Sequence[Floats]], valid: Sequence[Mask], adaptive: bool
) -> Floats:
    """P(class | context) by EM, `(level, class, context)`, from each window's log-likelihoods."""
    labels = [levels[0].argmax(axis=0) for levels in sample]
    tables = []
    for level in range(1, LEVELS + 1):
        raw = [levels[level] for levels in sample]
        contexts = [_contexts(*pair, adaptive) for pair in zip(labels, raw, strict=True)]
        used = [mask[:: BLOCK >> level, :: BLOCK >> level] for mask in valid]
        table = _estimate(
            np.concatenate([r[:, u] for r, u in zip(raw, used, strict=True)], axis=1),
            np.concatenate([c[u] for c, u in zip(contexts, used, strict=True)]),
        )
        labels = [
            _posterior(r, table, c).argmax(axis=0) for r, c in zip(raw, contexts, strict=True)
        ]
        tables.append(table)
    return np.stack(tables)


def fuse(
    log_likelihoods: Sequence[Floats], tables: Floats, adaptive: bool
) -> tuple[Labels, Floats]:
    """Each pixel's class (from 1) and its posterior, from `(class, y, x)` at each level."""
    labels = log_likelihoods[0].argmax(axis=0)
    for raw, table in zip(log_likelihoods[1:], tables, strict=True):
        posterior = _posterior(raw, table, _contexts(labels, raw, adaptive))
        labels = posterior.argmax(axis=0)
    return labels.astype(np.uint8) + np.uint8(1), posterior.max(axis=0)


def _contexts(parents: Integers, raw: Floats, adaptive: bool) -> Integers:
    count = len(raw)
    if adaptive:  # the coarse majority counts only where it equals the fine one
        majority = _majority(raw.argmax(axis=0), count)
    else:
        majority = enlarge(_majority(parents, count), 2)
    contexts: Integers = enlarge(parents, 2) * count + majority
    return contexts


def _majority(labels: Integers, count: int) -> Integers:
    votes = (labels == np.arange(count)[:, None, None]).astype(np.float32)
    majority: Integers = window_means(votes).argmax(axis=0)
    return majority


def _posterior(raw: Floats, table: Floats, contexts: Integers) -> Floats:
    scores = raw + np.log(table)[:, contexts]
    return softmax(scores - scores.max(axis=0))


def _estimate(raw: Floats, contexts: Integers) -> Floats:
    step = len(contexts) // _MAX_SQUARES | 1
    raw, contexts, count = raw[:, ::step], contexts[::step], len(raw)
    table = np.full((count, count**2), 1 / count, np.float32)
    for _ in range(_ITERATIONS):
        posterior = _posterior(raw, table, contexts)
        mass = np.array([np.bincount(contexts, row, count**2) for row in posterior]) + _LEAST_MASS
        table = (mass / mass.sum(axis=0)).astype(np.float32)
    return table
