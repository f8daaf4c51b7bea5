"""The tree of classes that every way of finding builds, and the one way to cut it.

A way gives its finest classes, and says how likely each two are to be one. Rounds of joins lead
from there towards a single class. The count and the detail that were asked for only say where to
cut it, so maps with nearly the same count are nearly the same.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from texseg.arrays import Floats, Integers

Curve = list[tuple[int, float]]  # a class count, and the odds of the likeliest join at that count
CRITERION = "log-odds that the two likest classes are one"


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What a way thinks of pairs of its classes.

    Attributes:
        pairs: `(n, 2)` class numbers, the smaller class first. The likeliest pair leads.
        odds: `(n,)`, the log-odds that a pair is one class, on a scale where 0 is the default cut.
        round: `(m,)`, the rows to join before the pairs are judged again. Empty at the root.
    """

    pairs: Integers
    odds: Floats
    round: Integers

    @classmethod
    def ranked(cls, pairs: Integers, odds: Floats, least: float, most: int, chain: float) -> Self:
        """A round of up to `most` joins with odds of `least` or more.

        No class is in two of them, unless the second has odds above `chain`.
        """
        order = np.argsort(-odds)
        pairs, odds = pairs[order], odds[order]
        rows: list[int] = []
        used: set[int] = set()
        for row, pair in enumerate(pairs[odds >= least].tolist()):
            if len(rows) < most and (odds[row] > chain or used.isdisjoint(pair)):
                rows.append(row)
                used.update(pair)
        return cls(pairs, odds, np.array(rows, int))


class Level(Protocol):
    """The classes at one height of a tree."""

    @property
    def count(self) -> int: ...

    @property
    def verdicts(self) -> Verdicts: ...

    def joined(self, owners: Integers) -> Self:
        """The next level, in which class `k` is part of `owners[k]`. It may lose further ones."""


L = TypeVar("L", bound=Level)


@dataclass(frozen=True, eq=False)
class Cut(Generic[L]):
    """The chosen classes. Class `k` of `level` belongs to class `owners[k]`, counted from 0."""

    level: L
    owners: Integers
    curve: Curve


def climb(level: L) -> Iterator[L]:
    """Each level in turn, from this one to the root. A level is computed when it is asked for."""
    yield level
    while level.count > 1 and len(level.verdicts.round):
        owners: Integers = np.arange(level.count)
        for a, b in level.verdicts.pairs[level.verdicts.round].tolist():
            owners[owners == owners[a]] = owners[b]
        level = level.joined(np.unique(owners, return_inverse=True)[1])
        yield level


def cut(levels: Iterable[L], limits: tuple[int, int], threshold: float) -> Cut[L]:
    """Stop where no join has odds above `threshold`, or at the nearest count within `limits`."""
    fewest, most = limits
    curve: Curve = []
    above = iter(levels)
    level = next(above)
    while level.count > fewest and len(odds := level.verdicts.odds):
        curve.append((level.count, float(odds[0])))
        unlikely = np.count_nonzero(odds[level.verdicts.round] <= threshold)
        if unlikely and level.count - len(level.verdicts.round) + unlikely <= most:
            break
        parent = next(above, None)
        if parent is None or parent.count < fewest:
            break
        level = parent

    # The cut may lie between two levels. Then the likeliest joins of the lower one are made.
    owners, count = np.arange(level.count), level.count
    if count > fewest:
        for (a, b), chance in zip(level.verdicts.pairs, level.verdicts.odds, strict=True):
            if count == fewest or (chance <= threshold and count <= most):
                break
            count -= int(owners[a] != owners[b])
            owners[owners == owners[a]] = owners[b]
    return Cut(level, np.unique(owners, return_inverse=True)[1], curve)
