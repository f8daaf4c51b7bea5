"""Covering, PRI and VI: the BSDS500 benchmark's scores of connected regions.

An unlabelled pixel counts as if it had the worst label. Two pieces of a class that both touch
unlabelled pixels might be one region or two, and each term of a score assumes the worse.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from texseg.arrays import Array, Integers, Mask
from texseg.metrics.classes import pairs, pairs_apart
from texseg.metrics.overlap import tally
from texseg.metrics.runs import find_runs, neighbours


def region_scores(labels: Array, labelled: Mask, truth: Array, scored: Mask) -> dict[str, float]:
    """Score `labels` where `labelled` against one `truth` where `scored`. VI is in bits."""
    starts, lengths = find_runs(labels, labelled, truth, scored)
    beside = neighbours(starts, labels.shape)
    labels, labelled, truth, scored = (a.take(starts) for a in (labels, labelled, truth, scored))
    both = labelled & scored
    regions, pieces = _connected(truth, scored, beside), _connected(labels, both, beside)
    rows, columns, shared = tally(lengths[both], regions[both], pieces[both]).T
    shared = shared.astype(np.float64)
    areas = np.bincount(regions[scored], lengths[scored])
    total = areas.sum()
    missed = areas - np.bincount(rows, shared, len(areas))

    columns = _join_through(scored & ~labelled, pieces, labels, beside)[columns]
    found = np.bincount(columns, shared)[columns] + missed.sum() - missed[rows]
    best = np.zeros(len(areas))
    np.maximum.at(best, rows, shared / (areas[rows] + found - shared))

    apart = pairs_apart(*tally(shared, rows, columns).T)
    bits = shared @ np.log2(areas[rows] * found / shared**2)
    bits += missed[missed > 0] @ np.log2(areas[missed > 0] * total)
    return {
        "covering": float(best @ areas / total),
        "PRI": (pairs(shared) + apart) / pairs(total) if total > 1 else float(shared.sum()),
        "VI": float(bits / total),
    }


def _connected(classes: Array, present: Mask, beside: Integers) -> Integers:
    """The region of each run, from 1, or 0 where it is not `present`."""
    linked = ((classes[beside] == classes) & present[beside] & present).T
    ends = np.concatenate([[0], linked.sum(axis=1)]).cumsum(dtype=np.int32)
    edges = np.ones(ends[-1]), beside.T[linked], ends
    graph = sparse.csr_array(edges, (len(classes), len(classes)))
    _, regions = connected_components(graph, directed=False)
    return np.where(present, regions + 1, 0)


def _join_through(gaps: Mask, pieces: Integers, labels: Array, beside: Integers) -> Integers:
    """New numbers for `pieces`, under which those of one class that touch `gaps` are one."""
    rim = gaps[beside].any(axis=0)
    rim[beside[:, gaps]] = True
    rim &= pieces > 0
    numbers = np.arange(pieces.max() + 1)
    numbers[pieces[rim]] = len(numbers) + np.unique(labels[rim], return_inverse=True)[1]
    return numbers
