"""Find textures: over-segment the grid, then merge what a trained judge takes for one texture."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from math import log
from typing import Self

import numpy as np
from scipy import linalg
from scipy.special import expit

from texseg.arrays import Floats, Integers
from texseg.methods.auto import network
from texseg.methods.auto.classifier import cell_beliefs, soften
from texseg.methods.auto.evidence import as_table, column_names, pair_evidence
from texseg.methods.auto.finding import Finding
from texseg.methods.auto.gates import Evidence
from texseg.methods.auto.grid import (
    Box,
    Grid,
    discriminant,
    label_sizes,
    nearby_scatter,
    relabelled,
    renumber,
    with_ridge,
)
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.smoothing import likeliest
from texseg.methods.auto.subband_features import FINE
from texseg.methods.auto.tree import Cut, Verdicts, climb, cut
from texseg.methods.auto.ward import ward_regions

# From a grid, its labels, pairs of them and their evidence: the log-odds that each is one texture.
Judge = Callable[[Grid, Integers, Integers, Evidence], Floats]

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
DETAIL_RANGE = 9.0  # the threshold of the cut at `detail=1`
DOUBT_WIDTH, DOUBT_SHIFT = 2.0, 0.5  # the judge is too sure of textures that it has not seen


@dataclass(frozen=True, eq=False)
class RegionLevel:
    """Regions on a grid. Neighbours are joined first.

    Attributes:
        distant: Whether regions that do not touch have had their turn, and so keep it.
        retrain: Whether discriminants label every cell again after a round.
    """

    grid: Grid
    judge: Judge
    labels: Integers
    distant: bool = False
    retrain: bool = True

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def _judged(self) -> tuple[Integers, Floats, bool]:
        for distant in (True,) if self.distant else (False, True):
            pairs, evidence = pair_evidence(self.grid, self.labels, distant)
            odds = self.judge(self.grid, self.labels, pairs, evidence) if evidence else np.empty(0)
            if (odds > 0).any():
                break
        return pairs, odds, distant

    @cached_property
    def verdicts(self) -> Verdicts:
        pairs, odds, _ = self._judged
        best = float(odds.max(initial=-np.inf))
        most = self.count if best > 0 else (self.count + 2) // 4
        return Verdicts.ranked(pairs, odds, min(PACE * best, best / PACE, LIKELY), most, CERTAIN)

    def joined(self, owners: Integers) -> Self:
        labels = relabelled(self.labels, owners)
        labels = _self_train(self.grid, labels, 1) if self.retrain else labels
        return replace(self, labels=labels, distant=self._judged[2])


def find_textures(sheet: Sheet, limits: tuple[int, int]) -> Finding:
    grid = sheet.grid([FINE])
    found = merge_regions(grid, sheet.boxes, shipped_judge, limits)
    owners, trust = found.owners, np.ones(found.owners.max() + 1)
    if len(trust) > limits[0]:
        # The smaller class of a pair that was nearly merged is the one that would then be wrong.
        verdicts = found.level.verdicts
        odds = verdicts.odds - DETAIL_RANGE * sheet.controls.detail
        smaller, larger = owners[verdicts.pairs.T]
        nearly = expit(odds / DOUBT_WIDTH + DOUBT_SHIFT) * (smaller != larger)
        np.minimum.at(trust, smaller, 1 - nearly)
    labels = found.level.labels
    return Finding.of_prototypes(grid, [FINE], labels, owners, trust[owners], found.curve)


def shipped_judge(grid: Grid, labels: Integers, pairs: Integers, evidence: Evidence) -> Floats:
    layers, columns = network.shipped_judge()
    if column_names(evidence) != columns:
        raise ValueError("the judge was trained on other evidence; train it again")
    return network.log_odds(layers, as_table(evidence.values())) + BIAS


def merge_regions(
    grid: Grid, boxes: list[Box], judge: Judge, limits: tuple[int, int]
) -> Cut[RegionLevel]:
    """Label a grid whose windows lie in `boxes`: each piece by itself, and then all together."""
    threshold = DETAIL_RANGE * grid.controls.detail
    pieces = [piece for box in boxes for piece in _pieces(box) if grid.weight[piece].any()]
    if len(pieces) == 1:
        first = RegionLevel(grid, judge, _oversegment(grid, limits[0]))
        return cut(climb(first), limits, threshold)

    def merged(first: RegionLevel, fewest: int) -> Integers:
        found = cut(climb(first), (fewest, first.count + fewest), max(threshold, 0))
        return relabelled(found.level.labels, found.owners)

    labels: Integers = np.full(grid.weight.shape, -1, np.int32)
    fewest = -(-limits[0] // len(pieces))
    for piece in pieces:
        part = grid.cut(piece)
        own = merged(RegionLevel(part, judge, _oversegment(part, fewest)), fewest)
        labels[piece] = np.where(own < 0, -1, own + labels.max() + 1)

    caution = log(max(len(pieces) / FEW_WINDOWS, 1))

    def cautious(grid: Grid, labels: Integers, pairs: Integers, evidence: Evidence) -> Floats:
        whole = np.bincount(labels[labels >= 0])[pairs[:, 0]] > FRAGMENT_CELLS
        return judge(grid, labels, pairs, evidence) - np.where(whole, caution, 0.0)

    # Self-training waits until each texture has gathered: sooner, it lets like ones flow together.
    gathered = merged(RegionLevel(grid, judge, labels, retrain=False), limits[0])
    first = RegionLevel(grid, cautious, _self_train(grid, gathered, limits[0]))
    return cut(climb(first), limits, threshold)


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
    within = with_ridge(nearby_scatter(changes, np.ones(len(changes), np.float32)))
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
