"""Put the shapes of a drawing on an image's pixels."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import shapely
from rasterio import Affine
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.errors import CRSError
from rasterio.features import rasterize
from rasterio.transform import GCPTransformer
from rasterio.warp import transform

from texseg.arrays import Array, Integers
from texseg.errors import TexsegError
from texseg.geometry import Plane
from texseg.storage.annotations.drawing import Drawing, Feature
from texseg.storage.readers import ImageInfo
from texseg.storage.readers.info import apply, invert

Move = Callable[[Array], Array]  # of `(n, 2)` points

_STEPS = 32  # pieces of an image's side: a straight line in one CRS is a curve in another
_ANY = -1  # in place of a plane's index


@dataclass(frozen=True, eq=False)
class Shapes:
    """The features that touch an image, as areas in its pixels. Small ones lie on top.

    Attributes:
        indices: Each one's place in the drawing.
        planes: `(n, axis)`, the position of each along the axes of the image, or `_ANY`.
    """

    indices: Integers
    planes: Integers
    tree: Any

    @classmethod
    def of(cls, drawing: Drawing, info: ImageInfo, is_mask: bool = False) -> Self:
        """A mask has only polygons. If it names no plane, it is for all of them."""
        indices, shapes = _in_pixels(drawing, info)
        if is_mask:
            areas = shapely.get_dimensions(shapes) == 2
            indices, shapes = indices[areas], shapes[areas]
        else:
            widths = [drawing.features[index].width / abs(info.to_file[0]) for index in indices]
            shapes = np.array(list(map(_as_area, shapes, widths)), object)
        everywhere = is_mask and not drawing.names_planes
        positions = [
            [_ANY] * len(info.planes) if everywhere else _plane_of(drawing, index, info, is_mask)
            for index in indices
        ]
        inside = shapely.intersects(
            shapes, shapely.box(1e-6, 1e-6, info.width - 1e-6, info.height - 1e-6)
        )
        kept = [
            k
            for k in np.argsort(-shapely.area(shapes), kind="stable")
            if inside[k] and positions[k] is not None
        ]
        planes = np.array([positions[k] for k in kept], int).reshape(len(kept), len(info.planes))
        return cls(indices[kept], planes, shapely.STRtree(shapes[kept]))

    def near(self, plane: Plane, rows: slice, columns: slice) -> Integers:
        """Those whose bounds meet a window, from the bottom up."""
        found = np.sort(
            self.tree.query(shapely.box(columns.start, rows.start, columns.stop, rows.stop))
        )
        planes = self.planes[found]
        return np.asarray(found[((planes == plane) | (planes == _ANY)).all(axis=1)])

    def paint(self, codes: Integers, plane: Plane, rows: slice, columns: slice) -> Array:
        """`(y, x)`: the code of the feature over each pixel's centre, or 0."""
        size, near = (
            (rows.stop - rows.start, columns.stop - columns.start),
            self.near(plane, rows, columns),
        )
        if not len(near := near[codes[self.indices[near]] > 0]):
            return np.zeros(size, np.uint8)
        pairs = [
            (part, code)
            for shape, code in zip(
                self.tree.geometries[near], codes[self.indices[near]].tolist(), strict=True
            )
            for part in shapely.get_parts(shape)
            if part.area
        ]
        corner = Affine.translation(columns.start, rows.start)
        painted: Array = rasterize(pairs, size, transform=corner, dtype="uint8")
        return painted


def outline_in(info: ImageInfo, other: ImageInfo) -> Any:
    """The edge of the grid `info`, as a polygon in the pixels of a raster of its file or ground."""
    outline = _outline(info)
    if info.geo and other.geo and info.geo.transform and other.geo.transform:
        on_ground = shapely.transform(outline, _ground(info)[0])
        projected = shapely.transform(on_ground, _projection(info.geo.crs, other.geo.crs))
        return shapely.transform(projected, _ground(other)[1])
    return shapely.transform(outline, _affine(info.to_file))


def _in_pixels(drawing: Drawing, info: ImageInfo) -> tuple[Integers, Array]:
    """The features near an image, and their shapes in its pixels."""
    tree, geo = drawing.tree, info.geo
    if not len(tree):
        return np.empty(0, int), np.empty(0, object)
    west, south, east, north = drawing.bounds
    if geo and (geo.transform or (len(geo.gcps) > 2 and geo.crs)) and not drawing.program:
        crs = drawing.crs or ("OGC:CRS84" if drawing.is_geojson else None)
        # GeoJSON counts as longitude and latitude, but is often saved in the image's own CRS.
        if not drawing.crs and np.abs(drawing.bounds).max() > 360:
            crs = None
        outward, inward = _ground(info)
        moves = [outward, _projection(geo.crs, crs)], [_projection(crs, geo.crs), inward]
    else:
        is_areas = (shapely.get_dimensions(tree.geometries) == 2).any()
        if not drawing.program and is_areas and max(east - west, north - south) < 1:
            raise TexsegError(
                f"{drawing.location} is in map coordinates, but its image has no georeferencing"
            )
        # QGIS shows a plain picture below the x axis.
        flip = _affine((1, 0, 0, 0, -1 if south + north < 0 and not drawing.program else 1, 0))
        moves = [_affine(info.to_file), flip], [flip, _affine(invert(info.to_file))]
    try:
        outline = _moved(_outline(info), moves[0])
        bounds = shapely.bounds(outline)
        wraps = not np.isfinite(bounds).all() or not outline.is_valid or 180 < bounds[2] <= 360
        step = np.inf if wraps else (bounds[2:] - bounds[:2]).max() / _STEPS
        near = shapely.box(*drawing.bounds) if wraps else shapely.box(*bounds).buffer(step)
        indices = np.sort(tree.query(near))
        shapes = tree.geometries[indices]
        if geo and not wraps:  # what lies far outside may have no place in the image's CRS
            large = ~shapely.covers(near, shapely.envelope(shapes)) & (
                shapely.length(shapes) > step
            )
            shapes[large] = shapely.intersection(shapely.make_valid(shapes[large]), near)
            shapes = shapely.segmentize(shapes, step)
        shapes = _moved(shapes, moves[1])
    except CRSError as error:
        raise TexsegError(f"{drawing.location} has a CRS that cannot be used: {error}") from None
    finite = np.isfinite(shapely.bounds(shapes)).all(axis=-1)
    return indices[finite], shapes[finite]


