"""Open images."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from texseg.read_settings import ReadSettings
from texseg.settings import checked

if TYPE_CHECKING:
    import xarray as xr


def open_image(path: str | PathLike[str], **options: Any) -> "xr.Dataset":
    """`image (..., band, y, x)` in the file's values, and `valid (..., y, x)`. Lazy.

    Args:
        path: A file, a Zarr folder or a URL; `file#k` for a further series in it.
        **options: `bands`, `nodata`, `mask`, `crop`, `level`, `planes` and the other ways to read.
    """
    from texseg.storage.readers.lazy import locate_series, open_dataset

    return open_dataset(*locate_series(path), checked(ReadSettings, options))


def is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)
