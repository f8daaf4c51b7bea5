"""Regions as GeoPackage or GeoJSON: on the ground if there is a CRS, else in the file's pixels."""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.control import GroundControlPoint
from rasterio.transform import GCPTransformer
from rasterio.warp import transform_geom

from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.storage.exports.regions import trace
from texseg.storage.exports.result import Result
from texseg.storage.readers import ImageInfo
from texseg.storage.readers.info import apply

_BATCH = 200_000  # corners that are gathered for one write; opening a GeoPackage takes 5 ms
_STRAIGHT = 64  # pixels; a longer edge is divided before it is bent into another projection

# Pixel coordinates are meant to have none.
warnings.filterwarnings("ignore", "'crs' was not provided")


def write_geopackage(result: Result, path: Path) -> None:
    """One layer, `classes`, in the image's own CRS."""
    from pyogrio import read_info
    from pyogrio.errors import DataLayerError, DataSourceError
    from pyogrio.raw import write

    crs, classes = _crs(result.info), result.classes
    for plane, numbers, polygons in _regions(result):
        entries = [classes[number] for number in numbers]
        fields = {
            "class": numbers.astype(np.int32),
            "name": np.array([entry["name"] for entry in entries], object),
            "colour": np.array([entry["colour"] for entry in entries], object),
            "pixels": shapely.area(polygons).astype(np.int64),
            **{axis: np.full(len(numbers), at, np.int32) for axis, at in plane.items()},
        }
        if len(numbers) or not path.exists():
            shapes = shapely.to_wkb(_placed(polygons, result.info))
            layer = {"layer": "classes", "driver": "GPKG", "geometry_type": "Polygon", "crs": crs}
            columns = list(fields.values()), list(fields)
            try:
                write(path, shapes, *columns, append=path.exists(), **layer)
            except (DataLayerError, DataSourceError) as error:
                cause = str(error).rpartition("failed: ")[2]
                raise OSError(
                    f"a GeoPackage could not be written ({cause}); is the disk full?"
                ) from error
    # GDAL builds the index as it closes the file, and does not report a failure then.
    if not read_info(path)["capabilities"]["fast_spatial_filter"]:
        raise OSError("a GeoPackage could not be written in full; is the disk full?")


def write_geojson(result: Result, path: Path) -> None:
    """Longitude and latitude, as RFC 7946 demands; or annotations that QuPath imports."""
    with path.open("w", encoding="utf-8") as stream:
        stream.write('{"type":"FeatureCollection","features":[')
        for count, feature in enumerate(_features(result)):
            stream.write(",\n" if count else "\n")
            stream.write(json.dumps(feature, separators=(",", ":"), ensure_ascii=False))
        stream.write("\n]}\n")


def _features(result: Result) -> Iterator[dict[str, Any]]:
    crs, classes = _crs(result.info), result.classes
    for plane, numbers, polygons in _regions(result):
        areas = shapely.area(polygons)
        placed = _placed(shapely.segmentize(polygons, _STRAIGHT) if crs else polygons, result.info)
        geometries = [json.loads(text) for text in shapely.to_geojson(placed)]
        if crs and geometries:
            try:
                geometries = transform_geom(crs, "EPSG:4326", geometries, precision=9)
            except Exception as error:  # rasterio does not export the class of GDAL's errors
                raise TexsegError(
                    "its CRS does not convert to longitude and latitude; export it as gpkg"
                ) from error
        for number, area, geometry in zip(numbers.tolist(), areas, geometries, strict=True):
            name, colour = classes[number]["name"], classes[number]["colour"]
            properties = {"class": number, "name": name, "colour": colour, "pixels": int(area)}
            if not crs:
                classification = {"name": name, "color": list(bytes.fromhex(colour[1:]))}
                properties |= {"objectType": "annotation", "classification": classification}
            if plane and not crs:
                z = plane.get("z", 0)
                t = next((at for axis, at in plane.items() if axis != "z"), 0)
                geometry["plane"] = {"c": -1, "z": z, "t": t}
            yield {"type": "Feature", "geometry": geometry, "properties": properties | plane}


def _regions(result: Result) -> Iterator[tuple[dict[str, int], Array, Array]]:
    """Batches of class numbers and polygons, after their plane. Each plane has at least one."""
    for plane in result.info.each_plane():
        numbers, polygons = np.empty(0, int), np.empty(0, object)
        for more_numbers, more in trace(result.label_bands(plane)):
            if shapely.get_num_coordinates(polygons).sum() > _BATCH:
                yield result.plane_name(plane), numbers, polygons
                numbers, polygons = numbers[:0], polygons[:0]
            numbers, polygons = np.append(numbers, more_numbers), np.append(polygons, more)
        yield result.plane_name(plane), numbers, polygons


def _crs(info: ImageInfo) -> str | None:
    geo = info.geo
    return geo.crs if geo and (geo.transform or len(geo.gcps) > 2) else None


def _placed(polygons: Array, info: ImageInfo) -> Array:
    """From the result's pixels to the coordinates of `_crs`, with outer rings anticlockwise."""

    def move(points: Array) -> Array:
        geo = info.geo
        if not (geo and _crs(info) and len(points)):
            return np.column_stack(apply(info.to_file, *points.T))
        if geo.transform:
            return np.column_stack(apply(geo.transform, *points.T))
        with GCPTransformer([GroundControlPoint(*point) for point in geo.gcps]) as fitted:
            return np.column_stack(fitted.xy(points[:, 1], points[:, 0], offset="ul"))

    moved: Array = shapely.orient_polygons(shapely.transform(polygons, move))
    return moved
