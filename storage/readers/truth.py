"""Find and read maps of true classes: grey, palette or colour images, and BSDS `.mat` files."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.metrics.overlap import class_numbers, colour_codes
from texseg.read_settings import ReadSettings
from texseg.storage.readers import ImageFile, Location
from texseg.storage.readers.appearance import in_colour, upright, with_bands
from texseg.storage.readers.finding import locate
from texseg.storage.readers.formats import EXTENSIONS, list_series
from texseg.storage.readers.listing import list_folder

Place = str | os.PathLike[str] | Location

_TAG = re.compile(r"[-_.](?:gt|truth|groundtruth|labels?|mask|seg)$")
_LOSSY = ("jpg", "jpeg")


@dataclass(frozen=True)
class Truth:
    """An open truth file.

    Attributes:
        shape: `(y, x)`.
        sequential: Whether reading is cheap only in full-width bands from top to bottom.
    """

    shape: tuple[int, int]
    sequential: bool
    _read: Callable[[slice, slice], Array]

    def read(self, rows: slice = slice(None), columns: slice = slice(None)) -> Array:
        """Class numbers `(labeller, y, x)`, masked where the file is transparent or has no data."""
        height, width = self.shape
        return self._read(slice(*rows.indices(height)[:2]), slice(*columns.indices(width)[:2]))


class TruthFolder:
    """Truth files that are named like their images. Each subfolder is listed once."""

    def __init__(self, folder: Place) -> None:
        self._root = _location(folder)
        if self._root.is_local and not Path(self._root.uri).is_dir():
            raise TexsegError(f"{self._root} is not a folder; name the folder that holds the maps")
        self._indexes: dict[str, dict[str, list[str]]] = {}

    def find(self, image_name: str) -> Location | None:
        """The truth of `site/a.jpg`, such as `site/a.jpg.png`, `site/a_gt.tif` or `site/a.mat`."""
        parent, _, name = image_name.rpartition("/")
        folder = self._root.child(parent) if parent else self._root
        if parent not in self._indexes:
            self._indexes[parent] = _index(folder)
        index = self._indexes[parent]
        stem = re.sub(r"(?:\.ome)?\.\w+(?=(?:#\d+)?$)", "", name.casefold())
        found = index.get(name.casefold()) or index.get(stem) or []
        ranks = {file: _rank(file, name) for file in found}
        best = sorted(file for file in found if ranks[file] == max(ranks.values()))
        if len(best) > 1:
            raise TexsegError(
                f"{folder} has {' and '.join(best)}, and either could be the map of {name}; "
                "keep only one"
            )
        return folder.child(best[0]) if best else None


@contextmanager
def open_truth(file: Place | ImageFile) -> Iterator[Truth]:
    """Open a truth file. Images are read by window, so they may be of any size.

    An `ImageFile` spares it a search of the folder for sidecars.
    """
    location = file.location if isinstance(file, ImageFile) else _location(file)
    if _extension(location.name) in _LOSSY:
        raise TexsegError(
            f"{location} is a JPEG, whose compression changes class numbers; save the map as PNG"
        )
    with ExitStack() as stack:
        with location.blamed():
            if _extension(location.name) == "mat":
                truth = _open_bsds(location)
            else:
                truth = _open_image(file if isinstance(file, ImageFile) else locate(file), stack)
        yield truth


def _open_image(file: ImageFile, stack: ExitStack) -> Truth:
    location, stored = file.location, list_series(file, stack)[0].open(0)
    if stored.palette is not None and not _is_grey_scale(stored.palette):
        stored = replace(stored, palette=None)  # the indices are the class numbers
    source = upright(with_bands(in_colour(stored), ReadSettings(), location), stored.orientation)
    planes = np.prod(source.info.plane_shape, dtype=int)
    if len(source.info.bands) not in (1, 3) or planes > 1:
        raise TexsegError(
            f"{location} has {len(source.info.bands)} bands and {planes} planes; "
            "a map of classes is one grey, palette or RGB plane"
        )

    def read(rows: slice, columns: slice) -> Array:
        with location.blamed():
            window = source.read(next(source.info.each_plane()), rows, columns)
        bands, _ = class_numbers(window.pixels * window.valid, None, f"map {location}")
        numbers = colour_codes(bands) if len(bands) == 3 else bands[0]
        return np.ma.masked_array(numbers[None], ~window.valid[None])

    return Truth(source.info.shape, source.info.sequential, read)


def _is_grey_scale(palette: Array) -> bool:
    """Whether a palette only lists the levels of a grey image, as PNG optimisers write it."""
    levels = np.trim_zeros(palette[:, 0], "b")
    return bool((palette[:, :3] == palette[:, :1]).all()) and 0 < len(set(levels)) == len(levels)


def _open_bsds(location: Location) -> Truth:
    from scipy.io import loadmat

    with location.open() as stream:
        contents = loadmat(stream, variable_names=["groundTruth"])
    if "groundTruth" not in contents:
        raise TexsegError(
            f"{location} has no variable groundTruth, as BSDS files do; save the map as PNG"
        )
    maps = np.ma.stack([one["Segmentation"].item() for one in contents["groundTruth"].ravel()])
    return Truth(maps.shape[1:], False, lambda rows, columns: maps[:, rows, columns])


def _index(folder: Location) -> dict[str, list[str]]:
    """The maps in a folder, under each image name or stem that they could belong to."""
    index: dict[str, list[str]] = {}
    if not folder.is_local or Path(folder.uri).is_dir():
        listing = list_folder(folder)
        for file in [*listing.files, *listing.folders]:
            if _extension(file) in (*EXTENSIONS, "mat", "zarr"):
                for key in {_stem(file), _TAG.sub("", _stem(file))}:
                    index.setdefault(key, []).append(file)
    return index


def _rank(file: str, image: str) -> tuple[bool, bool, bool]:
    """Prefer what cannot be the image itself, then the image's own name."""
    return _extension(file) not in _LOSSY, _stem(file) != _stem(image), file == image


def _stem(name: str) -> str:
    return name.casefold().rpartition(".")[0].removesuffix(".ome")


def _extension(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _location(place: Place) -> Location:
    return place if isinstance(place, Location) else Location.parse(place)
