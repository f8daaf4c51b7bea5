"""Tell a file's format from its first bytes, and hand it to that format's reader."""

from contextlib import ExitStack
from importlib import import_module

from texseg.errors import TexsegError
from texseg.storage.readers.source import ImageFile
from texseg.storage.readers.stored import Series

EXTENSIONS = frozenset(
    ("tif", "tiff", "btf", "tf8", "svs", "jp2", "j2k", "jpx", "vrt", "nc", "nc4", "cdf",
     "png", "jpg", "jpeg", "jpe", "jfif", "bmp", "webp")
)  # fmt: skip

# Leading bytes, the module that reads such files, and its name for the format.
_SIGNATURES = (
    ((b"\x89PNG\r\n\x1a\n",), "pictures", "PNG"),
    ((b"\xff\xd8\xff",), "pictures", "JPEG"),
    ((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "tiff", "TIFF"),
    ((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"), "gdal", "JP2OpenJPEG"),
    ((b"CDF\x01", b"CDF\x02", b"CDF\x05"), "netcdf", "classic"),
    ((b"\x89HDF",), "netcdf", "HDF5"),
    ((b"RIFF",), "pictures", "WEBP"),
    ((b"BM",), "pictures", "BMP"),
)


def list_series(file: ImageFile, stack: ExitStack) -> list[Series]:
    """The images in a file. What must stay open to read them is entered into `stack`."""
    module, kind = ("zarr", "Zarr") if file.is_zarr else _identify(file)
    series: list[Series] = import_module(f"{__package__}.{module}").list_series(file, kind, stack)
    if not series:
        raise TexsegError(f"{file.location} holds no image: it has no array with two axes")
    return series


def is_single(file: ImageFile) -> bool:
    """Whether a file's format never has a second series."""
    return bool(file.bands) or (not file.is_zarr and _identify(file)[0] in ("pictures", "gdal"))


def _identify(file: ImageFile) -> tuple[str, str]:
    with file.location.open() as stream:
        head = stream.read(16)
    if not head:
        raise TexsegError(f"{file.location} is empty (0 bytes); copy or download it again")
    for signatures, module, kind in _SIGNATURES:
        if head.startswith(signatures):
            return module, kind
    # A VRT points at other files, so only a file that is named as one may be one.
    if file.location.name.lower().endswith(".vrt") and b"<" in head:
        return "gdal", "VRT"
    raise TexsegError(
        f"{file.location} is not an image in a known format: it starts with {head!r}; "
        "texseg reads TIFF, JPEG 2000, VRT, Zarr, NetCDF, PNG, JPEG, BMP and WebP"
    )
