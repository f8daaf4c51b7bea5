"""What is known of a result without truth: class areas, novelty, the curve and the timings."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from texseg.activities import activity
from texseg.arrays import Array, Floats, Labels
from texseg.limits import MAX_CLASSES
from texseg.storage.model import Model


@dataclass(frozen=True, eq=False)
class Tally:
    """For each class number: its pixels, its novel pixels and its summed confidence. They add.

    Attributes:
        fills: The undeclared values that were taken for "no data".
    """

    sums: Floats = field(default_factory=lambda: np.zeros((MAX_CLASSES + 1, 3)))
    fills: frozenset[float] = frozenset()

    @classmethod
    def of(cls, maps: Mapping[str, Array], fills: frozenset[float]) -> Self:
        from texseg.methods.maps import add_by_class  # a driver need not import Numba

        tally = cls(fills=fills)
        add_by_class(tally.sums, maps["labels"], maps["novel"], maps["confidence"])
        return tally

    @classmethod
    def from_rows(cls, rows: list[list[float]], fills: Iterable[float] = ()) -> Self:
        """From rows of a class number and its sums. A number may come more than once."""
        tally = cls(fills=frozenset(fills))
        for number, *sums in rows:
            tally.sums[int(number)] += sums
        return tally

    @classmethod
    def from_classes(cls, classes: list[dict[str, Any]], table: Labels) -> Self:
        """From a result's attribute `classes`, with their numbers looked up in `table`."""
        return cls.from_rows(
            [
                [table[c["number"]], c["pixels"], c["novel"], c["confidence"] * c["pixels"]]
                for c in classes
            ]
        )

    def rows(self) -> list[list[float]]:
        return [[k, *self.sums[k].tolist()] for k in np.flatnonzero(self.sums[:, 0]).tolist()]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums, self.fills | other.fills)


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
    pixels, novel, _ = tally.sums[1:].sum(axis=0).tolist()
    for entry in classes:
        area, unlike, confidence = tally.sums[entry["number"]].tolist()
        entry |= {
            "pixels": int(area),
            "novel": int(unlike),
            "confidence": confidence / max(area, 1),
        }
    return attrs | {"novelty": novel / max(pixels, 1)}
