"""Keep only the pixels that a raster or a set of polygons marks."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from texseg.arrays import Array, Mask
from texseg.errors import TexsegError
from texseg.geometry import Plane, Window
from texseg.read_settings import ReadSettings
from texseg.storage.readers.finding import Finder
from texseg.storage.readers.formats import EXTENSIONS
from texseg.storage.readers.info import ImageInfo, apply, invert
from texseg.storage.readers.location import Location
from texseg.storage.readers.opening import open_source
from texseg.storage.readers.regrid import aligned, with_planes
from texseg.storage.readers.source import ImageFile, Source

_POLYGONS = frozenset(("geojson", "json", "gpkg", "shp", "fgb"))
Marks = Callable[[Plane, slice, slice], Mask]


def mask_finder(mask: Location) -> Callable[[ImageFile], ImageFile | None]:
    """Gives each image its mask: the one file, or the file in a folder that is named like it."""
    finder = Finder(extensions=EXTENSIONS | _POLYGONS)
    if one := finder.one(mask):
        return lambda file: one
    by_stem: dict[str, list[ImageFile]] = {}
    for found in finder.find(mask):
        by_stem.setdefault(_stem(found.name), []).append(found)

    def find(file: ImageFile) -> ImageFile | None:
        for stem in (file.name, _stem(file.name), _stem(file.location.name)):
            if found := by_stem.get(stem):
                return next((each for each in found if each.name == file.name), found[0])
        return None

    return find


def _stem(name: str) -> str:
    return re.sub(r"\.[^./]*$", "", name)


def masked(
    source: Source, full: tuple[int, int], file: ImageFile, settings: ReadSettings, stack: ExitStack
) -> Source:
    """`source`, valid only where its mask says. `full` is the shape of the whole file."""
    mask = file.mask or mask_finder(Location.parse(settings.mask or ""))(file)
    if mask is None:
        raise TexsegError(
            f"{file.location} has no mask in {Location.parse(settings.mask or '')}; "
            f"add one named like {_stem(file.name)}.png"
        )
    info = source.info
    if mask.location.name.rpartition(".")[2].lower() in _POLYGONS:
        marks, overlaps = _polygon_marks(mask, info)
        if not overlaps:
            info = replace(info, notes=(*info.notes, f"no polygon of {mask.name} touches it"))
    else:
        raster = stack.enter_context(open_source(mask))
        if raster.info.planes:
            raster = with_planes(raster, settings.planes, mask.location)
        marks = _raster_marks(raster, info, full, f"{mask.location}, the mask of {file.name},")
        info = replace(info, sequential=info.sequential or raster.info.sequential)

    def read(plane: Plane, rows: slice, columns: slice) -> Window:
        window = source.read(plane, rows, columns)
        used = marks(plane, rows, columns) != settings.invert_mask
        return Window(window.pixels, window.valid & used)

    return Source(info, read)


def _raster_marks(raster: Source, info: ImageInfo, full: tuple[int, int], what: str) -> Marks:
    stacked = bool(raster.info.planes)
    if stacked and raster.info.plane_shape != info.plane_shape:
        raise TexsegError(f"{what} must have one plane, or as many as the image")
    on_grid = aligned(raster, info, full, what)

    def marks(plane: Plane, rows: slice, columns: slice) -> Mask:
        window = on_grid.read(plane if stacked else (), rows, columns)
        marked: Mask = window.valid & window.pixels.any(axis=0)
        return marked

    return marks


def _polygon_marks(mask: ImageFile, info: ImageInfo) -> tuple[Marks, bool]:
    """Marks the pixels whose centres are inside; and whether any polygon touches the image."""
    import shapely
    from rasterio import Affine
    from rasterio.features import rasterize
    from rasterio.warp import transform

    polygons, crs = _read_polygons(mask)
    geo = info.geo

    def to_pixels(points: Array) -> Array:
        x, y = points.T
        if not (geo and geo.transform):
            return np.column_stack(apply(invert(info.to_file), x, y))
        if crs and geo.crs:
            x, y = np.array(transform(crs, geo.crs, x, y))
        return np.column_stack(apply(invert(geo.transform), x, y))

    with mask.location.blamed():
        polygons = shapely.transform(polygons, to_pixels)
    tree = shapely.STRtree(polygons[np.isfinite(shapely.bounds(polygons)).all(axis=1)])

    def marks(plane: Plane, rows: slice, columns: slice) -> Mask:
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        near = tree.query(shapely.box(columns.start, rows.start, columns.stop, rows.stop))
        if not len(near):
            return np.zeros(shape, bool)
        corner = Affine.translation(columns.start, rows.start)
        inside: Array = rasterize(tree.geometries[near], shape, transform=corner, dtype="uint8")
        return inside > 0

    return marks, len(tree.query(shapely.box(0, 0, info.width, info.height))) > 0


@lru_cache(maxsize=2)
def _read_polygons(mask: ImageFile) -> tuple[Any, str | None]:
    import shapely
    from pyogrio import list_layers
    from pyogrio.raw import read

    with mask.location.blamed():
        content: str | bytes = mask.uri
        is_json = mask.location.name.lower().endswith("json")
        if is_json or not mask.location.is_local:
            with mask.location.open() as stream:
                content = stream.read().removeprefix(b"\xef\xbb\xbf")
            if content.lstrip().startswith(b"["):  # QuPath saves a bare list
                content = b'{"type": "FeatureCollection", "features": %b}' % content
        layers = [index for index, (_, kind) in enumerate(list_layers(content)) if kind]
        if len(layers) != 1:
            raise TexsegError(f"{mask.location} has {len(layers)} layers; save the mask's alone")
        about, _, geometries, _ = read(content, layer=layers[0], columns=[], force_2d=True)
    shapes = shapely.from_wkb(geometries)
    polygons = shapes[shapely.get_dimensions(shapes) == 2]
    if len(shapes) and not len(polygons):
        raise TexsegError(f"{mask.location} holds points or lines; a mask needs polygons")
    # GeoJSON counts as longitude and latitude, but is often saved in the image's own CRS.
    unstated = (
        is_json and about["crs"] == "EPSG:4326" and (abs(shapely.bounds(polygons)) > 360).any()
    )
    return polygons, None if unstated else about["crs"]
