"""Trace the connected regions of a label map, a band of rows at a time."""

from collections.abc import Iterator

import numpy as np
import shapely
from rasterio import Affine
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
    numbers, polygons = [], []
    for outline, number in shapes(band, band > 0, transform=Affine.translation(0, top)):
        shell, *holes = map(np.array, outline["coordinates"])
        numbers.append(int(number))
        polygons.append(shapely.Polygon(shell, holes))
    return np.array(numbers, int), np.array(polygons, object)


def _without_seams(polygons: Array) -> Array:
    """Drop the corners that joining left along straight edges."""
    simple: Array = shapely.simplify(polygons, 0, preserve_topology=False)
    return simple
