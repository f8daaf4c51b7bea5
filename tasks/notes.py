"""What a user should be told about a result that may not be what they wanted."""

from collections.abc import Mapping, Sequence
from typing import Any

from texseg.settings import MethodSettings


def remarks(attrs: Mapping[str, Any], settings: MethodSettings, shared: bool) -> list[str]:
    """Notes from a result's attributes. A lazy result has none, as its pixels are not counted."""
    if "novelty" not in attrs:
        return []
    notes = [fill_note(attrs["fills"])] if attrs.get("fills") else []
    count = sum(entry["pixels"] > 0 for entry in attrs["classes"])
    if not count:
        notes.append("no pixel has data, so there is no class; check --mask, --nodata and --bands")
    elif count == 1 and settings.classes != 1:
        notes.append(_one_class(attrs.get("way"), shared and len(attrs["classes"]) > 1))
    return notes


def fill_note(fills: Sequence[float]) -> str:
    values = " and ".join(f"{value:.10g}" for value in fills)
    return (
        f"pixels of {values} lie far from all others and were taken for no data; "
        "declare that in the file, or with --nodata"
    )


def _one_class(way: str | None, of_many: bool) -> str:
    if of_many:
        return "one class of the legend covers the whole image; to divide it, segment it alone"
    if way == "texture":
        return "one even texture was found; to divide it, try --preset scene or --classes 2"
    more = "--detail 0.5, " if way else ""
    return f"one class was found; to divide it, try {more}--classes 2 or other --bands"
