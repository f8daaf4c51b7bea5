"""Find textures: over-segment the grid, then merge what a trained judge takes for one texture."""

from collections.abc import Callable
from itertools import pairwise, product
from math import log
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import expit

from texseg.arrays import Floats, Integers
from texseg.methods.auto import network
from texseg.methods.auto.classifier import cell_beliefs, soften
from texseg.methods.auto.evidence import pair_evidence
from texseg.methods.auto.features import FINE
from texseg.methods.auto.finding import Curve, Finding
from texseg.methods.auto.grid import Box, Grid, discriminant, label_sizes, renumber, with_ridge
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.smoothing import likeliest
from texseg.methods.auto.ward import ward_regions

# From a grid, its labels, pairs of them and their evidence: the log-odds that each is one texture.
Judge = Callable[[Grid, Integers, Integers, Floats], Floats]

LAG = 3  # cells this far apart share a class, but no pixels
DIMENSIONS = 12  # of the metric for the first regions
FIRST_REGIONS, REGION_CELLS = 6, 110  # there are this many, and one more for so many cells
PIECE = 80  # cells: the side of the largest grid that is self-trained whole
# Among more windows than a few, more pairs of classes look alike by chance. So the log-odds fall
# by the log of the excess, unless one class is a mere fragment.
FEW_WINDOWS, FRAGMENT_CELLS = 24, 400
PACE = 0.6  # a round merges the pairs whose log-odds are at least this share of the best
LIKELY, CERTAIN = 4.0, 8.0  # log-odds: always enough for a round; enough to chain merges in it
# Added to the log-odds, as real textures have more flaws than generated ones; set on the suites.
BIAS = 2.0
DETAIL_RANGE = 9.0  # taken from the log-odds at `detail=1`
DOUBT_WIDTH, DOUBT_SHIFT = 2.0, 0.5  # the judge is too sure of textures that it has not seen
CRITERION = "log-odds that the two likest classes are one"


class Merged(NamedTuple):
    """Labels, and how they came about.

    Attributes:
        pairs, odds: The judge's verdicts on these labels; none if the count left it no choice.
    """

    labels: Integers
    curve: Curve
    pairs: Integers = np.empty((0, 2), np.int32)
    odds: Floats = np.empty(0)


def find_textures(sheet: Sheet, limits: tuple[int, int]) -> Finding:
    bias = BIAS - DETAIL_RANGE * sheet.controls.detail

    def judge(grid: Grid, labels: Integers, pairs: Integers, evidence: Floats) -> Floats:
        return network.log_odds(network.shipped_judge(), evidence) + bias

    grid = sheet.grid()
    labels, curve, pairs, odds = merge_regions(grid, sheet.boxes, judge, limits)
    found = Finding.of_prototypes(
        grid, [FINE], labels, np.arange(labels.max() + 1), curve, CRITERION
    )
    # The smaller class of a pair that was nearly merged is the one that would then be wrong.
    nearly = expit(odds / DOUBT_WIDTH + DOUBT_SHIFT)
    np.minimum.at(found.classifier.trust, pairs[:, 0], 1 - nearly)
    return found


