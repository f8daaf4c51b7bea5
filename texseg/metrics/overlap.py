"""The table of overlaps between true and found classes. Tables of tiles add up."""

from dataclasses import dataclass, field
from math import prod
from typing import Self

import numpy as np

from texseg.arrays import Array, Integers, Mask
from texseg.errors import TexsegError
from texseg.metrics.runs import find_runs

_MAX_DENSE = 2**20  # the most combinations of values that are counted without sorting


@dataclass(frozen=True, eq=False)
class Overlap:
    """How many pixels have each pair of a true and a found class. `Overlap()` is empty.

    Attributes:
        cells: `(n, 3)`, a true class, a found class and the number of pixels that have both.
        missed: `(n, 2)`, a true class and the number of its pixels that were left unlabelled.
        pixels: The number of all pixels, ignored ones included.
    """

    cells: Integers = field(default_factory=lambda: np.empty((0, 3), np.int64))
    missed: Integers = field(default_factory=lambda: np.empty((0, 2), np.int64))
    pixels: int = 0

    @classmethod
    def of(
        cls,
        labels: Array,
        truth: Array,
        *,
        ignore: int | None = None,
        unlabelled: int | None = None,
    ) -> Self:
        """Count two maps of one shape. The keywords are those of `evaluate`."""
        if np.shape(labels) != np.shape(truth):
            raise TexsegError(
                f"the labels have the shape {np.shape(labels)} but the truth has "
                f"{np.shape(truth)}; score a map against the truth of the same image"
            )
        found, labelled = class_numbers(labels, unlabelled, "labels")
        true, scored = class_numbers(truth, ignore, "truth")
        starts, lengths = find_runs(found, labelled, true, scored)
        found, labelled, true, scored = (a.take(starts) for a in (found, labelled, true, scored))
        both, missed = scored & labelled, scored & ~labelled
        return cls(
            tally(lengths[both], true[both], found[both]),
            tally(lengths[missed], true[missed]),
            int(lengths.sum()),
        )

    def __add__(self, other: "Overlap") -> "Overlap":
        *cells, shared = np.concatenate([self.cells, other.cells]).T
        classes, missed = np.concatenate([self.missed, other.missed]).T
        return Overlap(tally(shared, *cells), tally(missed, classes), self.pixels + other.pixels)

    def without(self, value: int) -> "Overlap":
        """As if this value of the truth had been ignored."""
        cells, missed = (rows[rows[:, 0] != value] for rows in (self.cells, self.missed))
        return Overlap(cells, missed, self.pixels)

    @property
    def true_values(self) -> list[int]:
        return sorted({*self.cells[:, 0].tolist(), *self.missed[:, 0].tolist()})

    @property
    def scored(self) -> int:
        """The number of pixels that have a true class."""
        return int(self.cells[:, 2].sum() + self.missed[:, 1].sum())


def class_numbers(values: Array, blank: int | None, name: str) -> tuple[Array, Mask]:
    """`values` as integers, and where they name a class: not `blank`, NaN or masked."""
    present = ~np.ma.getmaskarray(values)
    values = np.ma.getdata(values)
    whole = values.dtype.kind in "biu"
    if values.dtype.kind == "f":
        present &= np.isfinite(values)
        values = np.where(present, values, 0)
        whole = np.array_equal(values, np.floor(values))
    if not whole:
        raise TexsegError(f"the {name} must hold whole class numbers, not {values.dtype} values")
    if blank is not None:
        present &= values != blank
    return values if values.dtype.kind in "iu" else values.astype(np.int64), present


def colour_codes(colours: Array) -> Array:
    """One class number for each colour of `(3, y, x)`: 0xRRGGBB for 8-bit values.

    A grey has the number of its level, so a grey map saved in colour keeps its numbers.
    """
    base, wide = (2**8, np.int32) if colours.dtype == np.uint8 else (2**16, np.int64)
    red, green, blue = colours.astype(wide)
    codes = (red * base + green) * base + blue
    codes[codes < base] += base**3  # pure blues make way for the greys
    return np.asarray(np.where((red == green) & (green == blue), red, codes))


def colour_of(code: int) -> str:
    """The inverse of `colour_codes` for 8-bit values, as `#rrggbb`."""
    return f"#{code & 0xFFFFFF if code > 0xFF else code * 0x010101:06x}"


def tally(counts: Array, *keys: Array) -> Integers:
    """A row for each combination of `keys` that occurs: their values, then the sum of `counts`."""
    if not len(counts):
        return np.empty((0, len(keys) + 1), np.int64)
    values, places = zip(*map(_compact, keys), strict=True)
    shape = tuple(map(len, values))
    cells = np.ravel_multi_index(places, shape)
    if prod(shape) <= _MAX_DENSE:
        sums = np.bincount(cells, counts)
        cells = np.flatnonzero(sums)
        sums = sums[cells]
    else:
        cells, inverse = np.unique(cells, return_inverse=True)
        sums = np.bincount(inverse, counts)
    found = [own[at] for own, at in zip(values, np.unravel_index(cells, shape), strict=True)]
    return np.column_stack([*found, sums.astype(np.int64)])


def _compact(values: Array) -> tuple[Integers, Integers]:
    """A short list that has every value, and each one's place in it."""
    values = values.astype(np.int64)
    low, high = int(values.min()), int(values.max())
    if high - low < _MAX_DENSE:
        return np.arange(high - low + 1) + low, values - low
    return np.unique(values, return_inverse=True)
