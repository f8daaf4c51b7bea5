"""Trace the connected regions of a label map, a band of rows at a time."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from rasterio.features import shapes

from texseg.arrays import Array, Labels


class _Piece(NamedTuple):
    """What has been seen of a region. Its holes are final, so they are kept out of later unions."""

    number: int
    filled: Any
    holes: list[Any]

    @classmethod
    def of(cls, number: int, polygon: Any) -> Self:
        shell, *holes = shapely.get_rings(polygon)
        return cls(number, shapely.Polygon(shell), holes)


def trace(bands: Iterator[Labels]) -> Iterator[tuple[Array, Array]]:
    """Batches of class numbers and polygons, in pixels, from full-width bands, top to bottom.

    A polygon is a whole region of pixels that share edges. It is given once the sweep has passed
    it, so memory holds one band and the regions that reach it.
    """
    pieces: list[_Piece] = []
    top = 0
    for band in bands:
        numbers, polygons = _outlines(band, top)
        _, first, _, last = shapely.bounds(polygons).T
        joins = (first == top) & np.isin(numbers, [piece.number for piece in pieces])
        top += len(band)
        starts = ~joins & (last == top)
        yield numbers[~joins & ~starts], polygons[~joins & ~starts]
        pieces = _joined([*pieces, *map(_Piece.of, numbers[joins], polygons[joins])])
        yield _finished([piece for piece in pieces if piece.filled.bounds[3] < top])
        pieces = [piece for piece in pieces if piece.filled.bounds[3] == top]
        pieces += map(_Piece.of, numbers[starts], polygons[starts])
    yield _finished(pieces)


def _joined(pieces: list[_Piece]) -> list[_Piece]:
    """Make one of the pieces of a class that share an edge."""
    joined = []
    for number in sorted({piece.number for piece in pieces}):
        _, filled, holes = zip(*(piece for piece in pieces if piece.number == number), strict=True)
        inner_points = shapely.STRtree(shapely.point_on_surface(filled))
        for polygon in shapely.get_parts(shapely.union_all(filled)):
            shell, *new = shapely.get_rings(polygon)
            old = chain.from_iterable(holes[k] for k in inner_points.query(polygon, "contains"))
            joined.append(_Piece(number, shapely.Polygon(shell), [*old, *_without_seams(new)]))
    return joined


def _finished(pieces: list[_Piece]) -> tuple[Array, Array]:
    polygons = [
        shapely.polygons(_without_seams(piece.filled.exterior), piece.holes or None)
        for piece in pieces
    ]
    return np.array([piece.number for piece in pieces], int), np.array(polygons, object)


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


def _without_seams(rings: Any) -> Any:
    """Drop the corners that joining left along straight edges."""
    return shapely.simplify(rings, 0, preserve_topology=False)
