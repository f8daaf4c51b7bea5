"""The report's one page: its styles, its script and a row of data for each image."""

import re
from collections import Counter
from datetime import UTC, datetime
from html import escape
from importlib.resources import files
from typing import Any

from texseg import __version__
from texseg.storage.exports.result import Result
from texseg.storage.model import Model
from texseg.storage.report.legend import patch_uris
from texseg.storage.store.arrays import to_json
from texseg.storage.store.journal import Header, Record

PAGE = "index.html"
MARK = b'<meta name="generator" content="texseg'
_FIELDS = ("name", "status", "error", "note", "height", "width", "planes", "classes", "novelty")


def row(record: Record, outdated: bool) -> dict[str, Any]:
    values = {name: getattr(record, name) for name in (*_FIELDS, "seconds", "scores", "model")}
    kept = {name: value for name, value in values.items() if value is not None}
    return kept | ({"outdated": True} if outdated else {})


def figures(result: Result) -> dict[str, Any]:
    """The mean confidence, and the number, colour and pixels of each class that is present."""
    present = [entry for entry in result.classes.values() if entry["pixels"]]
    total = sum(entry["pixels"] for entry in present)
    sure = sum(entry["confidence"] * entry["pixels"] for entry in present)
    return {
        "confidence": round(sure / total, 4) if total else None,
        "mix": [(entry["number"], entry["colour"], entry["pixels"]) for entry in present],
    }


def page(title: str, header: Header, model: Model | None, rows: list[dict[str, Any]]) -> bytes:
    data = {
        "made": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "settings": header.settings or {},
        "legend": model and _legend(model, [r for r in rows if r.get("model") == header.model]),
        "rows": rows,
    }
    folder = files(__package__)
    scripts = ("elements.js", "overview.js", "sheet.js")
    slots = {
        "title": escape(title),
        "version": __version__,
        "style": (folder / "report.css").read_text("utf-8"),
        "script": "\n".join((folder / name).read_text("utf-8") for name in scripts),
        # With no "<" in it, no name can end the element that holds the data.
        "data": to_json(data).decode().replace("<", "\\u003c"),
    }
    template = (folder / "report.html").read_text("utf-8")
    html = re.sub(r"\{\{(\w+)\}\}", lambda slot: slots[slot[1]], template)
    return html.encode(errors="backslashreplace")


def _legend(model: Model, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    pixels, images = Counter[int](), Counter[int]()
    for entry in rows:
        for number, _, count in entry.get("mix", ()):
            pixels[number] += count
            images[number] += 1
    return [
        entry._asdict()
        | {"pixels": pixels[entry.number], "images": images[entry.number]}
        | {"patches": patch_uris(model, entry.number)}
        for entry in model.classes
    ]
