"""Reduce a result and its image to a size that a page can show, a window at a time."""

import base64
import io
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from texseg.arrays import Array
from texseg.geometry import Plane
from texseg.storage.exports.display import Stretch
from texseg.storage.exports.result import BAND, Result, source_windows
from texseg.storage.readers import ImageInfo, Source
from texseg.storage.store.schema import CONFIDENCE_STEPS

_LONGEST = 1536  # pixels
_CONFIDENCE_LEVELS = 16  # more would hardly show, and would compress badly
# From unsure to sure. The page's key has the same stops.
_CONFIDENCE_STOPS = [(40, 11, 84), (159, 42, 99), (245, 125, 21), (252, 255, 164)]
_NOVEL = [(0, 0, 0, 0), (255, 0, 170, 255)]


def _reduced(info: ImageInfo, shrink: Any, *depth: int) -> Array:
    """Assemble `shrink(rows, columns, step)`, which keeps one pixel in `step` along each axis."""
    step = 1 << (-(-max(info.shape) // _LONGEST) - 1).bit_length()
    whole = np.empty((*(-(-size // step) for size in info.shape), *depth), np.uint8)
    for rows, columns in source_windows(info, max(BAND, step)):
        part = shrink(rows, columns, step)
        top, left = rows.start // step, columns.start // step
        whole[top : top + part.shape[0], left : left + part.shape[1]] = part
    return whole


def picture(source: Source, stretch: Stretch, plane: Plane) -> Array:
    def shrink(rows: slice, columns: slice, step: int) -> Array:
        full = stretch.picture(source.read(plane, rows, columns))
        return np.asarray(Image.fromarray(full).reduce(step)) if step > 1 else full

    return _reduced(source.info, shrink, 3)


def reduced_map(result: Result, name: str, plane: Plane) -> Array:
    """The labels or the novel pixels; or the confidence, in levels from 1."""

    def shrink(rows: slice, columns: slice, step: int) -> Array:
        values = result.read(name, plane, rows, columns)[::step, ::step]
        if name == "confidence":
            values = values // (CONFIDENCE_STEPS // _CONFIDENCE_LEVELS + 1) + 1
        return values

    return _reduced(replace(result.info, sequential=False), shrink)


def confidence_png(levels: Array, labels: Array) -> bytes:
    places = np.linspace(0, len(_CONFIDENCE_STOPS) - 1, _CONFIDENCE_LEVELS)
    table = np.full((_CONFIDENCE_LEVELS + 1, 4), 255, np.uint8)
    for channel, stops in enumerate(zip(*_CONFIDENCE_STOPS, strict=True)):
        table[1:, channel] = np.interp(places, range(len(stops)), stops)
    table[0] = 0
    return indexed_png(levels * (labels > 0), table)


def novel_png(novel: Array) -> bytes:
    return indexed_png(novel, np.array(_NOVEL, np.uint8))


def indexed_png(indices: Array, table: Array) -> bytes:
    """`table` has RGBA for each index."""
    image = Image.fromarray(indices)
    image.putpalette(table[: int(indices.max()) + 1].tobytes(), "RGBA")
    return _encoded(image, "PNG", compress_level=1)


def jpeg(pixels: Array, longest: int = _LONGEST) -> bytes:
    image = Image.fromarray(pixels)
    image.thumbnail((longest, longest), Image.Resampling.BILINEAR)
    return _encoded(image, "JPEG", quality=82)


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def data_uri(content: bytes) -> str:
    kind = "png" if content.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
