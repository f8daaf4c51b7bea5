"""Pair true classes with found ones by what they are called, where a user has said so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from texseg.legend import ClassEntry, DrawnClass, folded
from texseg.limits import MAX_CLASSES
from texseg.metrics.confusion import NO_LABEL, Confusion, MatchedBy
from texseg.metrics.overlap import Overlap, colour_of


@dataclass(frozen=True)
class Naming:
    """What the values of a map and of its truth stand for. By default, nothing.

    Attributes:
        legend: The map's classes.
        is_taught: Whether their numbers are the user's own.
        drawn: The class of each value of a truth that was drawn as shapes.
    """

    legend: Sequence[ClassEntry] = ()
    is_taught: bool = False
    drawn: Mapping[int, DrawnClass] = field(default_factory=dict)

    @classmethod
    def of(cls, attrs: Mapping[str, Any], drawn: Mapping[int, DrawnClass] | None = None) -> Self:
        """From the attributes of a result."""
        legend = [ClassEntry(c["number"], c["name"], c["colour"]) for c in attrs.get("classes", ())]
        return cls(legend, attrs.get("criterion") == "taught", drawn or {})

    def leaves_out_zero(self, table: Overlap) -> bool:
        """Truth that is in the numbers or colours of the marks has 0 for unmarked, as they do."""
        values = table.true_values
        return 0 in values and bool(self._pairs(values)[0])

    def confusion(self, table: Overlap) -> Confusion | None:
        """None if either map has more classes than a legend can."""
        values, (pairs, matched_by) = table.true_values, self._pairs(table.true_values)
        numbers = sorted({*table.cells[:, 1].tolist(), *pairs.values()})
        if max(len(values), len(numbers)) > MAX_CLASSES + 1:
            return None
        names = {entry.number: entry.name for entry in self.legend}
        found = [names.get(number, str(number)) for number in numbers]
        counts = np.zeros((len(values), len(numbers) + 1), np.int64)
        rows, columns = (
            np.searchsorted(values, table.cells[:, 0]),
            np.searchsorted(numbers, table.cells[:, 1]),
        )
        counts[rows, columns] = table.cells[:, 2]
        counts[np.searchsorted(values, table.missed[:, 0]), -1] = table.missed[:, 1]
        found, counts = (
            ([*found, NO_LABEL], counts) if len(table.missed) else (found, counts[:, :-1])
        )
        order = np.argsort([pairs.get(each, np.inf) for each in values], kind="stable")
        values, counts = [values[k] for k in order], counts[order]  # as the legend has them
        true = [names[pairs[each]] if each in pairs else self._name_of(each) for each in values]
        if not pairs:
            return Confusion.by_overlap(true, found, counts)
        right = tuple(numbers.index(pairs[each]) if each in pairs else -1 for each in values)
        return Confusion(tuple(true), tuple(found), counts, right, matched_by)

    def _pairs(self, values: Sequence[int]) -> tuple[dict[int, int], MatchedBy]:
        """The legend's number for each true value. Empty if the two have nothing in common."""
        true = {value: self._class_of(value) for value in values}
        named = {folded(e.name): e.number for e in self.legend if e.has_name}
        taught = self.legend if self.is_taught else ()
        # Where both sides have a name for a number, it is the names that count.
        by_number = {
            value: entry.number
            for value, own in true.items()
            for entry in taught
            if own.number == entry.number and not (own.name and entry.has_name)
        }
        by_name = {
            v: named[key] for v, own in true.items() if (key := folded(own.name or "")) in named
        }
        if by_name:
            return {
                v: n for v, n in by_number.items() if n not in by_name.values()
            } | by_name, "name"
        if by_number:
            return by_number, "number"
        colours = {entry.colour: entry.number for entry in taught}
        return {
            v: colours[own.colour] for v, own in true.items() if own.colour in colours
        }, "colour"

    def _class_of(self, value: int) -> DrawnClass:
        return self.drawn.get(value) or DrawnClass(
            value, None, colour_of(value) if value > 0 else None
        )

    def _name_of(self, value: int) -> str:
        own = self._class_of(value)
        return own.name or (str(own.colour) if value > 2**16 else str(own.number))
