import numpy as np
import pytest
import rasterio

from texseg.read_settings import ReadSettings
from texseg.storage.readers import open_source
from texseg.storage.readers.finding import locate


@pytest.fixture
def noise():
    """Makes seeded arrays over the whole range of a type."""
    rng = np.random.default_rng(0)

    def make(*shape, dtype="uint8"):
        if np.dtype(dtype).kind == "f":
            return rng.normal(size=shape).astype(dtype)
        return rng.integers(max(np.iinfo(dtype).min, 1), np.iinfo(dtype).max, shape, dtype)

    return make


@pytest.fixture
def read():
    """Reads a file whole, and checks that an odd window of each plane agrees with the whole."""

    def read(file, series=0, **options):
        file = file if hasattr(file, "fingerprint") else locate(file)
        with open_source(file, series, ReadSettings(**options)) as source:
            info = source.info
            rows, columns = (slice(size // 3, size - size // 5) for size in info.shape)
            pixels, valid = [], []
            for plane in info.each_plane():
                part = source.read(plane, rows, columns)
                whole = source.read(plane, slice(None), slice(None))
                assert whole.pixels.shape == (len(info.bands), *info.shape)
                assert whole.pixels.dtype == info.dtype
                np.testing.assert_array_equal(part.valid, whole.valid[rows, columns])
                expected = whole.pixels[:, rows, columns][:, part.valid]
                np.testing.assert_allclose(part.pixels[:, part.valid], expected, rtol=1e-5)
                pixels.append(whole.pixels)
                valid.append(whole.valid)
        pixels = np.reshape(pixels, (*info.plane_shape, -1, *info.shape))
        return pixels, np.reshape(valid, (*info.plane_shape, *info.shape)), info

    return read


@pytest.fixture
def geotiff(tmp_path):
    """Writes `(band, y, x)` through GDAL, with 10 m pixels in UTM unless told otherwise."""

    def write(name, pixels, edit=None, size=10, **options):
        count, height, width = pixels.shape
        place = {"crs": "EPSG:32632", "transform": rasterio.Affine(size, 0, 5e5, 0, -size, 5e6)}
        layout = {"driver": "GTiff", "count": count, "height": height, "width": width}
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with rasterio.open(path, "w", **layout | place | {"dtype": pixels.dtype} | options) as out:
            if edit:
                edit(out)
            out.write(pixels)
        return path

    return write