def _as_area(shape: Any, width: float) -> Any:
    """A point becomes its pixel and a line a band. A speck becomes the pixel that holds it."""
    if shapely.get_type_id(shape) > shapely.GeometryType.POLYGON:
        parts = [_as_area(part, width) for part in shapely.get_parts(shape) if not part.is_empty]
        return shapely.multipolygons(shapely.get_parts(parts))
    if shape.area >= 4:
        return shape
    if shape.length >= 1 and not shape.area:
        # A shade over half a pixel, so that a line along the edges of pixels still has some.
        return shapely.buffer(shape, max(width, 1) / 2 + 1e-3, quad_segs=2)
    x, y = np.floor(shapely.get_coordinates(shapely.point_on_surface(shape))[0])
    pixel = shapely.box(x, y, x + 1, y + 1)
    return shapely.multipolygons([shape, pixel]) if shape.area else pixel


def _plane_of(drawing: Drawing, index: int, info: ImageInfo, is_mask: bool) -> list[int] | None:
    """A feature's position along each axis of the image; None if its plane is not among them."""
    feature = drawing.features[index]
    named, axes = _named_planes(feature, info), list(info.planes)
    # A program calls z what the file may call pages or time, and t any other axis.
    spare = [axis for axis in axes if axis not in named]
    for name in sorted(named.keys() - set(axes), key=lambda name: not named[name]):
        if spare:
            longest = max(spare, key=lambda axis: max(info.planes[axis]))
            spare.remove(longest)
            named[longest] = named[name]
        elif named[name] and name:
            return None
    position = []
    for axis, indices in info.planes.items():
        at = named.get(axis, 0 if drawing.program == "QuPath" else None)  # it omits the first
        if at is None and len(indices) > 1 and not is_mask:
            raise TexsegError(
                f"{drawing.location} does not say which plane of the stack its feature "
                f"{feature.label} is on; give it a field {axis}, or choose one with --planes"
            )
        if at is not None and at not in indices:
            return None
        position.append(_ANY if at is None else indices.index(at))
    return position


def _named_planes(feature: Feature, info: ImageInfo) -> dict[str, int]:
    """A layer names planes in fields that are called like the axes, as texseg's exports do."""
    fields = {name.lower(): value for name, value in feature.fields.items()}
    given = {axis: fields.get(axis.lower()) for axis in info.planes}
    whole = {
        axis: int(at) for axis, at in given.items() if isinstance(at, int | float) and at % 1 == 0
    }
    return whole or dict(feature.plane)


def _outline(info: ImageInfo) -> Any:
    return shapely.box(0, 0, info.width, info.height).segmentize(max(info.shape) / _STEPS)


def _moved(shapes: Any, moves: list[Move]) -> Any:
    for move in moves:
        shapes = shapely.transform(shapes, move)
    return shapes


def _affine(matrix: Any) -> Move:
    return lambda points: np.column_stack(apply(matrix, *points.T))


def _ground(info: ImageInfo) -> tuple[Move, Move]:
    """From a georeferenced image's pixels to its CRS, and back."""
    assert info.geo
    if matrix := info.geo.transform:
        return _affine(matrix), _affine(invert(matrix))
    controls = [GroundControlPoint(*point) for point in info.geo.gcps]

    def fitted(to_ground: bool, points: Array) -> Array:
        if not len(points):
            return points
        with GCPTransformer(controls) as fit:
            if to_ground:
                return np.column_stack(fit.xy(points[:, 1], points[:, 0], offset="ul"))
            return np.column_stack(fit.rowcol(*points.T, op=float)[::-1])

    return partial(fitted, True), partial(fitted, False)


def _projection(crs: str | None, target: str | None) -> Move:
    """If any point has no place in the target, all become NaN."""

    def move(points: Array) -> Array:
        if not (crs and target and len(points)) or crs == target:
            return points
        with suppress(CPLE_BaseError):
            return np.column_stack(transform(crs, target, *points.T))
        return np.full_like(points, np.nan)

    return move
