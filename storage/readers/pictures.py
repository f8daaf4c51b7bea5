"""Read PNG, JPEG, WebP and BMP through rasterio, adding what GDAL passes over."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from texseg.methods.base import Window
from texseg.storage.readers.gdal import Handle
from texseg.storage.readers.source import ImageFile
from texseg.storage.readers.stored import CMYK, Plane, Series, Stored, check_whole

_ORIENTATION = 0x0112
_YCC_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)


def list_series(file: ImageFile, driver: str, stack: ExitStack) -> list[Series]:
    handle = Handle(file, driver, stack)
    stored, dataset = handle.stored(), handle.dataset
    samples = dataset.height * dataset.width * dataset.count
    orientation, notes = 1, []
    if driver == "JPEG":
        tag = handle.call(dataset.tags).get("EXIF_Orientation", "")
        orientation = int(tag) if tag.isdigit() else 1
        space = dataset.tags(ns="IMAGE_STRUCTURE").get("SOURCE_COLOR_SPACE")
        if space in ("CMYK", "YCbCrK"):
            stored = _inks(Handle(file, driver, stack, GDAL_JPEG_TO_RGB="NO").stored(), space)
    elif driver != "BMP":
        with file.location.open() as stream:
            chunks = _chunks(stream, driver == "PNG")
        if b"EXIF" in chunks:
            from PIL.Image import Exif

            exif = Exif()
            exif.load(chunks[b"EXIF"])
            orientation = int(exif.get(_ORIENTATION, 1))
        if b"ACTL" in chunks:
            notes.append(
                "it is animated, and only its first frame is used; save it as a TIFF stack"
            )
        if driver == "WEBP":
            check_whole(file.location, samples, "an image")
    info = replace(stored.info, sequential=True, notes=tuple(notes))
    stored = replace(stored, info=info, orientation=orientation, alpha_may_be_data=False)
    return [Series([info.shape], lambda level: stored)]


def _inks(raw: Stored, space: str) -> Stored:
    """The inks of a four-colour JPEG, stored inverted. GDAL's own conversion rounds down."""

    def read(plane: Plane, bands: Sequence[int], rows: slice, columns: slice) -> Window:
        window = raw.read(plane, range(4), rows, columns)
        inks = ~window.pixels
        if space == "YCbCrK":
            ycc = window.pixels[:3] - np.array([0, 128, 128], np.float32)[:, None, None]
            inks[:3] = np.rint(np.tensordot(_YCC_TO_RGB, ycc, 1)).clip(0, 255)
        return Window(inks[list(bands)], window.valid)

    return replace(raw, read=read, roles=CMYK)


def _chunks(stream: BinaryIO, is_png: bool) -> dict[bytes, bytes]:
    """The EXIF and animation chunks of a PNG or WebP file. Pillow would decode it to find them."""
    found = {}
    stream.seek(8 if is_png else 12)
    while len(head := stream.read(8)) == 8 and head[4:] != b"IDAT":
        if is_png:
            kind, size = head[4:].upper(), int.from_bytes(head[:4], "big")
        else:
            kind, size = head[:4], int.from_bytes(head[4:], "little")
        end = stream.tell() + size + (4 if is_png else size % 2)
        if kind in (b"EXIF", b"ACTL"):
            found[kind] = stream.read(min(size, 1 << 20))
        stream.seek(end)
    return found
