"""The neutrosophic image of Heshmati, Gholami and Rashno (2016).

Each channel becomes three subsets: how true (T), how indeterminate (I) and how false (F) it is that
a pixel is bright. Arrays are `(channel, y, x)`, and equation numbers are the paper's.
"""

from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from texseg.arrays import Floats, Integers, Labels, Mask
from texseg.compiled import kernel
from texseg.models.grid import window_means

WINDOW = 5
RADIUS = WINDOW // 2
_CEILING = 0.99  # c in eq 24
_SLACK = 1e-3  # of a bin, so that rounding decides no comparison
_ONE = 2**24  # entropies are summed in whole parts of this, so that sliding adds no rounding


class Subsets(NamedTuple):
    """T and I of each channel, both from 0 to 1."""

    true: Floats
    indeterminate: Floats

    @property
    def false(self) -> Floats:
        """F by eq 4. Eq 14 also subtracts I, which makes F negative at most pixels."""
        return 1 - self.true


def local_means(channels: Floats) -> Floats:
    """Eq 15."""
    return window_means(channels, RADIUS)


def to_unit(channels: Floats, ranges: Floats) -> Floats:
    """Eq 12: map each channel's range `(channel, 2)` onto 0 to 1."""
    low, high = ranges.T.astype(np.float32)[..., None, None]
    unit: Floats = channels - low
    unit *= 1 / (high - low)
    return np.clip(unit, 0, 1, out=unit)


def indeterminacy(unit: Floats, bins: int, least: float = 0) -> Floats:
    """Eqs 13 and 23: the entropy of each window's histogram, as a share of the most it can be.

    A row where no window spans enough bins to reach `least` is left at 0, which saves most of the
    work when only a comparison with η is wanted.
    """
    levels = (unit * np.float32(bins - _SLACK)).astype(np.uint8)
    padded = np.pad(levels, [(0, 0), (RADIUS, RADIUS), (RADIUS, RADIUS)], mode="symmetric")
    most = min(bins, WINDOW**2)  # bins that one window can fill
    terms = entr(np.arange(WINDOW**2 + 1) / WINDOW**2) / np.log(most)
    found = np.zeros(unit.shape, np.float32)
    wanted = np.ones(unit.shape[:2], bool)
    if least > 0:
        wanted = _widest_range(padded) + (1 + _SLACK) >= most**least
    _window_entropy(padded, np.diff(np.rint(terms * _ONE)).astype(np.int64), wanted, found)
    return found


def entropy(indeterminate: Floats) -> float:
    """Eqs 11 and 25, summed over channels and pixels, in bits."""
    terms = np.maximum(indeterminate, np.finfo(np.float32).tiny)
    np.log(terms, out=terms)
    terms *= indeterminate
    return -float(terms.sum()) / log(2)


def threshold(total_entropy: float, pixels: int) -> float:
    """η of eq 24."""
    return float(_CEILING * (1 - total_entropy / np.log2(max(pixels, 2))))


def intensify(subsets: Subsets, eta: float) -> Floats:
    """Eqs 19 and 20: raise the contrast of T wherever I reaches η.

    The curve turns at 0.5. As printed it turns at η, where it jumps, and it leaves 0 to 1.
    """
    chosen = subsets.indeterminate >= eta
    few = Subsets(subsets.true[chosen], subsets.indeterminate[chosen])
    true = subsets.true.copy()
    true[chosen] = np.where(few.true <= 0.5, 2 * few.true**2, 1 - 2 * few.false**2)
    return true


def _widest_range(padded: Labels) -> Labels:
    """The greatest difference within one window, for each `(channel, y)`."""
    ends = []
    for extreme in (np.maximum, np.minimum):
        values = padded
        for _ in range(WINDOW - 1):
            values = extreme(values[:, 1:], values[:, :-1])
            values = extreme(values[..., 1:], values[..., :-1])
        ends.append(values)
    widest: Labels = (ends[0] - ends[1]).max(axis=-1)
    return widest


@kernel
def _window_entropy(padded: Labels, gains: Integers, wanted: Mask, found: Floats) -> None:
    """Slide a histogram along each row. `gains[n]` is what a bin's pixel number n + 1 adds."""
    counts = np.empty(256, np.uint8)
    for channel in range(len(found)):
        for y in range(found.shape[1]):
            if not wanted[channel, y]:
                continue
            for level in range(256):
                counts[level] = 0
            rows, total = padded[channel, y : y + WINDOW], 0
            for x in range(padded.shape[2]):
                for dy in range(WINDOW):
                    level = rows[dy, x]
                    total += gains[counts[level]]
                    counts[level] += 1
                if x >= WINDOW - 1:
                    first = np.uintp(x - WINDOW + 1)
                    found[channel, y, first] = total / _ONE
                    for dy in range(WINDOW):
                        level = rows[dy, first]
                        counts[level] -= 1
                        total -= gains[counts[level]]
