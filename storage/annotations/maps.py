"""Read rasters of classes: grey, palette or colour images and stacks, and BSDS `.mat` files."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.geometry import Plane, Window
from texseg.metrics.overlap import class_numbers, colour_codes
from texseg.read_settings import ReadSettings
from texseg.storage.annotations.finding import LOSSY, extension_of
from texseg.storage.readers import ImageFile, ImageInfo, Location, Source
from texseg.storage.readers.appearance import in_colour, upright, with_bands
from texseg.storage.readers.formats import list_series
from texseg.storage.readers.info import numbered
from texseg.storage.readers.location import parsing

COLOUR = "colour"  # the name of the band of a map that is painted in colours


def open_map(file: ImageFile) -> Source:
    """Class numbers, with a band for each labeller. Transparent and nodata pixels are invalid."""
    location, extension = file.location, extension_of(file.location.name)
    if extension in LOSSY:
        raise TexsegError(
            f"{location} is a JPEG, whose compression changes class numbers; save the map as PNG"
        )
    with location.blamed(), ExitStack() as stack:
        source = _open_bsds(location) if extension == "mat" else _open_image(file, stack)
        return replace(source, resources=stack.pop_all())


def read_map(file: ImageFile) -> Array:
    """A whole map of one plane, as masked `(labeller, y, x)`."""
    with open_map(file) as source:
        return read_whole(source, file.location)


def read_whole(source: Source, location: Location) -> Array:
    """As `read_map`, of a map that is open."""
    info = source.info
    first, *others = info.each_plane()
    if others:
        raise TexsegError(f"{location} has {len(others) + 1} planes; score one of them")
    return as_masked(source.read(first, slice(0, info.height), slice(0, info.width)))


def as_masked(window: Window) -> Array:
    return np.ma.masked_array(window.pixels, np.broadcast_to(~window.valid, window.pixels.shape))


def _open_image(file: ImageFile, stack: ExitStack) -> Source:
    location, stored = file.location, list_series(file, stack)[0].open(0)
    if stored.palette is not None and not _is_grey_scale(stored.palette):
        stored = replace(stored, palette=None)  # the indices are the class numbers
    source = upright(with_bands(in_colour(stored), ReadSettings(), location), stored.orientation)
    if (count := len(source.info.bands)) not in (1, 3):
        raise TexsegError(f"{location} has {count} bands; a map of classes is grey, palette or RGB")

    def read(plane: Plane, rows: slice, columns: slice) -> Window:
        with location.blamed():
            window = source.read(plane, rows, columns)
        bands, _ = class_numbers(
            np.where(window.valid, window.pixels, False), None, f"map {location}"
        )
        return Window(colour_codes(bands)[None] if count == 3 else bands, window.valid)

    names = (COLOUR if count == 3 else "1",)
    return Source(replace(source.info, bands=names, dtype="int64", scales=(), offsets=()), read)


def _is_grey_scale(palette: Array) -> bool:
    """Whether a palette only lists the levels of a grey image, as PNG optimisers write it."""
    levels = np.trim_zeros(palette[:, 0], "b")
    return bool((palette[:, :3] == palette[:, :1]).all()) and 0 < len(set(levels)) == len(levels)


def _open_bsds(location: Location) -> Source:
    from scipy.io import loadmat

    with location.open() as stream:
        contents = loadmat(stream, variable_names=["groundTruth"])
    if "groundTruth" not in contents:
        raise TexsegError(
            f"{location} has no variable groundTruth, as BSDS files do; save the map as PNG"
        )
    with parsing("groundTruth"):
        maps = np.stack([one["Segmentation"].item() for one in contents["groundTruth"].ravel()])
    count, height, width = maps.shape

    def read(_: Plane, rows: slice, columns: slice) -> Window:
        return Window(maps[:, rows, columns], np.ones((height, width), bool)[rows, columns])

    return Source(ImageInfo(height, width, numbered([None] * count), maps.dtype.name), read)
