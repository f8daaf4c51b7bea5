"""The table of overlaps between true and found classes. Tables of tiles add up."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from texseg.arrays import Array, Integers, Mask
from texseg.errors import TexsegError

_MAX_DENSE = 2**20  # the most pairs of values that are counted without sorting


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
        both = scored & labelled
        missed = np.unique(true[scored & ~labelled].astype(np.int64), return_counts=True)
        return cls(count_pairs(true[both], found[both]), np.column_stack(missed), true.size)

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(
            _sum_rows(np.concatenate([self.cells, other.cells])),
            _sum_rows(np.concatenate([self.missed, other.missed])),
            self.pixels + other.pixels,
        )

    @property
    def scored(self) -> int:
        """The number of pixels that have a true class."""
        return int(self.cells[:, 2].sum() + self.missed[:, 1].sum())


def class_numbers(values: Array, blank: int | None, name: str) -> tuple[Array, Mask]:
    """`values` as integers, and where they name a class: not `blank`, NaN or masked."""
    present = ~np.ma.getmaskarray(values)
    values = np.ma.getdata(values)
    if values.dtype.kind == "f":
        present &= np.isfinite(values)
        values = np.where(present, values, 0)
    if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and (values % 1).any()):
        raise TexsegError(f"the {name} must hold whole class numbers, not {values.dtype} values")
    if blank is not None:
        present &= values != blank
    return values if values.dtype.kind in "iu" else values.astype(np.int64), present


def colour_codes(colours: Array) -> Array:
    """One class number for each colour of `(3, y, x)`: 0xRRGGBB for 8-bit values.

    A grey has the number of its level, so a grey map saved in colour keeps its numbers.
    """
    red, green, blue = colours.astype(np.int64)
    base = 256 if colours.dtype == np.uint8 else 65536
    codes = (red * base + green) * base + blue
    codes[codes < base] += base**3  # pure blues make way for the greys
    return np.asarray(np.where((red == green) & (green == blue), red, codes))


def count_pairs(first: Array, second: Array) -> Integers:
    """Rows of a value of `first`, a value of `second` and how often they occur together."""
    if not first.size:
        return np.empty((0, 3), np.int64)
    (first_values, rows), (second_values, columns) = _compact(first), _compact(second)
    pairs = rows * len(second_values) + columns
    if len(first_values) * len(second_values) <= _MAX_DENSE:
        counts = np.bincount(pairs)
        pairs = np.flatnonzero(counts)
        counts = counts[pairs]
    else:
        pairs, counts = np.unique(pairs, return_counts=True)
    rows, columns = np.divmod(pairs, len(second_values))
    return np.column_stack([first_values[rows], second_values[columns], counts])


def _compact(values: Array) -> tuple[Integers, Integers]:
    """A short list that has every value, and each one's place in it."""
    values = values.astype(np.int64)
    low, high = int(values.min()), int(values.max())
    if high - low < _MAX_DENSE:
        return np.arange(high - low + 1) + low, values - low
    return np.unique(values, return_inverse=True)


def _sum_rows(rows: Integers) -> Integers:
    keys, places = np.unique(rows[:, :-1], axis=0, return_inverse=True)
    sums = np.zeros(len(keys), np.int64)
    np.add.at(sums, places.ravel(), rows[:, -1])
    return np.column_stack([keys, sums])