def merge_regions(grid: Grid, boxes: list[Box], judge: Judge, limits: tuple[int, int]) -> Merged:
    """Label a grid whose windows lie in `boxes`: each piece by itself, and then all together."""
    pieces = [piece for box in boxes for piece in _pieces(box) if grid.weight[piece].any()]
    if len(pieces) == 1:
        return _merge(grid, _oversegment(grid, limits[0]), judge, limits)
    labels: Integers = np.full(grid.weight.shape, -1, np.int32)
    fewest = -(-limits[0] // len(pieces))
    for piece in pieces:
        part = grid.cut(piece)
        found = _merge(part, _oversegment(part, fewest), judge, (fewest, part.weight.size)).labels
        labels[piece] = np.where(found < 0, -1, found + labels.max() + 1)

    caution = log(max(len(pieces) / FEW_WINDOWS, 1))

    def cautious(grid: Grid, labels: Integers, pairs: Integers, evidence: Floats) -> Floats:
        whole = np.bincount(labels[labels >= 0])[pairs[:, 0]] > FRAGMENT_CELLS
        return judge(grid, labels, pairs, evidence) - np.where(whole, caution, 0.0)

    # Self-training waits until each texture has gathered: sooner, it lets like ones flow together.
    gathered = _merge(grid, labels, judge, limits, retrain=False)
    merged = _merge(grid, _self_train(grid, gathered.labels, limits[0]), cautious, limits)
    return merged._replace(curve=gathered.curve + merged.curve)


def _pieces(box: Box) -> list[Box]:
    sides = []
    for side in box:
        count = -((side.start - side.stop) // PIECE)
        cuts = np.linspace(side.start, side.stop, count + 1, dtype=int).tolist()
        sides.append([slice(*ends) for ends in pairwise(cuts)])
    return list(product(sides[0], sides[1]))


def _oversegment(grid: Grid, fewest: int) -> Integers:
    """Small regions, in the metric in which nearby cells differ least against cells at large."""
    features, weight = grid.features, grid.weight
    lags = ((np.s_[LAG::2, ::2], np.s_[:-LAG:2, ::2]), (np.s_[::2, LAG::2], np.s_[::2, :-LAG:2]))
    changes = np.concatenate(
        [(features[p] - features[q])[weight[p] * weight[q] > 0.5] for p, q in lags]
    )
    lengths = np.einsum("nd,nd->n", changes, changes) + 1e-9
    # The long changes are those across a border.
    trust = np.minimum(1, np.median(lengths) / lengths) if len(lengths) else lengths
    changes *= np.sqrt(trust)[:, None]
    within = with_ridge(changes.T @ changes / max(2 * trust.sum(), 1))
    leading = (len(within) - DIMENSIONS, len(within) - 1)
    pencil = (matrix.astype(np.float32) for matrix in (grid.scatter, within))
    axes = linalg.eigh(*pencil, subset_by_index=leading, check_finite=False)[1]
    count = max(int(FIRST_REGIONS + weight.sum() / REGION_CELLS), fewest)
    labels = ward_regions(features @ axes, weight, count)
    return _self_train(grid, _self_train(grid, labels, fewest), fewest)


def _self_train(grid: Grid, labels: Integers, fewest: int) -> Integers:
    """Label again by discriminants learnt from `labels`, unless under `fewest` would be left."""
    if labels.max() == 0:
        return labels
    fitted = discriminant(grid, labels)
    scores = (fitted.slopes @ grid.rows.T + fitted.offsets[:, None]).reshape(-1, *labels.shape)
    belief = cell_beliefs(soften(scores), grid.weight, grid.controls.stretch)
    found = likeliest(belief, grid.weight)
    sizes = label_sizes(found, grid.weight, len(belief))
    kept = sizes >= min(grid.controls.fewest_cells, float(sizes.max()))
    if kept.sum() < fewest:
        return labels
    return found if kept.all() else renumber(likeliest(belief[kept], grid.weight))


def _merge(
    grid: Grid, labels: Integers, judge: Judge, limits: tuple[int, int], *, retrain: bool = True
) -> Merged:
    """Merge in rounds, neighbours first, until no pair is likely and the count is in `limits`."""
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
            return Merged(labels, curve, pairs, odds)
        allowed = count - fewest if best > 0 else (count - most + 3) // 4
        labels = renumber(_joins(pairs, odds, count, allowed)[labels])
        if retrain:
            labels = _self_train(grid, labels, fewest)
    return Merged(labels, curve)


def _joins(pairs: Integers, odds: Floats, count: int, allowed: int) -> Integers:
    """The new label of each region after one round; the last entry keeps -1 as it is."""
    target = np.append(np.arange(count, dtype=np.int32), np.int32(-1))
    best = float(odds.max())
    enough = min(PACE * best, best / PACE, LIKELY)
    used: set[int] = set()
    for pair in np.argsort(-odds)[: np.count_nonzero(odds >= enough)]:
        a, b = pairs[pair].tolist()
        if allowed and target[a] != target[b] and (odds[pair] > CERTAIN or not used & {a, b}):
            target[target == target[a]] = target[b]
            used |= {a, b}
            allowed -= 1
    return target
