"""Label a Dask array, as a Dask array."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from texseg.arrays import Array, Floats
from texseg.geometry import Tile
from texseg.read_settings import ReadSettings
from texseg.storage.model import Model
from texseg.storage.readers.in_memory import ArrayImage
from texseg.tasks.label import KINDS, label_tile
from texseg.tasks.sources import calibrated, open_for, probe_tiles
from texseg.tasks.tiling import Grid


def label_lazily(
    image: ArrayImage, settings: ReadSettings, model: Model, grid: Grid, check: bool
) -> dict[str, Any]:
    """The maps of the whole image. With `check`, they fail if it is unsuitable."""
    import dask.array as da
    from dask.delayed import delayed

    # A chunk starts at a multiple of the alignment, and lends its neighbours a whole halo.
    side = -(-max(grid.side, model.halo) // model.alignment) * model.alignment
    spans = [_chunks(size, side, model.halo) for size in grid.shape]
    planes = [(1,) * size for size in grid.plane_shape]
    valid = (
        da.ones((*grid.plane_shape, *grid.shape), dtype=bool)
        if image.valid is None
        else image.valid
    )
    arrays = [image.pixels, da.asarray(valid)[..., None, :, :]]
    depth = {len(planes) + 1 + axis: model.halo * (len(own) > 1) for axis, own in enumerate(spans)}
    overlapped = [
        da.overlap.overlap(array.rechunk((*planes, -1, *spans)), depth, "none") for array in arrays
    ]
    bare = replace(image, pixels=None, valid=None)
    tones = None
    if check:
        spots = [
            [array[(*tile.plane, slice(None), tile.rows, tile.columns)] for array in arrays]
            for tile in probe_tiles(image.info)
        ]
        tones = delayed(partial(_checked_tones, bare, settings, model))(spots)
    stacked = da.map_blocks(
        partial(_label_block, bare, settings, model),
        *overlapped,
        tones,
        chunks=(*planes, (len(KINDS),), *spans),
        meta=np.empty((0,) * image.pixels.ndim, np.float32),
        token="label",
    )
    return {
        name: stacked[..., k, :, :].astype(kind) for k, (name, kind) in enumerate(KINDS.items())
    }


def _chunks(size: int, side: int, least: int) -> tuple[int, ...]:
    """Cut `size` into pieces of `side`. A last piece under `least` joins the one before."""
    count = max((size - max(least, 1)) // side, 0)
    return (*(side,) * count, size - count * side)


def _open(
    bare: ArrayImage, settings: ReadSettings, model: Model, pixels: Array, valid: Array
) -> Any:
    height, width = pixels.shape[-2:]
    block = replace(
        bare,
        pixels=pixels.reshape(-1, height, width),
        valid=valid.reshape(height, width),
        info=replace(bare.info, height=height, width=width, planes={}),
    )
    return calibrated(open_for(block, 0, settings, model.imagery))


def _checked_tones(
    bare: ArrayImage, settings: ReadSettings, model: Model, spots: list[list[Array]]
) -> Floats | None:
    sources = [_open(bare, settings, model, *spot) for spot in spots]
    windows = [source.read((), slice(None), slice(None)) for source in sources]
    model.imagery.check_values(bare.name, sources[0].info, windows)
    return model.change_of_tones(lambda: windows)


def _label_block(
    bare: ArrayImage,
    settings: ReadSettings,
    model: Model,
    pixels: Array,
    valid: Array,
    tones: Floats | None,
    block_info: Any = None,
) -> Array:
    own = block_info[None]
    starts = [model.halo * (at > 0) for at in own["chunk-location"][-2:]]
    core = (slice(at, at + size) for at, size in zip(starts, own["chunk-shape"][-2:], strict=True))
    source, (top, left) = _open(bare, settings, model, pixels, valid), own["array-location"][-2:]
    origin = top[0] - starts[0], left[0] - starts[1]
    maps, _ = label_tile(source, model, Tile((), *core), tones, origin)
    return np.array([maps[name] for name in KINDS], np.float32).reshape(own["chunk-shape"])
