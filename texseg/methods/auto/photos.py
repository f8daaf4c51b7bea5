"""Find the regions of a photograph: join neighbours across the weakest borders first.

The cost of a join is a product of powers: of the mean contrast along the border, of the difference
between the two regions, of their size, and of how little of their outline the border is.
"""

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.methods.auto.features import FINE, SCALES
from texseg.methods.auto.finding import Curve, Finding
from texseg.methods.auto.grid import Grid, border_links, border_sums, label_moments
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.ward import ward_regions

PIECES = 160  # superpixels, which are also the model's prototypes
# The gains and powers were searched for on the validation photographs of BSDS500.
PIECE_GAINS = {"lightness": 1.0, "chroma": 4.0, "scale 0": 0.15, "scale 1": 0.15}
REGION_GAINS = {
    **dict.fromkeys(SCALES[:3], 0.35),
    "lightness": 0.47,
    "chroma": 2.8,
    "palette": 0.55,
    "pattern 1": 0.15,
    "contrast": 0.22,
}
# For each smoothing of the features, in cells.
BORDER_GAINS = {
    0.3: {"lightness": 3.0, "chroma": 10.0, "palette": 0.5},
    1.0: {
        **dict.fromkeys(SCALES[:2], 3.5),
        "lightness": 6.5,
        "chroma": 11.0,
        "palette": 2.7,
        "pattern 1": 2.2,
        "contrast": 1.9,
    },
    2.5: {
        **dict.fromkeys(SCALES[:2], 6.0),
        "lightness": 10.0,
        "chroma": 40.0,
        "palette": 5.5,
        "pattern 1": 7.0,
        "contrast": 9.0,
    },
}
POWERS = {"difference": 0.28, "size": 0.24, "share": -0.24}
OWN_SHARE = 0.28  # of the threshold that follows the image's own strongest borders
THRESHOLD, DETAIL_RANGE = 2.3, 0.6
CONTEXT = 5.0  # cells: the wider surroundings, which tell like patches of different regions apart
CRITERION = "log cost of the next join"


def find_in_photo(sheet: Sheet, limits: tuple[int, int]) -> Finding:
    grid, gains = sheet.grid(), sheet.encoder.gains
    count = max(round(PIECES / max(sheet.controls.stretch, 1) ** 2), limits[0])
    used = gains(PIECE_GAINS) > 0
    pieces = ward_regions(grid.features[..., used] * gains(PIECE_GAINS)[used], grid.weight, count)
    joins, costs = _join_order(grid, pieces, *_borders(sheet, pieces))
    count = len(joins) + 1
    costs = np.maximum.accumulate(costs)
    costs -= OWN_SHARE * costs[-30:].mean() if len(costs) else 0
    wanted = 1 + np.count_nonzero(costs > THRESHOLD - DETAIL_RANGE * sheet.controls.detail)
    owners = np.arange(count)
    for a, b in joins[: max(count - int(np.clip(wanted, *limits)), 0)][::-1]:
        owners[b] = owners[a]
    curve: Curve = [(n + 2, cost) for n, cost in enumerate(costs[::-1][:40].tolist())]
    sigmas = [FINE, CONTEXT]
    return Finding.of_prototypes(sheet.grid(sigmas), sigmas, pieces, owners, curve, CRITERION)


def _borders(sheet: Sheet, pieces: Integers) -> tuple[Floats, Floats]:
    """The length of the border between each two pieces, and the sum of the contrast along it."""
    first, second = border_links(pieces)
    squares = np.zeros(len(first))
    for sigma, by_kind in BORDER_GAINS.items():
        rows = sheet.encoder.features(sheet.encodings[0], (sigma,)).reshape(pieces.size, -1)
        squares += (rows[first] - rows[second]) ** 2 @ sheet.encoder.gains(by_kind) ** 2
    return border_sums(pieces, first, second), border_sums(pieces, first, second, np.sqrt(squares))


def _join_order(
    grid: Grid, pieces: Integers, lengths: Floats, contrasts: Floats
) -> tuple[list[tuple[int, int]], Floats]:
    """Each join, as the piece kept and the piece lost, and its log cost."""
    sizes, means, _ = label_moments(grid.features, pieces, grid.weight)
    means *= grid.encoder.gains(REGION_GAINS)
    sizes *= 1e4 / sizes.sum()  # a photograph's regions do not depend on its resolution
    outlines, live = lengths.sum(axis=1), np.ones(len(sizes), bool)

    def costs_from(a: int) -> Floats:
        length = np.maximum(lengths[a], 1)
        # Pieces that do not touch come last, and only where a count must be reached.
        cost = np.where(lengths[a] > 0, np.log(contrasts[a] / length + 1e-3), 10)
        cost += POWERS["difference"] * np.log(((means - means[a]) ** 2).sum(axis=1) + 1e-4)
        cost -= POWERS["size"] * np.log(1 / sizes + 1 / sizes[a])
        cost += POWERS["share"] * np.log(length / np.maximum(np.minimum(outlines, outlines[a]), 1))
        cost[~live] = cost[a] = np.inf
        return cost

    table = np.array([costs_from(a) for a in range(len(sizes))])
    joins, costs = [], []
    for _ in range(len(sizes) - 1):
        a, b = divmod(int(table.argmin()), len(sizes))
        joins.append((a, b))
        costs.append(table[a, b])
        means[a] = (sizes[a] * means[a] + sizes[b] * means[b]) / (sizes[a] + sizes[b])
        sizes[a] += sizes[b]
        outlines[a] += outlines[b] - 2 * lengths[a, b]
        for sums in (lengths, contrasts):
            sums[a] = sums[:, a] = sums[a] + sums[b]
        live[b] = False
        table[b] = table[:, b] = np.inf
        table[a] = table[:, a] = costs_from(a)
    return joins, np.array(costs)
