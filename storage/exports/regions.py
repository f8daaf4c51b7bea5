"""Trace the connected regions of a label map, a band of rows at a time."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import shapely
from rasterio.features import shapes

from texseg.arrays import Array, Labels


def trace(bands: Iterator[Labels]) -> Iterator[tuple[Array, Array]]:
    """Batches of class numbers and polygons, in pixels, from full-width bands, top to bottom.

    A polygon is a whole region of pixels that share edges. It is given once the sweep has passed
    it, so memory holds one band and the regions that reach it.
    """
    numbers, polygons, top = np.empty(0, int), np.empty(0, object), 0
    for band in bands:
        new_numbers, new = _outlines(band, top)
        joins = shapely.bounds(new)[:, 1] == top
        parts = [(new_numbers[~joins], new[~joins])]
        for number in np.union1d(numbers, new_numbers[joins]):
            pieces = [*polygons[numbers == number], *new[joins & (new_numbers == number)]]
            joined = shapely.get_parts(shapely.union_all(pieces))
            parts.append((np.full(len(joined), number), joined))
        numbers, polygons = (np.concatenate(column) for column in zip(*parts, strict=True))
        top += len(band)
        ended = shapely.bounds(polygons)[:, 3] < top
        yield numbers[ended], _without_seams(polygons[ended])
        numbers, polygons = numbers[~ended], polygons[~ended]
    yield numbers, _without_seams(polygons)


def _outlines(band: Labels, top: int) -> tuple[Array, Array]:
    """GDAL's time goes by the pixel, so it is given one of each run of equal rows or columns."""
    ys = _edges((band[1:] != band[:-1]).any(axis=1))
    xs = _edges((band[:, 1:] != band[:, :-1]).any(axis=0))
    band = band[ys[:-1]].take(xs[:-1], axis=1)
    found = list(shapes(band, None if band.all() else band > 0))
    if not found:
        return np.empty(0, int), np.empty(0, object)
    outlines = [outline["coordinates"] for outline, _ in found]
    rings = list(chain.from_iterable(outlines))
    x, y = np.fromiter(chain.from_iterable(chain.from_iterable(rings)), float).reshape(-1, 2).T
    corners = np.column_stack([xs[x.astype(int)], ys[y.astype(int)] + top]).astype(float)
    offsets = [np.cumsum([0, *map(len, parts)]) for parts in (rings, outlines)]
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, corners, offsets)
    return np.array([number for _, number in found], int), polygons


def _edges(differs: Array) -> Array:
    """Where each run starts and the last ends, given which items differ from the one before."""
    return np.flatnonzero(np.r_[True, differs, True])


def _without_seams(polygons: Array) -> Array:
    """Drop the corners that joining left along straight edges."""
    simple: Array = shapely.simplify(polygons, 0, preserve_topology=False)
    return simple
