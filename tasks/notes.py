"""What a user should be told about a result that may not be what they wanted."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from texseg.settings import MethodSettings


def remarks(attrs: Mapping[str, Any], settings: MethodSettings, shared: bool) -> list[str]:
    """Notes from a result's attributes. A lazy result has none, as its pixels are not counted."""
    if "novelty" not in attrs:
        return []
    notes = [fill_note(attrs["fills"])] if attrs.get("fills") else []
    count = sum(entry["pixels"] > 0 for entry in attrs["classes"])
    if not count:
        check = "--mask, --nodata and --bands"
        mask = getattr(settings, "mask", None)
        cause = f"its mask in {mask} is empty, or leaves no data" if mask else f"check {check}"
        notes.append(f"no pixel has data, so there is no class; {cause}")
    elif count == 1 and settings.classes != 1:
        notes.append(_one_class(attrs.get("way"), shared and len(attrs["classes"]) > 1))
    if getattr(settings, "invert_mask", False) and _is_whole(attrs):
        notes.append("its mask is empty, so nothing was left out")
    return notes


def renewed_remarks(
    before: Mapping[str, Any], after: Mapping[str, Any], settings: MethodSettings
) -> list[str]:
    """A result's notes once its legend has been edited. A merge into one class is no surprise."""
    old, new = (remarks(attrs, settings, bool(attrs["model"])) for attrs in (before, after))
    return [note for note in before["notes"] if note in new or note not in old]


def _is_whole(attrs: Mapping[str, Any]) -> bool:
    info = attrs["info"]
    pixels = info["height"] * info["width"] * prod(map(len, info["planes"].values()))
    return bool(sum(entry["pixels"] for entry in attrs["classes"]) == pixels)


def fill_note(fills: Sequence[float]) -> str:
    values = " and ".join(f"{value:.10g}" for value in fills)
    return (
        f"pixels of {values} lie far from all others and were taken for no data; "
        "declare that in the file, or with --nodata"
    )


def _one_class(way: str | None, of_many: bool) -> str:
    if of_many:
        return "one class of the legend covers the whole image; to divide it, segment it alone"
    if way == "taught":
        return "the examples mark only one class, so it covers the whole image"
    if way == "texture":
        return "one even texture was found; to divide it, try --preset scene or --classes 2"
    more = "--detail 0.5, " if way else ""
    return f"one class was found; to divide it, try {more}--classes 2 or other --bands"
