"""Find the regions of a photograph: join neighbours across the weakest borders first.

The cost of a join is a product of powers: of the mean contrast along the border, of the difference
between the two regions, of their size, and of how little of their outline the border is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.methods.auto.finding import Finding
from texseg.methods.auto.grid import (
    border_links,
    border_sums,
    label_moments,
    label_sizes,
    relabelled,
    renumber,
)
from texseg.methods.auto.refine import code_counts, contested
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.subband_features import FINE, SCALES
from texseg.methods.auto.tree import Verdicts, climb, cut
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
FRINGE_OVERLAP = 0.6  # of a fringe's histogram of colour and contrast with its neighbour's
_APART = 10  # the log contrast of pieces that do not touch, which only a count can join


@dataclass(frozen=True, eq=False)
class PhotoLevel:
    """Regions, each made of pieces. A round is one join.

    Attributes:
        owners: The region of each piece.
        sizes, means: Each region's area, as parts in 10,000, and its weighted features.
        lengths, contrasts: For each two regions, their border's length and summed contrast.
    """

    owners: Integers
    sizes: Floats
    means: Floats
    lengths: Floats
    contrasts: Floats

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def verdicts(self) -> Verdicts:
        touching = np.triu(self.lengths > 0, 1)
        a, b = np.nonzero(touching) if touching.any() else np.triu_indices(self.count, 1)
        length, outlines = np.maximum(self.lengths[a, b], 1), self.lengths.sum(axis=1)
        cost = np.log(self.contrasts[a, b] / length + 1e-3) if touching.any() else _APART
        gaps = self.means[a] - self.means[b]
        cost += POWERS["difference"] * np.log(np.einsum("nd,nd->n", gaps, gaps) + 1e-4)
        cost -= POWERS["size"] * np.log(1 / self.sizes[a] + 1 / self.sizes[b])
        shorter = np.maximum(np.minimum(outlines[a], outlines[b]), 1)
        cost += POWERS["share"] * np.log(length / shorter)
        odds = THRESHOLD - cost
        return Verdicts.ranked(np.stack([a, b], axis=1), odds, odds.max(initial=-np.inf), 1, np.inf)

    def joined(self, owners: Integers) -> "PhotoLevel":
        firsts = np.unique(owners, return_index=True)[1]
        others = np.flatnonzero(firsts[owners] != np.arange(self.count))

        def summed(rows: Floats) -> Floats:
            sums = rows[firsts]
            for row in others:
                sums[owners[row]] += rows[row]
            return sums

        sizes = summed(self.sizes)
        means = summed(self.means * self.sizes[:, None]) / sizes[:, None]
        lengths, contrasts = (summed(summed(each).T) for each in (self.lengths, self.contrasts))
        np.fill_diagonal(lengths, 0)
        return PhotoLevel(owners[self.owners], sizes, means, lengths, contrasts)


def find_in_photo(sheet: Sheet, limits: tuple[int, int]) -> Finding:
    grid, gains = sheet.grid([FINE]), sheet.front_end.gains
    count = max(round(PIECES / max(sheet.controls.stretch, 1) ** 2), limits[0])
    used = gains(PIECE_GAINS) > 0
    pieces = ward_regions(grid.features[..., used] * gains(PIECE_GAINS)[used], grid.weight, count)
    sizes, means, _ = label_moments(grid.features, pieces, grid.weight)
    sizes *= 1e4 / sizes.sum()  # a photograph's regions do not depend on its resolution
    means = (means * gains(REGION_GAINS))[:, gains(REGION_GAINS) > 0]
    levels = list(climb(PhotoLevel(np.arange(len(sizes)), sizes, means, *_borders(sheet, pieces))))
    costs = np.maximum.accumulate([THRESHOLD - each.verdicts.odds[0] for each in levels[:-1]])
    own = OWN_SHARE * float(costs[-30:].mean()) if len(costs) else 0
    found = cut(levels, limits, DETAIL_RANGE * sheet.controls.detail - own)
    curve = [(count, odds + own) for count, odds in found.curve[-40:]]
    owners, sigmas = found.owners[found.level.owners], [FINE, CONTEXT]
    owners = _without_fringes(sheet, relabelled(pieces, owners), limits[0])[owners]
    trust = np.ones(len(owners))
    return Finding.of_prototypes(sheet.grid(sigmas), sigmas, pieces, owners, trust, curve)


def _without_fringes(sheet: Sheet, labels: Integers, fewest: int) -> Integers:
    """The new number of each region, once fringes have joined the neighbours that they look like.

    Beside a strong edge the filters respond where the pixels show nothing, and make narrow regions.
    """
    count = int(labels.max()) + 1
    counts = code_counts([(sheet.encodings[0], labels)], sheet.front_end.cell, count)[:, 0]
    sizes = counts.sum(axis=1)
    shares = counts / sizes[:, None]
    touching = border_sums(labels, *border_links(labels)) > 0
    narrow = label_sizes(labels, sheet.weight * ~contested(labels), count) == 0
    owners = np.arange(count)
    for region in np.flatnonzero(narrow):
        overlaps = np.minimum(shares, shares[region]).sum(axis=1) * (touching[region] & ~narrow)
        if overlaps.max() > FRINGE_OVERLAP and count > fewest:
            owners[region], count = overlaps.argmax(), count - 1
    return renumber(owners)


def _borders(sheet: Sheet, pieces: Integers) -> tuple[Floats, Floats]:
    """The length of the border between each two pieces, and the sum of the contrast along it."""
    first, second = border_links(pieces)
    squares = np.zeros(len(first))
    for sigma, by_group in BORDER_GAINS.items():
        rows = sheet.front_end.features(sheet.encodings[0], (sigma,)).reshape(pieces.size, -1)
        squares += (rows[first] - rows[second]) ** 2 @ sheet.front_end.gains(by_group) ** 2
    return border_sums(pieces, first, second), border_sums(pieces, first, second, np.sqrt(squares))
