"""Covering, PRI and VI: the BSDS500 benchmark's scores of connected regions.

An unlabelled pixel counts as if it had the worst label. Two pieces of a class that both touch
unlabelled pixels might be one region or two, and each term of a score assumes the worse.
"""

import numpy as np
from scipy import ndimage
from skimage import measure

from texseg.arrays import Array, Integers, Mask
from texseg.metrics.classes import pairs, pairs_apart
from texseg.metrics.overlap import count_pairs


def region_scores(labels: Array, labelled: Mask, truth: Array, scored: Mask) -> dict[str, float]:
    """Score `labels` where `labelled` against one `truth` where `scored`. VI is in bits."""
    both = labelled & scored
    regions, pieces = _connected(truth, scored), _connected(labels, both)
    rows, columns, counts = count_pairs(regions[both], pieces[both]).T
    shared = counts.astype(np.float64)
    areas = np.bincount(regions[scored]).astype(np.float64)
    total = areas.sum()
    missed = areas - np.bincount(rows, shared, len(areas))

    columns = _join_through(scored & ~labelled, pieces, labels)[columns]
    found = np.bincount(columns, shared)[columns] + missed.sum() - missed[rows]
    best = np.zeros(len(areas))
    np.maximum.at(best, rows, shared / (areas[rows] + found - shared))

    cells, places = np.unique(np.column_stack([rows, columns]), axis=0, return_inverse=True)
    apart = pairs_apart(cells[:, 0], cells[:, 1], np.bincount(places.ravel(), shared))
    bits = shared @ np.log2(areas[rows] * found / shared**2)
    bits += missed[1:] @ np.log2(areas[1:] * total)
    return {
        "covering": float(best @ areas / total),
        "PRI": (pairs(shared) + apart) / pairs(total) if total > 1 else float(shared.sum()),
        "VI": float(bits / total),
    }


def _connected(classes: Array, present: Mask) -> Integers:
    """Number the regions from 1. Pixels that touch at a corner are connected."""
    numbers = np.where(present, classes.astype(np.int64) - int(classes.min()) + 1, 0)
    regions: Integers = measure.label(numbers, connectivity=2)
    return regions


def _join_through(gaps: Mask, pieces: Integers, labels: Array) -> Integers:
    """New numbers for `pieces`, under which those of one class that touch `gaps` are one."""
    numbers = np.arange(pieces.max() + 1)
    if gaps.any():
        rim = ndimage.maximum_filter(gaps, 3) & (pieces > 0)
        numbers[pieces[rim]] = len(numbers) + np.unique(labels[rim], return_inverse=True)[1]
    return numbers
