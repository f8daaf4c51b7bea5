"""Which true class is taken for which found one, and the scores of each class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from texseg.arrays import Floats, Integers

MatchedBy = Literal["name", "number", "colour", "overlap"]
NO_LABEL, OTHER = "no label", "other"  # columns


@dataclass(frozen=True, eq=False)
class Confusion:
    """A confusion matrix. Precision, recall and IoU run from 0 to 1, for each true class.

    Attributes:
        true, found: The names of the rows and of the columns.
        counts: `(true, found)` pixels.
        pairs: For each row, the column that is right for it; -1 if there is none.
        matched_by: How the pairs were made. By `overlap`, they are those that get most right.
    """

    true: tuple[str, ...]
    found: tuple[str, ...]
    counts: Integers
    pairs: tuple[int, ...]
    matched_by: MatchedBy

    @classmethod
    def by_overlap(cls, true: Sequence[str], found: Sequence[str], counts: Integers) -> Self:
        from scipy.optimize import linear_sum_assignment

        usable = counts * np.not_equal(found, NO_LABEL)
        best = dict(np.transpose(linear_sum_assignment(usable, maximize=True)).tolist())
        pairs = (int(best[k]) if k in best and usable[k, best[k]] else -1 for k in range(len(true)))
        return cls(tuple(true), tuple(found), counts, tuple(pairs), "overlap")

    @property
    def accuracy(self) -> float:
        return float(self._right.sum() / self.counts.sum())

    @property
    def kappa(self) -> float:
        """Cohen's. It is 1 where both have just one class, which chance too would get right."""
        chance = float(self._areas @ self._claimed) / float(self.counts.sum()) ** 2
        return (self.accuracy - chance) / (1 - chance) if chance < 1 else 1.0

    @property
    def recall(self) -> Floats:
        return _ratio(self._right, self._areas)

    @property
    def precision(self) -> Floats:
        return _ratio(self._right, self._claimed)

    @property
    def iou(self) -> Floats:
        return _ratio(self._right, self._areas + self._claimed - self._right)

    def by_class(self) -> dict[str, dict[str, Any]]:
        """For each true class: its pixels, the class that it is `found` as, and its scores."""
        scores = zip(
            self.true, self.pairs, self._areas, self.iou, self.precision, self.recall, strict=True
        )
        return {
            name: {
                "found": self.found[pair] if pair >= 0 else None,
                "pixels": int(area),
                **dict(zip(("IoU", "precision", "recall"), map(float, values), strict=True)),
            }
            for name, pair, area, *values in scores
        }

    def mistakes(self, row: int, least: float = 0.05) -> list[tuple[str, float]]:
        """The wrong classes that take at least this share of a true one, the largest first."""
        shares = self.counts[row] / max(self.counts[row].sum(), 1)
        order = np.argsort(-shares, kind="stable").tolist()
        return [
            (self.found[k], float(shares[k]))
            for k in order
            if k != self.pairs[row] and shares[k] >= least
        ]

    def in_true_classes(self) -> Self:
        """With each column named after its row, and the rest as one."""
        rows = {pair: name for name, pair in zip(self.true, self.pairs, strict=True)}
        names = (
            rows.get(k, name if name == NO_LABEL else OTHER) for k, name in enumerate(self.found)
        )
        return self.added([replace(self, found=tuple(names))])

    @classmethod
    def added(cls, parts: Iterable[Self]) -> Self:
        """The sum of one or more matrices, in which a name means the same throughout."""
        cells: dict[tuple[str, str], int] = {}
        right: dict[str, str] = {}
        for part in parts:
            for name, pair, row in zip(part.true, part.pairs, part.counts.tolist(), strict=True):
                right |= {name: part.found[pair]} if pair >= 0 else {}
                for column, count in zip(part.found, row, strict=True):
                    cells[name, column] = cells.get((name, column), 0) + count
        true, found = (tuple(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        counts = np.array([[cells.get((row, column), 0) for column in found] for row in true])
        pairs = tuple(found.index(right[name]) if name in right else -1 for name in true)
        return cls(true, found, counts, pairs, part.matched_by)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"counts": self.counts.tolist()}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        true, found, pairs = (tuple(values[name]) for name in ("true", "found", "pairs"))
        return cls(true, found, np.array(values["counts"], np.int64), pairs, values["matched_by"])

    @property
    def _areas(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1), float)

    @property
    def _right(self) -> Floats:
        return np.array(
            [row[k] * (k >= 0) for row, k in zip(self.counts, self.pairs, strict=True)], float
        )

    @property
    def _claimed(self) -> Floats:
        return np.asarray(np.append(self.counts.sum(axis=0), 0)[list(self.pairs)], float)


def _ratio(parts: Floats, wholes: Floats) -> Floats:
    return np.asarray(parts / np.maximum(wholes, 1))
