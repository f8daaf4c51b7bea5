"""Labels as a Cloud Optimized GeoTIFF with a colour table."""

from pathlib import Path
from zlib import crc32

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from texseg.geometry import Plane
from texseg.storage.exports.display import palette
from texseg.storage.exports.result import Result, windows
from texseg.storage.readers.geo import profile

_CACHE_BYTES = 16 << 20  # whole blocks are written, so few need keeping
_CUT_SHORT = "a GeoTIFF could not be written in full; is the disk full?"
_BLOCKS = {"tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "IF_SAFER"}


def write_labels(result: Result, path: Path, plane: Plane) -> None:
    """GDAL does not report a write that fails as it closes a file, so the file is read back."""
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
            if _write(result, path, plane) == _read_back(path):
                return
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(f"{_CUT_SHORT} ({error.__cause__ or error})") from error
    raise OSError(_CUT_SHORT)


def _write(result: Result, path: Path, plane: Plane) -> int:
    """Returns the labels' checksum. A COG has its overviews first, so it is copied from a TIFF."""
    info, plain, checksum = result.info, path.with_name("plain.tif"), 0
    layout = {"height": info.height, "width": info.width, "count": 1, "dtype": "uint8", "nodata": 0}
    options = layout | _BLOCKS | profile(info.geo)
    with rasterio.open(plain, "w", driver="GTiff", compress="packbits", **options) as tiff:
        colours = palette(result.classes.values()).tolist()
        tiff.write_colormap(1, dict(enumerate(map(tuple, colours))))
        tiff.set_band_description(1, "class")
        tiff.update_tags(**{f"CLASS_{k}": entry["name"] for k, entry in result.classes.items()})
        for rows, columns in windows(info.shape):
            labels = result.read("labels", plane, rows, columns)
            tiff.write(labels, 1, window=Window.from_slices(rows, columns))
            checksum = crc32(labels.data, checksum)
    _claim_room(path, 2 * plain.stat().st_size)  # for the COG, and GDAL's draft of its overviews
    rasterio.shutil.copy(
        plain, path, driver="COG", compress="deflate", resampling="nearest", bigtiff="IF_SAFER"
    )
    return checksum


def _claim_room(path: Path, size: int) -> None:
    """Raise `OSError` unless `size` bytes fit. GDAL's COG driver can crash if they do not."""
    with path.open("wb") as stream:
        stream.writelines(bytes(min(size - at, 1 << 20)) for at in range(0, size, 1 << 20))
    path.unlink()


def _read_back(path: Path) -> int:
    """The labels' checksum. The overviews lie before them, so they are whole if the labels are."""
    checksum = 0
    with rasterio.open(path) as tiff:
        for rows, columns in windows(tiff.shape):
            checksum = crc32(tiff.read(1, window=Window.from_slices(rows, columns)).data, checksum)
    return checksum
