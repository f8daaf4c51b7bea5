"""An image as an xarray Dataset whose pixels are read when they are asked for."""

import os
from functools import partial
from itertools import accumulate, pairwise, product
from operator import itemgetter
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.base import tokenize

from texseg.arrays import Array
from texseg.geometry import Plane
from texseg.read_settings import ReadSettings
from texseg.storage.readers.coordinates import grid_coordinates
from texseg.storage.readers.finding import locate
from texseg.storage.readers.info import ImageInfo
from texseg.storage.readers.location import Location
from texseg.storage.readers.opening import open_source
from texseg.storage.readers.source import ImageFile

_CHUNK_BYTES = 64 << 20


def locate_series(path: str | os.PathLike[str]) -> tuple[ImageFile, int]:
    """The file and the series that `file` or `file#k` names."""
    text = os.fspath(path)
    stem, mark, series = text.rpartition("#")
    if mark and series.isdecimal() and not os.path.lexists(text):
        return locate(Location.parse(stem)), int(series)
    return locate(text), 0


def open_dataset(file: ImageFile, series: int, settings: ReadSettings) -> xr.Dataset:
    """`image (..., band, y, x)` in the file's values and `valid (..., y, x)`, backed by Dask.

    `attrs["info"]` holds `ImageInfo.to_json()`. No file is held open between reads.
    """
    with open_source(file, series, settings) as source:
        info = source.info
    token = tokenize(file.uri, file.fingerprint, series, settings.model_dump_json())
    image, valid = _arrays(partial(_read, file, series, settings), info, token)
    variables = {
        "image": ((*info.planes, "band", "y", "x"), image),
        "valid": ((*info.planes, "y", "x"), valid),
    }
    coordinates: dict[str, Any] = {"band": list(info.bands), **grid_coordinates(info)}
    dataset = xr.Dataset(variables, coordinates, {"name": file.name, "info": info.to_json()})
    if "spatial_ref" in coordinates:
        for variable in dataset.data_vars.values():
            variable.attrs["grid_mapping"] = "spatial_ref"
    return dataset


def _arrays(read: Any, info: ImageInfo, token: str) -> tuple[da.Array, da.Array]:
    """The pixels and their validity. A chunk of each comes from one read, so is decoded once."""
    sizes = da.core.normalize_chunks(_chunk_shape(info), info.shape)
    spans = [[slice(*ends) for ends in pairwise(accumulate(axis, initial=0))] for axis in sizes]
    image: dict[Any, Any] = {}
    valid: dict[Any, Any] = {}
    for plane, (i, rows), (j, columns) in product(info.each_plane(), *map(enumerate, spans)):
        key = (f"read-{token}", *plane, i, j)
        image[key] = valid[key] = (partial(read, plane, rows, columns),)
        image[f"image-{token}", *plane, 0, i, j] = (itemgetter(0), key)
        valid[f"valid-{token}", *plane, i, j] = (itemgetter(1), key)
    planes = [(1,) * size for size in info.plane_shape]
    return (
        da.Array(image, f"image-{token}", (*planes, (len(info.bands),), *sizes), info.dtype),
        da.Array(valid, f"valid-{token}", (*planes, *sizes), bool),
    )


def _chunk_shape(info: ImageInfo) -> tuple[int, int]:
    area = _CHUNK_BYTES // (np.dtype(info.dtype).itemsize * len(info.bands))
    if info.sequential:  # a JPEG or PNG is decoded from its top for each chunk, so these are larger
        rows = 2 * area // info.width
        return rows // 512 * 512 or max(rows, 1), info.width
    side = max(int(area**0.5) // 512, 1) * 512
    return side, side


def _read(
    file: ImageFile, series: int, settings: ReadSettings, plane: Plane, rows: slice, columns: slice
) -> tuple[Array, Array]:
    with open_source(file, series, settings) as source:
        window = source.read(plane, rows, columns)
    leading = (None,) * len(plane)
    return window.pixels[leading], window.valid[leading]
