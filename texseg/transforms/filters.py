"""The frequency responses of the nonsubsampled contourlet transform, in closed form.

After da Cunha, Zhou and Do (2006). Every filter is real and zero-phase: a one-dimensional
prototype polynomial, evaluated at a mapping t(row frequency, column frequency) in [-1, 1].
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.polynomial.polynomial import polyval

from texseg.arrays import Floats

Polynomial = tuple[float, ...]  # coefficients, constant term first
Matrix = tuple[tuple[int, int], tuple[int, int]]

_S = sqrt(2)
_CDF_P = (0.812893066116, 0.634912947543, -0.740873184689, -0.134912947543, 0.427980118573)
_CDF_Q = (0.615087052457, 0.865087052457, -0.115087052457, -0.365087052457)
_LIFTING_P = (1 / _S, 0.5, (1 - _S) / 2)
_LIFTING_Q = (1 / _S, 2 - _S, (1 - _S) / 2, _S - 1.5)
_LADDER_P = (0.5, 0.5)
_LADDER_Q = (1.0, 0.5, -0.5)
_PKVA_TAPS = (0.6300, -0.1930, 0.0972, -0.0526, 0.0272, -0.0144)  # Phoong and others (1995)
# One eighth of the order-7 diamond maxflat kernel, by (|row|, |column|), in units of 2^-24.
_DMAXFLAT_TAPS = {
    (0, 1): 6305740, (0, 3): 311780, (0, 5): 13804, (0, 7): 100,
    (1, 2): -1535709, (1, 4): -77910, (1, 6): -1715,
    (2, 3): 495145, (2, 5): 15435, (2, 7): 105,
    (3, 4): -136514, (3, 6): -2009, (4, 5): 27930, (4, 7): 126, (5, 6): -3675, (6, 7): 231,
}  # fmt: skip


@dataclass(frozen=True)
class FilterPair:
    """A two-channel bank: H0 = p(t), H1 = q(-t) to analyse; G0 = q(t), G1 = p(-t) to synthesise.

    Attributes:
        reach: The radius of the mapping's own taps.
        exchanged: H1 and G1 change places.
    """

    p: Polynomial
    q: Polynomial
    mapping: Callable[[Floats, Floats], Floats]
    reach: int
    exchanged: bool = False

    @property
    def radius(self) -> int:
        """The radius of the longest filter's taps."""
        return self.reach * (max(len(self.p), len(self.q)) - 1)

    def responses(self, rows: Floats, columns: Floats, synthesis: bool) -> tuple[Floats, Floats]:
        """The low and the high channel at these frequencies."""
        t = self.mapping(rows, columns)
        low = self.q if synthesis else self.p
        high = self.p if synthesis != self.exchanged else self.q
        return np.asarray(polyval(t, low)), np.asarray(polyval(-t, high))


def _square(rows: Floats, columns: Floats) -> Floats:
    return np.asarray(2 * np.cos(rows / 2) ** 2 * np.cos(columns / 2) ** 2 - 1)


def _flat_square(rows: Floats, columns: Floats) -> Floats:
    a, b = np.cos(rows / 2) ** 2, np.cos(columns / 2) ** 2
    return np.asarray(2 * (a**2 * (3 - 2 * a)) * (b**2 * (3 - 2 * b)) - 1)


def _diamond(rows: Floats, columns: Floats) -> Floats:
    return np.asarray((np.cos(rows) + np.cos(columns)) / 2)


def _pkva_diamond(rows: Floats, columns: Floats) -> Floats:
    def half_band(w: Floats) -> Floats:
        return np.asarray(2 * sum(v * np.cos((i + 0.5) * w) for i, v in enumerate(_PKVA_TAPS)))

    return half_band(rows + columns) * half_band(rows - columns)


def _flat_diamond(rows: Floats, columns: Floats) -> Floats:
    down, across = ([np.cos(n * w) for n in range(8)] for w in (rows, columns))
    terms = (
        tap * (4 if r else 2) * (down[r] * across[c] + down[c] * across[r])
        for (r, c), tap in _DMAXFLAT_TAPS.items()
    )
    return np.asarray(sum(terms) / 2**24)


PYRAMIDS = {
    "maxflat": FilterPair(_LIFTING_P, _LIFTING_Q, _flat_square, 3),
    "9-7": FilterPair(_CDF_P, _CDF_Q, _square, 1),
    "pyr": FilterPair(_LIFTING_P, _LIFTING_Q, _square, 1),
    "pyrexc": FilterPair(_LIFTING_P, _LIFTING_Q, _square, 1, exchanged=True),
}
DIRECTIONALS = {
    "dmaxflat": FilterPair(_LIFTING_P, _LIFTING_Q, _flat_diamond, 7),
    "pkva": FilterPair(_LADDER_P, _LADDER_Q, _pkva_diamond, 11),
    "cd": FilterPair(_CDF_P, _CDF_Q, _diamond, 1),
    "vk": FilterPair(
        tuple(c / _S for c in _LADDER_P), tuple(c * _S for c in _LADDER_Q), _diamond, 1
    ),
}
DIRECTIONALS["dmaxflat7"] = DIRECTIONALS["dmaxflat"]  # the original toolbox's name for it


def pyramid_responses(
    pair: FilterPair, scales: int, rows: Floats, columns: Floats, synthesis: bool = False
) -> list[Floats]:
    """The low-pass response, then each band-pass response from coarse to fine."""
    low: Floats = np.ones(np.broadcast_shapes(rows.shape, columns.shape))
    bands = []
    for scale in range(scales):
        h0, h1 = pair.responses(2**scale * rows, 2**scale * columns, synthesis)
        bands.append(low * h1)
        low = low * h0
    return [low, *bands[::-1]]


def directional_responses(
    pair: FilterPair, depth: int, rows: Floats, columns: Floats, synthesis: bool = False
) -> Iterator[Floats]:
    """The responses of the `2**depth` directions, in the order of the tree's leaves."""
    if depth == 0:
        yield np.ones(np.broadcast_shapes(rows.shape, columns.shape))
        return
    for node, parent in enumerate(directional_responses(pair, depth - 1, rows, columns, synthesis)):
        ((a, b), (c, d)), along_rows = upsampling(depth, node)
        u = a * rows + c * columns + np.pi * along_rows
        v = b * rows + d * columns + np.pi * (not along_rows)
        for child in pair.responses(u, v, synthesis):
            yield parent * child


def directional_radius(pair: FilterPair, depth: int) -> int:
    """A bound on the radius of the taps of all `2**depth` directions."""
    stretches = (
        max(np.abs(upsampling(level, node)[0]).sum(axis=1).max() for node in range(2**level // 2))
        for level in range(1, depth + 1)
    )
    return pair.radius * int(sum(stretches))


def upsampling(level: int, node: int) -> tuple[Matrix, bool]:
    """The matrix that moves a node's taps, and whether they are modulated along rows."""
    if level <= 2:
        return (((1, 0), (0, 1)) if level == 1 else ((1, 1), (-1, 1))), False
    half = 2 ** (level - 2)
    odd = node % 2 == 1
    shear = 2 * ((1 if odd else -1) - (node % half // 2 * 2 - half // 2 + 1))
    if node < half:
        return ((2, shear), (0, half)), not odd
    return ((half, 0), (shear, 2)), odd
