"""Scores of boundaries: the F-measure and Pratt's figure of merit."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from scipy.spatial import KDTree

from texseg.arrays import Array, Integers, Mask
from texseg.metrics.thinning import thin

TOLERANCE = 0.0075  # of the diagonal, as in the BSDS500 benchmark
PRATT_ALPHA = 1 / 9
_MAX_CANDIDATES = 2**23  # pairs of edge pixels that one matching considers


def boundary_scores(
    labels: Array, labelled: Mask, truths: Sequence[tuple[Array, Mask]]
) -> dict[str, float]:
    """F, precision, recall and FOM against each labeller's `(truth, scored)`.

    Recall is pooled over the labellers, and an edge pixel is right if it matches any of them.
    An unlabelled pixel could hide a false edge, and so counts as one.
    """
    scored = np.any([mask for _, mask in truths], axis=0)
    found = edge_pixels(labels, labelled & scored)
    claimed = len(found) + int(np.count_nonzero(scored & ~labelled))
    radius = TOLERANCE * float(np.hypot(*labels.shape))
    searchable = _tree(found)
    right = np.zeros(len(found), bool)
    recalled, wanted, merits = 0, 0, []
    for truth, mask in truths:
        true = edge_pixels(truth, mask)
        matched = _match(true, searchable, radius)
        right[matched] = True
        recalled, wanted = recalled + len(matched), wanted + len(true)
        distances, _ = _tree(true).query(found)
        merit = np.sum(1 / (1 + PRATT_ALPHA * distances**2))
        merits.append(merit / max(claimed, len(true)) if claimed or len(true) else 1.0)
    precision = int(right.sum()) / claimed if claimed else 1.0
    recall = recalled / wanted if wanted else 1.0
    return {
        "F": 2 * precision * recall / (precision + recall or 1),
        "precision": precision,
        "recall": recall,
        "FOM": float(np.mean(merits)),
    }


def edge_pixels(classes: Array, present: Mask) -> Integers:
    """`(n, 2)`, the pixels whose right or lower neighbour has another class, thinned."""
    edges = np.zeros(classes.shape, bool)
    edges[:, :-1] = (classes[:, :-1] != classes[:, 1:]) & present[:, :-1] & present[:, 1:]
    edges[:-1] |= (classes[:-1] != classes[1:]) & present[:-1] & present[1:]
    return thin(edges)


def _tree(pixels: Integers) -> KDTree:
    return KDTree(pixels, balanced_tree=False)  # pixels lie evenly enough, and it builds faster


def _match(true: Integers, found: KDTree, radius: float) -> Integers:
    """The `found` pixels in a largest one-to-one matching with `true` ones within `radius`."""
    if not len(true) or not found.n:
        return np.empty(0, np.intp)
    most = int(np.clip(_MAX_CANDIDATES // len(true), 2, np.pi * (radius + 1) ** 2))
    _, nearest = found.query(true, most, distance_upper_bound=np.nextafter(radius, np.inf))
    near = nearest < found.n
    # A flow from the source through `true` and `found` to the sink. SciPy's own bipartite matching
    # takes many minutes on some ordinary maps. The nodes are `found`, `true`, sink and source.
    sink = found.n + len(true)
    source = sink + 1
    heads = np.concatenate(
        [np.full(found.n, sink), nearest[near], np.arange(found.n, sink)], dtype=np.int32
    )
    degrees = np.concatenate([[0], np.ones(found.n, int), near.sum(axis=1), [0, len(true)]])
    edges = np.ones(len(heads), np.int32), heads, degrees.cumsum(dtype=np.int32)
    network = sparse.csr_array(edges, (source + 1, source + 1))
    return np.flatnonzero(maximum_flow(network, source, sink).flow[[sink]].toarray())
