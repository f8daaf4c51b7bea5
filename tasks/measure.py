"""What is known of a result without truth: class areas, novelty, the curve and the timings."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from texseg.activities import activity
from texseg.arrays import Array, Floats, Labels
from texseg.limits import MAX_CLASSES
from texseg.storage.model import Model


@dataclass(frozen=True, slots=True)
class Tally:
    """What was counted in some tiles. Tallies add.

    Attributes:
        rows: For each class that occurs: its number, pixels, novel pixels and summed confidence.
        fills: The undeclared values that were taken for "no data".
    """

    rows: tuple[Sequence[float], ...] = ()
    fills: frozenset[float] = frozenset()

    @classmethod
    def of(cls, maps: Mapping[str, Array], fills: frozenset[float]) -> Self:
        from texseg.methods.maps import add_by_class  # a driver need not import Numba

        sums = np.zeros((MAX_CLASSES + 1, 3))
        add_by_class(sums, maps["labels"], maps["novel"], maps["confidence"])
        return cls(_rows(sums), fills)

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[float]], fills: Iterable[float] = ()) -> Self:
        """A class number may come more than once."""
        return cls(_rows(cls(tuple(rows)).sums), frozenset(fills))

    @classmethod
    def from_classes(cls, classes: list[dict[str, Any]], table: Labels) -> Self:
        """From a result's attribute `classes`, with their numbers looked up in `table`."""
        return cls.from_rows(
            [
                [table[c["number"]], c["pixels"], c["novel"], c["confidence"] * c["pixels"]]
                for c in classes
            ]
        )

    @property
    def sums(self) -> Floats:
        """The rows as a table, indexed by class number."""
        sums = np.zeros((MAX_CLASSES + 1, 3))
        for number, *row in self.rows:
            sums[int(number)] += row
        return sums

    def __add__(self, other: "Tally") -> "Tally":
        return Tally.from_rows(self.rows + other.rows, self.fills | other.fills)


def _rows(sums: Floats) -> tuple[Sequence[float], ...]:
    return tuple((k, *sums[k].tolist()) for k in np.flatnonzero(sums[:, 0]).tolist())


class Timings(dict[str, float]):
    """Seconds spent in each stage, summed over the workers."""

    def add(self, seconds: Mapping[str, float]) -> None:
        for stage, more in seconds.items():
            self[stage] = round(self.get(stage, 0.0) + more, 5)

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        with activity(stage):
            yield
        self.add({stage: time.perf_counter() - start})


def describe(model: Model, tally: Tally | None) -> dict[str, Any]:
    """A result's attributes. Those that need its pixels are left out if there is no `tally`."""
    classes: list[dict[str, Any]] = [entry._asdict() for entry in model.classes]
    attrs = {
        "method": model.method,
        "classes": classes,
        "numbers": list(model.legend.numbers),
        "curve": model.learnt.curve.tolist(),
        "criterion": model.learnt.criterion,
    }
    if model.way:
        attrs["way"] = model.way
    if tally is None:
        return attrs
    if tally.fills:
        attrs["fills"] = sorted(tally.fills)
    sums = tally.sums
    pixels, novel, _ = sums[1:].sum(axis=0).tolist()
    for entry in classes:
        area, unlike, confidence = sums[entry["number"]].tolist()
        entry |= {
            "pixels": int(area),
            "novel": int(unlike),
            "confidence": confidence / max(area, 1),
        }
    return attrs | {"novelty": novel / max(pixels, 1)}
