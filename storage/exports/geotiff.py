"""Labels as a Cloud Optimized GeoTIFF with a colour table."""

from pathlib import Path

import rasterio
import rasterio.shutil

from texseg.storage.exports.display import palette
from texseg.storage.exports.result import Result, windows
from texseg.storage.readers.geo import profile
from texseg.storage.readers.stored import Plane

_CACHE_BYTES = 16 << 20  # whole blocks are written, so few need keeping
_BLOCKS = {"tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "IF_SAFER"}


def write_labels(result: Result, path: Path, plane: Plane) -> None:
    """A COG puts its overviews first, so it is copied from a plain tiled file beside it."""
    info, plain = result.info, path.with_name("plain.tif")
    layout = {"height": info.height, "width": info.width, "count": 1, "dtype": "uint8", "nodata": 0}
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        options = layout | _BLOCKS | profile(info.geo)
        with rasterio.open(plain, "w", driver="GTiff", compress="packbits", **options) as tiff:
            colours = palette(result.classes.values()).tolist()
            tiff.write_colormap(1, dict(enumerate(map(tuple, colours))))
            tiff.set_band_description(1, "class")
            tiff.update_tags(**{f"CLASS_{k}": entry["name"] for k, entry in result.classes.items()})
            for rows, columns in windows(info.shape):
                window = ((rows.start, rows.stop), (columns.start, columns.stop))
                tiff.write(result.read("labels", plane, rows, columns), 1, window=window)
        rasterio.shutil.copy(
            plain, path, driver="COG", compress="deflate", resampling="nearest", bigtiff="IF_SAFER"
        )
