"""From labels of cells to labels of pixels, by each class's likelihood of each pixel's codewords.

The work is done on sites of a few pixels, in blocks, and only in blocks that hold a border.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from scipy.ndimage import find_objects, maximum_filter

from texseg.arrays import Floats, Integers, Labels, Mask
from texseg.compiled import kernel
from texseg.methods.auto.front_end import Encoding
from texseg.methods.auto.grid import Box, border_links, grown
from texseg.methods.auto.pixels import choose
from texseg.methods.auto.smoothing import local_mean, mean_field
from texseg.methods.auto.subband_features import SubbandFrontEnd
from texseg.models.grid import enlarge

BLOCK, MARGIN = 64, 8  # sites
PRIOR_CELLS = 2  # how far a border may move
PRIOR_SIGMA, PRIOR_WEIGHT = 0.9, 0.4  # cells; against one pixel's log-likelihood
POTTS, POTTS_SIGMA, SWEEPS = 8, 1.8, 7  # these and the prior: the best on generated mosaics
EDGE_SIGMA = 2.5  # sites: the neighbourhood that an edge must stand out from
LIKELIHOOD_FLOOR = 0.2  # as a share of the mean over classes; bounds one pixel's say


def site_size(cell: int) -> int:
    """The side of a site, in pixels."""
    return max(cell // 4, 2)


def code_counts(labelled: Iterable[tuple[Encoding, Integers]], cell: int, classes: int) -> Floats:
    """`(class, book, 256)`: how often each code occurs in the cells with each label."""
    total = np.zeros(1)
    for encoding, labels in labelled:
        counts = np.zeros((classes, len(encoding.codes), 256))
        _count_by_label(encoding.codes, np.ascontiguousarray(labels), cell, counts)
        total = total + counts
    return total


def codeword_tables(
    front_end: SubbandFrontEnd, labelled: Iterable[tuple[Encoding, Integers]], classes: int
) -> Floats:
    """`(class, 3, 256)` log-likelihoods of each code, from windows and their cells' labels."""
    counts = code_counts(labelled, front_end.cell, classes)
    same_bin = front_end.pattern_bins == front_end.pattern_bins[:, None]
    counts[:, 1:] = counts[:, 1:] @ same_bin
    counts += 0.5
    counts /= counts.sum(axis=2, keepdims=True)
    return np.asarray(np.log(counts / counts.mean(axis=0) + LIKELIHOOD_FLOOR), np.float32)


