"""Read GeoJSON, with QuPath's classifications and planes. A broken feature spoils only itself."""

import json
from typing import Any

import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from texseg.storage.annotations.drawing import Drawing, Feature
from texseg.storage.readers.location import Location, Malformed, parsing


def read(location: Location, content: bytes) -> Drawing:
    whole = json.loads(content)
    is_object = isinstance(whole, dict)
    if is_object and "type" not in whole:
        raise Malformed("it is JSON but not GeoJSON")
    items = whole.get("features", [whole]) if is_object else whole  # QuPath may save a bare list
    with parsing("list of features"):
        features = [_feature(number, item) for number, item in enumerate(items, 1)]
        crs = whole["crs"]["properties"]["name"] if is_object and whole.get("crs") else None
    by_qupath = any(_is_qupaths(each.fields) for each in features)
    return Drawing(location, features, crs, "QuPath" if by_qupath and not crs else None, True)


def _feature(number: int, item: Any) -> Feature:
    fields: dict[str, Any] = {}
    try:
        fields = dict(item.get("properties") or {})
        geometry = item.get("geometry", item)
        if isinstance(classification := fields.get("classification"), dict):
            fields |= _classification(classification)
        plane = {axis: int(at) for axis, at in geometry.get("plane", {}).items() if axis != "c"}
        return Feature(str(number), shapely.force_2d(shape(geometry)), fields, plane)
    except (AttributeError, LookupError, TypeError, ValueError, ShapelyError):
        return Feature(str(number), None, fields, {})


def _classification(given: dict[str, Any]) -> dict[str, Any]:
    """QuPath gives a derived class as a list of names, and before 0.4 a colour as one number."""
    name, colour = given.get("name") or ": ".join(given.get("names", ())), None
    if isinstance(packed := given.get("colorRGB"), int):
        colour = f"#{packed & 0xFFFFFF:06x}"
    elif isinstance(given.get("color"), list):
        colour = f"#{bytes(given['color'][:3]).hex()}"
    return {"classification": name, "classification colour": colour}


def _is_qupaths(fields: dict[str, Any]) -> bool:
    return bool(fields.keys() & {"objectType", "object_type", "isLocked", "classification colour"})
