"""Read GeoPackages, shapefiles and FlatGeobuf, through OGR."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import shapely

from texseg.errors import TexsegError
from texseg.storage.annotations.drawing import Drawing, Feature, content_of
from texseg.storage.readers import ImageFile, Location


def read_file(file: ImageFile) -> Drawing:
    if file.location.is_local:
        return _read(file.location, file.uri)
    parts = {each.name: content_of(each) for each in (file.location, *file.sidecars)}
    return read_copies(file.location, file.location.name, parts)


def read_copies(location: Location, name: str, parts: Mapping[str, bytes]) -> Drawing:
    """The layer `name` among `parts`. OGR reads one of several files only from a disk."""
    layer = PurePosixPath(name)
    with TemporaryDirectory() as folder:
        for part, content in parts.items():
            if (path := PurePosixPath(part)).with_suffix("") == layer.with_suffix(""):
                Path(folder, f"layer{path.suffix}").write_bytes(content)
        return _read(location, str(Path(folder, f"layer{layer.suffix}")))


def _read(location: Location, path: str) -> Drawing:
    from pyogrio import list_layers
    from pyogrio.raw import read

    names = [name for name, kind in list_layers(path) if kind]
    if len(names) != 1:
        listed = f" ({', '.join(names)})" if names else ""
        raise TexsegError(f"{location} has {len(names)} layers{listed}; save the one to use alone")
    about, ids, geometries, columns = read(path, layer=names[0], force_2d=True, return_fids=True)
    shapes = shapely.from_wkb(geometries, on_invalid="ignore")
    values = [column.tolist() for column in columns]
    features = [
        Feature(str(fid), shape, dict(zip(about["fields"], row, strict=True)), {})
        for fid, shape, *row in zip(ids, shapes, *values, strict=True)
    ]
    return Drawing(location, features, about["crs"])
