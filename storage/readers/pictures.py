"""Read PNG, JPEG, WebP and BMP through rasterio, adding what GDAL passes over."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from texseg.methods.base import Window
from texseg.storage.readers.gdal import Handle
from texseg.storage.readers.info import ImageInfo, numbered
from texseg.storage.readers.source import ImageFile
from texseg.storage.readers.stored import CMYK, RGB, Plane, Series, Stored, check_whole

_ORIENTATION = 0x0112
_YCC_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)


def list_series(file: ImageFile, driver: str, stack: ExitStack) -> list[Series]:
    chunks = {}
    if driver in ("PNG", "WEBP"):
        with file.location.open() as stream:
            chunks = _chunks(stream, driver == "PNG")
    orientation = _exif_orientation(chunks[b"EXIF"]) if b"EXIF" in chunks else 1
    if b"ACTL" in chunks or b"ANIM" in chunks:
        stored = _frames(file, stack)
    else:
        handle = Handle(file, driver, stack)
        stored = handle.stored()
    if driver == "JPEG":
        tag = handle.call(handle.dataset.tags).get("EXIF_Orientation", "")
        orientation = int(tag) if tag.isdigit() else 1
        space = handle.dataset.tags(ns="IMAGE_STRUCTURE").get("SOURCE_COLOR_SPACE")
        if space in ("CMYK", "YCbCrK"):
            stored = _inks(Handle(file, driver, stack, GDAL_JPEG_TO_RGB="NO").stored(), space)
    info = replace(stored.info, sequential=True)
    if driver == "WEBP":
        check_whole(file.location, info.height * info.width * len(info.bands), "an image")
    stored = replace(stored, info=info, orientation=orientation, alpha_may_be_data=False)
    return [Series([info.shape], lambda level: stored)]


def _exif_orientation(block: bytes) -> int:
    from PIL.Image import Exif

    exif = Exif()
    exif.load(block)
    return int(exif.get(_ORIENTATION, 1))


def _frames(file: ImageFile, stack: ExitStack) -> Stored:
    """An animation, of which GDAL would read the first frame at most."""
    from PIL import Image

    image: Any = Image.open(stack.enter_context(file.location.open()), formats=("PNG", "WEBP"))
    check_whole(file.location, image.height * image.width * 4, "a frame")
    grey = image.mode == "L"
    roles = ("",) if grey else (*RGB, "alpha")

    def read(plane: Plane, bands: Sequence[int], rows: slice, columns: slice) -> Window:
        image.seek(plane[0])
        part = image.crop((columns.start, rows.start, columns.stop, rows.stop))
        pixels = np.atleast_3d(np.asarray(part if grey else part.convert("RGBA")))
        return Window(pixels.transpose(2, 0, 1)[list(bands)], np.ones(pixels.shape[:2], bool))

    planes = {"frame": tuple(range(min(image.n_frames, file.size)))}
    return Stored(
        ImageInfo(image.height, image.width, numbered(list(roles)), "uint8", planes), read, roles
    )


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
        if kind in (b"EXIF", b"ACTL", b"ANIM"):
            found[kind] = stream.read(min(size, 1 << 20))
        stream.seek(end)
    return found