def refine(encoding: Encoding, cells: Integers, tables: Floats, cell: int) -> tuple[Labels, Floats]:
    """Each pixel's class, from 0, and the share of its neighbourhood's belief that this has."""
    labels = enlarge(np.maximum(cells, 0).astype(np.uint8), cell)
    certainty = np.ones(labels.shape, np.float32)
    site = site_size(cell)
    ratio = cell // site
    for core in _border_blocks(cells, BLOCK // ratio):
        block = grown(core, MARGIN // ratio, cells.shape)
        around = grown(block, PRIOR_CELLS, cells.shape)
        present = np.flatnonzero(np.bincount(cells[around].ravel() + 1)[1:])
        members = (cells[around] == present[:, None, None]).astype(np.float32)
        prior = _resample(members, around, block, 1, ratio, PRIOR_SIGMA, PRIOR_CELLS)
        belief = _site_beliefs(
            encoding, block, np.log(prior + np.float32(1e-12)), tables[present], cell
        )
        belief = _resample(belief, block, core, ratio, cell, 0.8, 2)
        rows, columns = (slice(span.start * cell, span.stop * cell) for span in core)
        choose(belief, present, rows.start, columns.start, labels, certainty)
    return labels, certainty


def contested(cells: Integers) -> Mask:
    """The cells that a border could move to."""
    rim = np.zeros(cells.shape, bool)
    rim.ravel()[np.concatenate(border_links(cells))] = True
    return np.asarray(maximum_filter(rim, 2 * PRIOR_CELLS + 1))


def _border_blocks(cells: Integers, side: int) -> Iterator[Box]:
    """For each square of `side` cells, the box around the contested ones."""
    rows, columns = np.ogrid[: cells.shape[0], : cells.shape[1]]
    squares = 1 + rows // side * (cells.shape[1] // side + 1) + columns // side
    return filter(None, find_objects(squares * contested(cells)))


def _site_beliefs(
    encoding: Encoding, block: Box, prior: Floats, tables: Floats, cell: int
) -> Floats:
    site = site_size(cell)
    evidence, edges = np.zeros_like(prior), np.zeros_like(prior[0])
    top, left = (span.start * cell for span in block)
    _weigh_pixels(encoding.codes, encoding.planes[0], top, left, site, tables, evidence, edges)
    weight = enlarge(encoding.weight[block], cell // site)
    evidence *= weight
    # A site on an edge says less about its neighbours, so borders settle on edges.
    votes = 2 * weight / (1 + edges / (local_mean(edges, weight, EDGE_SIGMA) + np.float32(0.5)))
    unary = evidence + np.float32(PRIOR_WEIGHT) * prior
    return mean_field(unary, votes, POTTS, POTTS_SIGMA, SWEEPS, start=evidence + prior)


def _resample(
    planes: Floats, source: Box, target: Box, before: int, after: int, sigma: float, reach: int
) -> Floats:
    """Interpolate planes with `before` samples a cell over `source` to `after` over `target`."""
    down, across = (
        _interpolation(
            s.stop - s.start, t.start - s.start, t.stop - s.start, before, after, sigma, reach
        )
        for s, t in zip(source, target, strict=True)
    )
    return np.asarray(down @ planes @ across.T)


@lru_cache(maxsize=1024)
def _interpolation(
    size: int, start: int, stop: int, before: int, after: int, sigma: float, reach: int
) -> Floats:
    places = (np.arange(start * after, stop * after) + 0.5) * before / after - 0.5
    distance = np.abs(places[:, None] - np.arange(size * before))
    weights = np.exp(-0.5 * (distance / sigma) ** 2) * (distance < reach + 0.5)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@kernel
def _count_by_label(codes: Labels, labels: Integers, cell: int, counts: Floats) -> None:
    for book in range(len(codes)):
        for y in range(codes.shape[1]):
            for x in range(labels.shape[1]):
                label = labels[y // cell, x]
                if label >= 0:
                    for u in range(x * cell, (x + 1) * cell):
                        counts[label, book, codes[book, y, u]] += 1


@kernel
def _weigh_pixels(
    codes: Labels,
    lightness: Floats,
    top: int,
    left: int,
    site: int,
    tables: Floats,
    evidence: Floats,
    edges: Floats,
) -> None:
    """Add up each site's mean log-likelihood under each class, and its mean gradient."""
    height, width = lightness.shape
    sites, share = edges.shape[1], np.float32(1 / (site * site))
    line = np.empty(sites * site, np.float32)
    for v in range(len(edges) * site):
        y = top + v
        first, second, third = codes[0, y, left:], codes[1, y, left:], codes[2, y, left:]
        for k in range(len(tables) + 1):
            if k < len(tables):
                t0, t1, t2, sums = tables[k, 0], tables[k, 1], tables[k, 2], evidence[k, v // site]
                for u in range(len(line)):
                    line[u] = t0[first[u]] + t1[second[u]] + t2[third[u]]
            else:
                above, below = (
                    lightness[max(y - 1, 0), left:],
                    lightness[min(y + 1, height - 1), left:],
                )
                row, sums = lightness[y], edges[v // site]
                for u in range(len(line)):
                    across = row[min(left + u + 1, width - 1)] - row[max(left + u - 1, 0)]
                    line[u] = np.sqrt(
                        across * across + (below[u] - above[u]) * (below[u] - above[u])
                    ) * np.float32(0.5)
            for i in range(site):
                for x in range(sites):
                    sums[x] += share * line[np.uint64(x * site + i)]
