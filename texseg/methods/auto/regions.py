"""Find the classes on a grid: over-segment it, then merge what the judge takes for one texture."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
from scipy import linalg

from texseg.arrays import Floats, Integers
from texseg.methods.auto.evidence import pair_evidence
from texseg.methods.auto.grid import Box, Grid, discriminant, renumber, with_ridge
from texseg.methods.auto.classifier import cell_beliefs, soften
from texseg.methods.auto import network
from texseg.methods.auto.features import FINE
from texseg.methods.auto.finding import Curve, Finding
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.ward import ward_regions

# The log-odds that each pair of regions is one texture, from the labels, the pairs and the evidence.
Judge = Callable[[Grid, Integers, Integers, Floats], Floats]

LAG = 3
DIMENSIONS = 12
REGION_CELLS = 110
PIECE = 80  # cells: the side of the largest grid that is self-trained in one piece
PACE = 0.6
BIAS, DETAIL_RANGE = 0.5, 7.0  # log-odds
CRITERION = "log-odds that the two likest classes are one"


def find_textures(sheet: Sheet, limits: tuple[int, int]) -> Finding:
    bias = BIAS - DETAIL_RANGE * sheet.controls.detail

    def judge(grid: Grid, labels: Integers, pairs: Integers, evidence: Floats) -> Floats:
        return network.log_odds(network.shipped("judge"), evidence) + bias

    grid = sheet.grid()
    labels, curve = merge_regions(grid, sheet.boxes, judge, limits)
    return Finding.of_prototypes(
        grid, [FINE], labels, np.arange(labels.max() + 1), curve, CRITERION
    )


def merge_regions(
    grid: Grid, boxes: list[Box], judge: Judge, limits: tuple[int, int]
) -> tuple[Integers, Curve]:
    """Label the grid, whose windows lie in `boxes`: each piece by itself, and then all together."""
    pieces = [piece for box in boxes for piece in _pieces(box) if grid.weight[piece].any()]
    if len(pieces) == 1:
        return merge(grid, oversegment(grid, limits[0]), judge, limits)
    labels = np.full(grid.weight.shape, -1, np.int32)
    fewest = -(-limits[0] // len(pieces))
    for piece in pieces:
        part = grid.cut(piece)
        found = merge(part, oversegment(part, fewest), judge, (fewest, part.weight.size))[0]
        labels[piece] = np.where(found < 0, -1, found + labels.max() + 1)
    return merge(grid, labels, judge, limits, retrain=False)


def _pieces(box: Box) -> list[Box]:
    sides = []
    for side in box:
        cuts = np.linspace(
            side.start, side.stop, -((side.start - side.stop) // PIECE) + 1, dtype=int
        )
        sides.append([slice(*ends) for ends in pairwise(cuts.tolist())])
    return list(product(sides[0], sides[1]))


def oversegment(grid: Grid, fewest: int) -> Integers:
    """Small regions, in the metric in which nearby cells differ least against cells at large."""
    features, weight = grid.features, grid.weight
    pairs = ((np.s_[LAG::2, ::2], np.s_[:-LAG:2, ::2]), (np.s_[::2, LAG::2], np.s_[::2, :-LAG:2]))
    changes = np.concatenate(
        [(features[p] - features[q])[weight[p] * weight[q] > 0.5] for p, q in pairs]
    )
    lengths = np.einsum("nd,nd->n", changes, changes) + 1e-9
    # The long changes are those across a border.
    trust = np.minimum(1, np.median(lengths) / lengths) if len(lengths) else lengths
    changes *= np.sqrt(trust)[:, None]
    within = with_ridge(changes.T @ changes / max(2 * trust.sum(), 1))
    size = len(within)
    axes = linalg.eigh(
        grid.scatter, within, subset_by_index=(size - DIMENSIONS, size - 1), check_finite=False
    )[1]
    count = max(int(6 + weight.sum() / REGION_CELLS), fewest)
    labels = ward_regions(features @ axes.astype(np.float32), weight, count)
    return self_train(grid, self_train(grid, labels, fewest), fewest)


def self_train(grid: Grid, labels: Integers, fewest: int) -> Integers:
    """Label again by discriminants learnt from `labels`, unless under `fewest` would be left."""
    fitted = discriminant(grid, labels)
    scores = fitted.slopes @ grid.rows.T + fitted.offsets[:, None]
    belief = cell_beliefs(
        soften(scores.reshape(-1, *labels.shape)), grid.weight, grid.controls.stretch
    )
    sizes = np.bincount(belief.argmax(axis=0).ravel(), grid.weight.ravel(), len(belief))
    kept = sizes >= min(grid.controls.fewest_cells, sizes.max())
    if kept.sum() < fewest:
        return labels
    return renumber(np.where(labels < 0, -1, belief[kept].argmax(axis=0)))


def merge(
    grid: Grid, labels: Integers, judge: Judge, limits: tuple[int, int], retrain: bool = True
) -> tuple[Integers, Curve]:
    """Merge the likeliest pairs, neighbours first, until none is likely and the count is in `limits`."""
    fewest, most = limits
    curve = []
    distant = False
    while (count := int(labels.max()) + 1) > fewest:
        pairs, evidence = pair_evidence(grid, labels, distant)
        odds = judge(grid, labels, pairs, evidence) if len(pairs) else np.array([-np.inf])
        best = float(odds.max())
        if best <= 0 and not distant:
            distant = True
            continue
        curve.append((count, best))
        if best <= 0 and count <= most:
            break
        target = np.append(np.arange(count, dtype=np.int32), np.int32(-1))
        used: set[int] = set()
        allowed = count - fewest if best > 0 else (count - most) // 4 + 1
        for pair in np.argsort(-odds)[: np.count_nonzero(odds >= min(PACE * best, best / PACE))]:
            a, b = pairs[pair]
            if a not in used and b not in used and len(used) < 2 * allowed:
                target[a] = b
                used |= {a, b}
        labels = renumber(target[labels])
        if retrain:
            labels = self_train(grid, labels, fewest)
    return labels, curve
