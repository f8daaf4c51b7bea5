"""An open image, and the file that it comes from."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

from texseg.geometry import Plane, Window
from texseg.storage.readers.info import ImageInfo
from texseg.storage.readers.location import Location


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A file, Zarr folder or set of band files that holds images. It can be sent to a worker.

    Attributes:
        name: Its path below the input folder.
        location: For band files, their folder and the scene's name.
        fingerprint: Changes when the file, a sidecar, a member or a band file does.
        size: Bytes, of all those files.
        modified: The latest change to any of them, in seconds since 1970.
        bands: Each band file, after its band's name.
        mask: The file that `--mask` gives it.
        sidecars: The files beside it or its members with a mask, overviews or georeferencing;
            and those of which a VRT takes only a part.
        members: The other files that a VRT or an OME-TIFF takes pixels from.
        is_zarr: Whether it is a Zarr folder.
    """

    name: str
    location: Location
    fingerprint: str
    size: int
    modified: float
    bands: tuple[tuple[str, "ImageFile"], ...] = ()
    mask: "ImageFile | None" = None
    sidecars: tuple[Location, ...] = ()
    members: tuple[Location, ...] = ()
    is_zarr: bool = False

    @property
    def uri(self) -> str:
        """What a store knows it by."""
        return self.location.identity


@dataclass(frozen=True, eq=False)
class Source:
    """An open image. Close it, or use it in a `with` block.

    Attributes:
        read: Takes a plane of `info.each_plane()`, rows and columns. Pixels are the file's values.
    """

    info: ImageInfo
    read: Callable[[Plane, slice, slice], Window]
    resources: ExitStack = field(default_factory=ExitStack, repr=False)

    def close(self) -> None:
        self.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def banded(source: Source) -> Source:
    """Serve windows that come in reading order from full-width bands, if the file needs that."""
    if not source.info.sequential:
        return source

    @lru_cache(maxsize=1)
    def band(plane: Plane, top: int, bottom: int) -> Window:
        return source.read(plane, slice(top, bottom), slice(0, source.info.width))

    def read(plane: Plane, rows: slice, columns: slice) -> Window:
        return band(plane, rows.start, rows.stop).cut(slice(None), columns)

    return replace(source, read=read)
