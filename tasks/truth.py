"""Read a label map on an image's grid, and score a result against it."""

from collections.abc import Callable
from functools import lru_cache
from math import prod

import numpy as np

from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.metrics import MAX_WHOLE_PIXELS, Overlap, class_scores, evaluate
from texseg.storage.readers import ImageFile, ImageInfo, Location
from texseg.storage.readers.truth import Truth, open_truth
from texseg.storage.store.arrays import ChunkedArray
from texseg.storage.store.schema import CHUNK

_BLOCK_PIXELS = 2**22  # scored at a time


def on_grid(
    truth: Truth, info: ImageInfo, place: Location, regridded: bool
) -> Callable[[slice, slice], Array]:
    """Reads a map of the image or, if that is `regridded`, of the whole file that it came from."""
    if prod(info.plane_shape) > 1:
        raise TexsegError(f"{place} is one plane but its image is a stack; choose with --planes")
    band = lru_cache(maxsize=1)(lambda top, bottom: truth.read(slice(top, bottom)))

    def read_file(rows: slice, columns: slice) -> Array:
        if truth.sequential:
            return np.ma.asanyarray(band(rows.start, rows.stop)[..., columns])
        return truth.read(rows, columns)

    if truth.shape == info.shape:
        return read_file
    x_step, _, left, _, y_step, top = info.to_file
    rows = (top + y_step * (np.arange(info.height) + 0.5)).astype(int)
    columns = (left + x_step * (np.arange(info.width) + 0.5)).astype(int)
    if not regridded or rows[-1] >= truth.shape[0] or columns[-1] >= truth.shape[1]:
        raise TexsegError(
            f"{place} has {truth.shape[1]} × {truth.shape[0]} pixels, "
            f"but its image has {info.width} × {info.height}"
        )

    def read(row_span: slice, column_span: slice) -> Array:
        ys, xs = rows[row_span], columns[column_span]
        block = read_file(slice(ys[0], ys[-1] + 1), slice(xs[0], xs[-1] + 1))
        return block[:, ys[:, None] - ys[0], xs - xs[0]]

    return read


def score(
    labels: ChunkedArray, info: ImageInfo, file: ImageFile, ignore: int | None, regridded: bool
) -> dict[str, float]:
    """Every score of a small map; of a large one, those of the overlap table, block by block."""
    first = tuple(slice(0, 1) for _ in info.planes)

    def found(rows: slice, columns: slice) -> Array:
        block = labels.read((*first, rows, columns))
        return block.reshape(block.shape[-2:])

    with open_truth(file) as truth:
        read = on_grid(truth, info, file.location, regridded)
        if info.height * info.width <= MAX_WHOLE_PIXELS:
            whole = slice(0, info.height), slice(0, info.width)
            return evaluate(found(*whole), read(*whole), ignore=ignore, unlabelled=0)
        table, step = Overlap(), _BLOCK_PIXELS // CHUNK
        for top in range(0, info.height, CHUNK):
            rows = slice(top, min(top + CHUNK, info.height))
            for left in range(0, info.width, step):
                columns = slice(left, min(left + step, info.width))
                true = read(rows, columns)[0]
                table += Overlap.of(found(rows, columns), true, ignore=ignore, unlabelled=0)
    return class_scores(table)
