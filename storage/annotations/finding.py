"""Give each image its file of annotations: the one for all, or the one that is named like it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from texseg.errors import TexsegError
from texseg.storage.readers import ImageFile, Location
from texseg.storage.readers.finding import Finder
from texseg.storage.readers.formats import EXTENSIONS

LOSSY = ("jpg", "jpeg")
_DRAWINGS = frozenset(("geojson", "json", "gpkg", "shp", "fgb", "roi", "zip"))
_TAG = re.compile(
    r"[-_. ](?:gt|truth|groundtruth|labels?|mask|seg|marks|annotations?|rois?|roiset)$"
)


def extension_of(name: str) -> str:
    return name.rpartition(".")[2].lower()


def is_drawing(file: ImageFile) -> bool:
    return extension_of(file.location.name) in _DRAWINGS


class Annotations:
    """A file, or a folder of files that are named like their images.

    Attributes:
        one: The file, if the place is not a folder.
        is_for_all: Whether that file serves every image. It does not if it is named like one of
            the images `among`, as `a.geojson` is among `a.png` and `b.png`.
    """

    def __init__(self, place: Location, among: Iterable[str] = ()) -> None:
        self.place, self._finder = place, Finder(extensions=EXTENSIONS | _DRAWINGS | {"mat"})
        self.one = self._finder.one(place)
        self.files = [self.one] if self.one else list(self._finder.find(place))
        self._by_key: dict[str, list[ImageFile]] = {}
        for file in self.files:
            for key in {_stem(file.name), _TAG.sub("", _stem(file.name))}:
                self._by_key.setdefault(key, []).append(file)
        self.is_for_all = bool(self.one) and not any(map(self.named_like, among))

    def find(self, name: str) -> ImageFile | None:
        """The file for the image `name`."""
        return self.one if self.is_for_all else self.named_like(name)

    def named_like(self, name: str) -> ImageFile | None:
        """For `site/a.jpg`, such as `site/a.jpg.png`, `site/a_gt.tif` or `site/a.geojson`."""
        name = name.rpartition("/")[2] if self.one else name
        stem = re.sub(r"(?:\.ome)?\.\w+(?=(?:#\d+)?$)", "", name.casefold())
        found = self._by_key.get(name.casefold()) or self._by_key.get(stem) or []
        ranks = [_rank(file.name, name) for file in found]
        best = [file for file, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
        if len(best) > 1:
            raise TexsegError(
                f"{self.place} has {' and '.join(file.name for file in best)}, and either could "
                f"be meant for {name}; keep only one"
            )
        return best[0] if best else None

    def unmatched(self, names: Iterable[str], images: Iterable[str] = ()) -> Iterator[str]:
        """A line for each file that none of the images `names` has. Their URIs are `images`."""
        used = set(images)
        for name in () if self.one else names:
            with suppress(TexsegError):  # it is reported with its image
                used.add(found.uri if (found := self.named_like(name)) else "")
        for file in () if self.one else self.files:
            if file.uri not in used:
                yield f"{file.location} is named like no image"
        for location in self._finder.passed_over:
            yield f"{location} is neither a raster nor a file of shapes that texseg reads"


def _rank(file: str, image: str) -> tuple[bool, bool, bool]:
    """Prefer what cannot be the image itself, then the image's own name."""
    return extension_of(file) not in LOSSY, _stem(file) != _stem(image), file == image


def _stem(name: str) -> str:
    return name.casefold().rpartition(".")[0].removesuffix(".ome")
