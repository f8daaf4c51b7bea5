"""The numbers, names and colours that a user sees for a method's classes."""

import colorsys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np

from texseg.arrays import Integers, Labels
from texseg.errors import TexsegError
from texseg.limits import MAX_CLASSES

_GOLDEN = 0.381966  # the step round the hue circle that keeps any run of hues furthest apart
_PERSISTS = 0.3  # of a new class, the least share that its predecessor must have recognised


class ClassEntry(NamedTuple):
    """One class of a legend. The colour is `#rrggbb`."""

    number: int
    name: str
    colour: str

    @property
    def has_name(self) -> bool:
        return self.name != f"class {self.number}"

    @classmethod
    def numbered(cls, number: int) -> "ClassEntry":
        """The class as it is before anyone names it."""
        hue = (0.58 + _GOLDEN * (number - 1)) % 1
        rgb = colorsys.hsv_to_rgb(hue, (0.75, 0.9, 0.55)[number % 3], (0.95, 0.8)[number // 4 % 2])
        return cls(number, f"class {number}", _hex(round(255 * value) for value in rgb))


class DrawnClass(NamedTuple):
    """A class as marks or truth give it: by a number, a name or a colour, or by several."""

    number: int | None = None
    name: str | None = None
    colour: str | None = None


def folded(name: str) -> str:
    """Names that differ only in letter case or outer spaces are one."""
    return normalize("NFC", name).strip().casefold()


@dataclass(frozen=True)
class Legend:
    """What each class of a method is called.

    Attributes:
        numbers: For each class of the method, the number it is shown as. Merged ones share one.
        classes: In order of number.
        issued: The highest number ever used, so that a new class does not take a retired one.
    """

    numbers: tuple[int, ...]
    classes: tuple[ClassEntry, ...]
    issued: int

    @classmethod
    def of(cls, classes: Sequence[ClassEntry], issued: int = 0) -> Self:
        """The legend that shows the method's class `k` as `classes[k - 1]`."""
        numbers = tuple(entry.number for entry in classes)
        return cls(numbers, tuple(sorted(set(classes))), max(issued, *numbers))

    @classmethod
    def plain(cls, count: int) -> Self:
        """Classes 1 to `count`, unnamed."""
        return cls.of([ClassEntry.numbered(number) for number in range(1, count + 1)])

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`."""
        entries = {
            number: ClassEntry(int(number), str(name), _colour(colour))
            for number, name, colour in values["classes"]
            if 1 <= number <= MAX_CLASSES
        }
        return cls.of([entries[number] for number in values["numbers"]], values["issued"])

    def to_json(self) -> dict[str, Any]:
        return {"numbers": self.numbers, "classes": self.classes, "issued": self.issued}

    def lookup(self) -> Labels:
        """The table from the method's labels to this legend's numbers."""
        return np.array([0, *self.numbers], np.uint8)

    def conversion(self, earlier: Sequence[int]) -> Labels:
        """The table from the `numbers` of an earlier legend, of which this is an edit."""
        table = np.zeros(MAX_CLASSES + 1, np.uint8)
        table[list(earlier)] = self.numbers
        if tuple(table[list(earlier)]) != self.numbers:
            raise TexsegError("classes that were merged cannot be parted; segment the image again")
        return table

    def find(self, key: int | str) -> ClassEntry:
        """The class with this number or, failing that, this name."""
        matches = [entry for entry in self.classes if str(key) == str(entry.number)]
        matches = matches or [entry for entry in self.classes if key == entry.name]
        if not matches:
            known = ", ".join(f"{entry.number} ({entry.name})" for entry in self.classes)
            raise TexsegError(f"there is no class {key!r}; choose from {known}")
        return matches[0]

    def rename(self, names: Mapping[Any, str]) -> Self:
        edits = {self.find(key): name.strip() for key, name in names.items()}
        legend = self._swap({entry: entry._replace(name=name) for entry, name in edits.items()})
        taken = [entry.name for entry in legend.classes]
        for name in edits.values():
            if not name:
                raise TexsegError("a class name cannot be empty")
            if taken.count(name) > 1:
                raise TexsegError(f"two classes would be named {name!r}; merge them instead")
        return legend

    def recolour(self, colours: Mapping[Any, str]) -> Self:
        edits = {self.find(key): _colour(colour) for key, colour in colours.items()}
        return self._swap({entry: entry._replace(colour=rgb) for entry, rgb in edits.items()})

    def merge(self, keys: Sequence[int | str]) -> Self:
        """Join classes under the number, name and colour of the first."""
        entries = [self.find(key) for key in keys]
        if len(set(entries)) < 2:
            raise TexsegError(f"a merge needs two or more different classes, not {list(keys)}")
        return self._swap(dict.fromkeys(entries[1:], entries[0]))

    def with_new_class(self, index: int) -> Self:
        """With a fresh number for the method's class `index`, from 0. It may be a further one."""
        entries = [self.find(number) for number in self.numbers]
        free = self._free_numbers(set(self.numbers))
        if not free or index >= MAX_CLASSES:
            raise TexsegError(f"the model has {MAX_CLASSES} classes, which is the limit")
        entries[index : index + 1] = [ClassEntry.numbered(free[0])]
        return self.of(entries, self.issued)

    def succeed(self, overlap: Integers, areas: Integers) -> Self:
        """The legend of a refit, in which classes that persist keep their entries.

        Args:
            overlap: `(old, new)`, the pixels that both methods' classes claim.
            areas: The pixels of each new class.
        """
        from scipy.optimize import linear_sum_assignment

        heirs = {
            int(new): self.find(self.numbers[old])
            for old, new in zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
            if overlap[old, new] >= max(_PERSISTS * areas[new], 1)
        }
        free = map(
            ClassEntry.numbered, self._free_numbers({each.number for each in heirs.values()})
        )
        return self.of([heirs.get(new) or next(free) for new in range(len(areas))], self.issued)

    def _free_numbers(self, taken: set[int]) -> list[int]:
        """Those that have never been used come first."""
        candidates = [*range(self.issued + 1, MAX_CLASSES + 1), *range(1, self.issued + 1)]
        return [number for number in candidates if number not in taken]

    def _swap(self, edits: Mapping[ClassEntry, ClassEntry]) -> Self:
        entries = {entry.number: edits.get(entry, entry) for entry in self.classes}
        return self.of([entries[number] for number in self.numbers], self.issued)


def _colour(text: str) -> str:
    from PIL import ImageColor

    try:
        return _hex(ImageColor.getrgb(text.strip())[:3])
    except ValueError:
        raise TexsegError(f"{text!r} is not a colour; write #rrggbb or a name like navy") from None


def _hex(rgb: Iterable[int]) -> str:
    return "#" + bytes(rgb).hex()
