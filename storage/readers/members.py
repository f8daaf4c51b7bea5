"""The other files that a VRT takes its pixels from."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

from texseg.errors import TexsegError
from texseg.storage.readers.location import Location

_REMOTE = {"/vsis3/": "s3://", "/vsigs/": "gs://", "/vsiaz/": "az://", "/vsicurl/": ""}


def vrt_sources(vrt: Location) -> dict[Location, bool]:
    """Each file below a VRT, through any nested ones, and whether it is taken whole.

    One that is not, such as the file in `NETCDF:"file":variable`, may hold other images.
    """
    found: dict[Location, bool] = {}
    waiting, seen = [vrt], {vrt.real}
    for current in waiting:
        for location, whole in _named_in(current):
            if location.name.lower().endswith(".vrt"):
                if location.real in seen:
                    continue
                seen.add(location.real)
                waiting.append(location)
            found[location] = whole or found.get(location, False)
    return found


def _named_in(vrt: Location) -> list[tuple[Location, bool]]:
    try:
        with vrt.blamed(), vrt.open() as stream:
            elements = ElementTree.parse(stream).iter()
    except (TexsegError, OSError):  # opening it will say why
        return []
    named = (each.text for each in elements if each.tag in ("SourceFilename", "SourceDataset"))
    return [found for name in dict.fromkeys(filter(None, named)) for found in _files(name, vrt)]


def _files(name: str, vrt: Location) -> list[tuple[Location, bool]]:
    """The file in one of GDAL's dataset names; none if it cannot be told."""
    if quoted := re.match(r'\w+:.*?"(.+?)"', name):  # NETCDF:"f":v, HDF5:"f"://v
        return [(location, False) for location, _ in _files(quoted[1], vrt)]
    for prefix, scheme in _REMOTE.items():
        if name.startswith(prefix):
            return [(Location.parse(scheme + name.removeprefix(prefix)), False)]
    if not vrt.is_local:
        return [] if re.match(r"/|\.\.|\w+:", name) else [(vrt.parent.child(name), True)]
    folder = Path(vrt.parent.uri)
    if not re.match(r"\w{2,}:|/vsi", name) or os.path.lexists(folder / name):
        beside = os.path.lexists(folder / name) or not os.path.lexists(name)
        return [(Location.parse(folder / name if beside else name), True)]
    # NETCDF:f:v, GTIFF_DIR:2:f, vrt://f?bands=1 or /vsizip/f.zip/inner.tif. C:/ is kept.
    pieces = re.split(r"^vrt://|/vsi\w+/|(?<!\b[A-Za-z]):|:(?![/\\])|[?{}]", name)
    paths = (path for piece in pieces for path in (folder / piece, *(folder / piece).parents))
    return [(Location.parse(path), False) for path in paths if path.is_file()]
