"""The two files of each image: a thumbnail, and a script with its pictures and figures.

A page that is opened from a disk may load scripts, but may not fetch JSON.
"""

import math
import re
from collections.abc import Container
from hashlib import blake2b
from typing import Any

import numpy as np

from texseg import __version__
from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.geometry import Plane
from texseg.storage.exports.areas import class_areas
from texseg.storage.exports.display import Stretch, overlaid, palette
from texseg.storage.exports.result import Result
from texseg.storage.report import pictures
from texseg.storage.store.arrays import to_json
from texseg.storage.store.bucket import Bucket, Damaged

FOLDER = "sheets"
_PLANES = 12  # the most that are drawn of a stack, evenly spread
_THUMBNAIL = 160  # pixels
_SHOWN = (
    "source",
    "method",
    "way",
    "classes",
    "curve",
    "criterion",
    "novelty",
    "scores",
    "notes",
    "bands",
)


def files(key: str) -> tuple[str, str]:
    return f"{FOLDER}/{key}.jpg", f"{FOLDER}/{key}.js"


def is_ours(path: str) -> bool:
    return bool(re.fullmatch(rf"{FOLDER}/[0-9a-f]{{16}}\.(jpg|js)", path))


def draw(result: Result, target: Bucket, present: Container[str]) -> str:
    """Write a result's files unless they are `present`, and return their key.

    The key is a digest of all that they show, so no image's name reaches a path.
    """
    key = blake2b(to_json([__version__, result.group, result.attrs]), digest_size=8).hexdigest()
    thumbnail_path, script_path = files(key)
    if thumbnail_path not in present or script_path not in present:
        thumbnail, sheet = _sheet(result)
        target.put(thumbnail_path, pictures.jpeg(thumbnail, _THUMBNAIL))
        target.put(script_path, b'showSheet("%b",%b);\n' % (key.encode(), to_json(sheet)))
    return key


def _sheet(result: Result) -> tuple[Array, dict[str, Any]]:
    sheet: dict[str, Any] = {name: result.attrs.get(name) for name in _SHOWN}
    sheet["chosen"] = len(result.attrs["numbers"])
    planes = list(result.info.each_plane())
    chosen = [
        planes[k] for k in np.linspace(0, len(planes) - 1, min(len(planes), _PLANES), dtype=int)
    ]
    try:
        with result.open_pixels() as source:
            stretch = Stretch.survey(source)
            views = [_view(result, at, pictures.picture(source, stretch, at)) for at in chosen]
    except Damaged:
        raise
    except TexsegError as error:
        views = [_view(result, at, None) for at in chosen]
        sheet["notes"] = [*sheet["notes"], f"the image is not shown: {error}"]
    if size := result.info.pixel_size:
        sheet["pixelSize"] = math.sqrt(math.prod(size))
        areas = class_areas(result, planes)[1]
        sheet["areas"] = {number: areas[number] for number in result.classes}
    return views[len(views) // 2][0], sheet | {"views": [view for _, view in views]}


def _view(result: Result, plane: Plane, picture: Array | None) -> tuple[Array, dict[str, str]]:
    """One plane: a small overlay, and the layers that the page stacks."""
    table = palette(result.classes.values())
    labels, confidence = (pictures.reduced_map(result, n, plane) for n in ("labels", "confidence"))
    layers = {
        "labels": pictures.indexed_png(labels, table),
        "confidence": pictures.confidence_png(confidence, labels),
    }
    if result.attrs["novelty"]:
        layers["novel"] = pictures.novel_png(pictures.reduced_map(result, "novel", plane))
    thin = np.s_[:: max(labels.shape) // (2 * _THUMBNAIL) + 1]
    if picture is None:
        small = table[:, :3].take(labels[thin, thin], axis=0)
    else:
        layers["image"] = pictures.jpeg(picture)
        small = overlaid(picture[thin, thin], labels[thin, thin], table)
    name = ", ".join(f"{axis} = {at}" for axis, at in result.plane_name(plane).items())
    return small, {"plane": name} | {key: pictures.data_uri(layers[key]) for key in layers}
