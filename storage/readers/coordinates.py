"""An image's grid as the coordinate variables that xarray, rioxarray and GDAL understand."""

import json
from typing import Any

import numpy as np

from texseg.arrays import Array
from texseg.storage.readers.info import ImageInfo

Coordinate = tuple[tuple[str, ...], Array, dict[str, Any]]


def grid_coordinates(info: ImageInfo) -> dict[str, Coordinate]:
    """Dimensions, values and attributes of each plane axis and, if known, of the georeferencing.

    Variables on the grid should have the attribute `grid_mapping="spatial_ref"` if that is here.
    """
    found: dict[str, Coordinate] = {
        axis: ((axis,), np.array(indices), {}) for axis, indices in info.planes.items()
    }
    geo = info.geo
    if geo is None:
        return found
    attributes: dict[str, Any] = {"crs_wkt": geo.crs, "spatial_ref": geo.crs} if geo.crs else {}
    if geo.transform:
        a, b, c, d, e, f = geo.transform
        attributes["GeoTransform"] = " ".join(repr(float(n)) for n in (c, a, b, f, d, e))
        if b == d == 0:
            found["x"] = (("x",), c + a * (np.arange(info.width) + 0.5), {"axis": "X"})
            found["y"] = (("y",), f + e * (np.arange(info.height) + 0.5), {"axis": "Y"})
    if geo.gcps:
        points = [
            {
                "type": "Feature",
                "properties": {"id": str(number), "info": "", "row": row, "col": column},
                "geometry": {"type": "Point", "coordinates": place},
            }
            for number, (row, column, *place) in enumerate(geo.gcps, 1)
        ]
        attributes["gcps"] = json.dumps({"type": "FeatureCollection", "features": points})
    if geo.rpcs:
        attributes["rpcs"] = json.dumps(geo.rpcs)
    return found | {"spatial_ref": ((), np.array(0), attributes)}
