"""Polygons, lines and points, whatever program drew them."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from texseg.errors import TexsegError
from texseg.storage.readers import ImageFile, Location

_MAX_UNPACKED = 2**30  # bytes of one zip file
_LISTED = 5


class Feature(NamedTuple):
    """One thing that was drawn.

    Attributes:
        label: Its place in the file from 1, or its name there, for messages.
        shape: A shapely geometry; None if it cannot be read.
        plane: Its index from 0 along each axis that it names. The axis "" is any single one.
        width: Of a line, in pixels.
    """

    label: str
    shape: Any
    fields: dict[str, Any]
    plane: dict[str, int]
    width: float = 1.0


@dataclass(frozen=True, eq=False)
class Drawing:
    """The features of one file.

    Attributes:
        crs: None if the file states none.
        program: Either one counts in pixels of the full image, whatever its georeferencing.
        is_geojson: With no `crs`, it is then in degrees, in the image's own CRS, or in pixels.
    """

    location: Location
    features: list[Feature]
    crs: str | None = None
    program: Literal["QuPath", "ImageJ"] | None = None
    is_geojson: bool = False

    @cached_property
    def tree(self) -> Any:
        """Its `geometries` are the shapes, with None for those that are empty or unreadable."""
        shapes = np.array([each.shape for each in self.features], object)
        usable = np.isfinite(shapely.bounds(shapes)).all(axis=-1)
        return shapely.STRtree(np.where(usable, shapes, np.array(None)))

    @cached_property
    def bounds(self) -> Any:
        """West, south, east and north; NaN if it has no shape."""
        shapes = self.tree.geometries
        return shapely.total_bounds(shapes) if len(self.tree) else np.full(4, np.nan)

    @cached_property
    def fields(self) -> list[str]:
        return list({name: None for each in self.features for name in each.fields})

    @cached_property
    def names_planes(self) -> bool:
        return any(each.plane for each in self.features)

    @cached_property
    def unreadable(self) -> list[str]:
        """A line about the features that have no usable shape, if there are any."""
        missing = np.flatnonzero(shapely.is_missing(self.tree.geometries))
        return self.about(missing.tolist(), "with no readable shape")

    def about(self, indices: Sequence[int], fault: str) -> list[str]:
        """A line that counts and names some features; no line for none."""
        if not indices:
            return []
        labels = ", ".join(self.features[index].label for index in indices[:_LISTED])
        count, more = len(indices), ", ..." * (len(indices) > _LISTED)
        return [f"{self.location}: {count:,} feature{'s' * (count > 1)} {fault} ({labels}{more})"]


@lru_cache(maxsize=4)
def read_drawing(file: ImageFile) -> Drawing:
    from texseg.storage.annotations import geojson, imagej, layers

    location, name = file.location, file.location.name.lower()
    with location.blamed():
        if name.endswith("json"):
            return geojson.read(location, content_of(location))
        if name.endswith(".roi"):
            return imagej.read(location, {location.name: content_of(location)})
        if not name.endswith(".zip"):
            return layers.read_file(file)
        members = _unzipped(location)
        if rois := {key: members[key] for key in members if key.lower().endswith(".roi")}:
            return imagej.read(location, rois)
        layer = [key for key in members if key.lower().endswith(("json", ".shp"))]
        if len(layer) != 1:
            raise TexsegError(
                f"{location} must hold ImageJ's ROIs, one shapefile or one GeoJSON file; "
                f"it holds {', '.join(list(members)[:_LISTED]) or 'nothing'}"
            )
        if layer[0].lower().endswith("json"):
            return geojson.read(location, members[layer[0]])
        return layers.read_copies(location, layer[0], members)


def content_of(location: Location) -> bytes:
    with location.blamed(), location.open() as stream:
        return stream.read()


def _unzipped(location: Location) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content_of(location))) as archive:
        files = [each for each in archive.infolist() if not each.is_dir()]
        if (size := sum(each.file_size for each in files)) > _MAX_UNPACKED:
            raise TexsegError(
                f"{location} unpacks to {size:,} bytes, and the limit is {_MAX_UNPACKED:,}"
            )
        visible = (each for each in files if not each.filename.rpartition("/")[2].startswith("."))
        return {each.filename: archive.read(each) for each in visible}
