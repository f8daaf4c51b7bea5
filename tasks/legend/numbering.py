"""Make one legend of the classes that many files of marks give."""

from collections.abc import Iterable
from typing import Any

from texseg.errors import TexsegError
from texseg.legend import ClassEntry, DrawnClass, Legend, folded
from texseg.limits import MAX_CLASSES
from texseg.storage.readers.info import natural_order


def number_classes(
    drawn: Iterable[DrawnClass], previous: Legend | None
) -> dict[DrawnClass, ClassEntry]:
    """A class is known by its name, or else by its number, or else by its colour.

    One with no number of its own keeps the one that it has in `previous`, or takes the lowest free.
    """
    given = list(dict.fromkeys(drawn))
    named: dict[int | None, str] = {
        each.number: each.name for each in given if each.name and each.number
    }
    members: dict[tuple[int, str], list[DrawnClass]] = {}
    for each in given:
        name = folded(each.name or named.get(each.number) or "")
        unnamed = (0, f"{each.number:03}") if each.number else (2, str(each.colour))
        members.setdefault((1, f"{natural_order(name)} {name}") if name else unnamed, []).append(
            each
        )
    if len(members) > MAX_CLASSES:
        raise TexsegError(
            f"the examples mark {len(members):,} classes, and the limit is {MAX_CLASSES}"
        )
    merged = {
        key: DrawnClass(*map(_first, zip(*members[key], strict=True))) for key in sorted(members)
    }
    earlier = {folded(e.name): e for e in (previous.classes if previous else ()) if e.has_name}

    numbers: dict[tuple[int, str], int] = {}
    for key, each in merged.items():
        if each.number and each.number not in numbers.values():
            numbers[key] = each.number
    for key, each in merged.items():
        old = earlier.get(folded(each.name or ""))
        if key not in numbers and old and old.number not in numbers.values():
            numbers[key] = old.number
    free = iter([n for n in range(1, MAX_CLASSES + 1) if n not in numbers.values()])
    entries: dict[DrawnClass, ClassEntry] = {}
    for key, each in merged.items():
        entry = ClassEntry.numbered(numbers.get(key) or next(free))
        colour = each.colour or earlier.get(folded(each.name or ""), entry).colour
        entries |= dict.fromkeys(
            members[key], ClassEntry(entry.number, each.name or entry.name, colour)
        )
    return entries


def _first(values: Iterable[Any]) -> Any:
    return next(filter(None, values), None)
