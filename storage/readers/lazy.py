"""An image as an xarray Dataset whose pixels are read when they are asked for."""

import os
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.base import tokenize

from texseg.arrays import Array
from texseg.read_settings import ReadSettings
from texseg.storage.readers.coordinates import grid_coordinates
from texseg.storage.readers.finding import locate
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
    dtype, count = np.dtype(info.dtype), len(info.bands)
    area = _CHUNK_BYTES // (dtype.itemsize * (count + 1))
    width = info.width if info.sequential else max(int(area**0.5) // 512, 1) * 512
    height = max(area // width // 512 * 512 or area // width, 1)
    leading = len(info.planes)
    chunks = da.core.normalize_chunks(
        (*(1,) * leading, -1, height, width), (*info.plane_shape, count + 1, *info.shape)
    )
    # Validity rides along as a last band, so that asking for both decodes the file once.
    both = da.map_blocks(
        partial(_read_block, file, series, settings),
        name=f"read-{tokenize(file.uri, file.fingerprint, series, settings.model_dump_json())}",
        chunks=chunks,
        meta=np.empty((0,) * len(chunks), dtype),
    )
    variables = {
        "image": ((*info.planes, "band", "y", "x"), both[..., :count, :, :]),
        "valid": ((*info.planes, "y", "x"), both[..., count, :, :] != 0),
    }
    coordinates: dict[str, Any] = {"band": list(info.bands), **grid_coordinates(info)}
    dataset = xr.Dataset(variables, coordinates, {"name": file.name, "info": info.to_json()})
    if "spatial_ref" in coordinates:
        for variable in dataset.data_vars.values():
            variable.attrs["grid_mapping"] = "spatial_ref"
    return dataset


def _read_block(file: ImageFile, series: int, settings: ReadSettings, block_info: Any) -> Array:
    *planes, _, rows, columns = block_info[None]["array-location"]
    with open_source(file, series, settings) as source:
        window = source.read(tuple(at for at, _ in planes), slice(*rows), slice(*columns))
    both = np.concatenate([window.pixels, window.valid[None]])
    return both.reshape(block_info[None]["chunk-shape"])
