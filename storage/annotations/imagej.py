"""Read ImageJ's regions of interest. Their fields are `name`, `group` and `colour`."""

import re
import struct
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
import shapely
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from shapely import affinity
from shapely.errors import ShapelyError

from texseg.storage.annotations.drawing import Drawing, Feature
from texseg.storage.readers import Location

_LINES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)
_GIVEN_BY_IMAGEJ = re.compile(r"\d{4,}(-\d+)+")  # the name of a ROI that nobody has named
_REPEAT = re.compile(r"(-\d+)+$")  # what the ROI Manager adds to a name that is taken


def read(location: Location, files: Mapping[str, bytes]) -> Drawing:
    features = []
    for name, content in files.items():
        label = name.rpartition("/")[2][: -len(".roi")]
        try:
            features += list(_features(label, ImagejRoi.frombytes(content)))
        except (ValueError, TypeError, IndexError, RuntimeError, struct.error, ShapelyError):
            features.append(Feature(label, None, {}, {}))
    return Drawing(location, features, program="ImageJ")


def _features(label: str, roi: Any) -> Iterator[Feature]:
    name = roi.name or label
    fields = {
        "name": None if _GIVEN_BY_IMAGEJ.fullmatch(name) else _REPEAT.sub("", name),
        "group": roi.group or None,
        "colour": roi.hexcolor(roi.stroke_color),
    }
    # ImageJ counts planes from 1, and 0 is none.
    plane = {axis: at - 1 for axis, at in (("z", roi.z_position), ("t", roi.t_position)) if at > 0}
    if not (plane or roi.c_position) and roi.position > 0:
        plane = {"": roi.position - 1}
    if roi.roitype == ROI_TYPE.POINT and roi.counter_positions is not None:
        for point, at in zip(_shape(roi).geoms, roi.counter_positions.tolist(), strict=True):
            yield Feature(label, point, fields, {"": at - 1} if at else plane)
    else:
        width = roi.float_stroke_width or roi.stroke_width if roi.roitype in _LINES else 1
        yield Feature(label, _shape(roi), fields, plane, max(width, 1))


def _shape(roi: Any) -> Any:
    """An area's coordinates are corners of pixels; those of lines and points are their centres."""
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return None
    if roi.composite:  # a ring within another is a hole
        rings = (shapely.make_valid(shapely.Polygon(each)) for each in roi.coordinates(multi=True))
        return reduce(shapely.symmetric_difference, rings)
    if roi.roitype == ROI_TYPE.OVAL:
        middle = shapely.Point((roi.left + roi.right) / 2, (roi.top + roi.bottom) / 2)
        return affinity.scale(middle.buffer(0.5, 32), roi.right - roi.left, roi.bottom - roi.top)
    points = np.asarray(roi.coordinates(), float)
    if roi.roitype == ROI_TYPE.POINT:
        return shapely.MultiPoint(points + 0.5)
    return shapely.LineString(points + 0.5) if roi.roitype in _LINES else shapely.Polygon(points)
