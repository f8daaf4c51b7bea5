"""Scores of classes, which need only the overlap table and so work at any size.

An unlabelled pixel counts as if it had the worst label for each score.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from texseg.arrays import Array, Floats
from texseg.metrics.overlap import Overlap

SEGMENT_SHARE = 0.75  # of both areas, for a class to count as correctly segmented
_ROUNDING = 1e-15  # of a count of pairs, which can pass what float64 holds exactly


def class_scores(table: Overlap) -> dict[str, float]:
    """CO, misclassification, ER, CS and ARI in percent, both class counts, and the share scored.

    Where no pixel has a true class, only `scored` is returned.
    """
    total = table.scored
    if not total:
        return {"scored": 0.0}
    true_classes, places = np.unique(
        np.concatenate([table.cells[:, 0], table.missed[:, 0]]), return_inverse=True
    )
    found_classes, columns = np.unique(table.cells[:, 1], return_inverse=True)
    rows, shared = places[: len(columns)], table.cells[:, 2].astype(np.float64)
    areas = np.bincount(places, np.concatenate([shared, table.missed[:, 1]]))
    labelled = np.bincount(rows, shared, len(areas))
    found = np.bincount(columns, shared)

    missed_elsewhere = (total - shared.sum() - (areas - labelled))[rows]
    larger = np.maximum(areas[rows], found[columns] + missed_elsewhere)
    segmented = np.count_nonzero(shared >= SEGMENT_SHARE * larger)
    correct = 100 * _best_matching(rows, columns, shared) / total
    together, apart = pairs(shared), pairs_apart(rows, columns, shared)
    return {
        "CO": correct,
        "misclassification": 100 - correct,
        "ER": 100 - correct,
        "CS": 100 * float(segmented) / len(areas),
        "ARI": 100 * _adjusted_rand(together, apart, pairs(areas), pairs(total)),
        "classes": len(found_classes),
        "true_classes": len(true_classes),
        "scored": total / table.pixels,
        "labelled": float(shared.sum()) / total,
    }


def pairs(sizes: Floats | float) -> float:
    """The number of pairs of pixels within groups of these sizes."""
    return float(np.sum(sizes * (sizes - 1.0)) / 2)


def pairs_apart(rows: Array, columns: Array, shared: Floats) -> float:
    """The number of pairs of pixels that share neither a row nor a column of a table."""
    in_line = pairs(np.bincount(rows, shared)) + pairs(np.bincount(columns, shared))
    return pairs(float(shared.sum())) - in_line + pairs(shared)


def _adjusted_rand(together: float, apart: float, truly_together: float, total: float) -> float:
    """The index, from the pairs that are rightly together and rightly apart."""
    split, joined = truly_together - together, total - truly_together - apart
    if split + joined <= _ROUNDING * total:
        return 1.0
    spread = truly_together * (split + apart) + (together + joined) * (joined + apart)
    return 2 * (together * apart - split * joined) / spread


def _best_matching(rows: Array, columns: Array, shared: Floats) -> float:
    """The largest sum of `shared` that takes at most one cell of each row and column."""
    if not len(shared):
        return 0.0
    # Each row gets a spare column, so that all can be matched; 1 is added since 0 means no edge.
    table = sparse.csr_array((shared + 1, (rows, columns)))
    padded = sparse.hstack([table, sparse.eye_array(table.shape[0])], format="csr")
    chosen = min_weight_full_bipartite_matching(padded, maximize=True)
    return float(padded[chosen].sum() - table.shape[0])
