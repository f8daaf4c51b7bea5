import os

import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

import texseg
from texseg.tasks.export import export

ONE = [1.0] + [0.0] * 19
PLACES = {
    "utm.tif": {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)},
    "rotated.tif": {"crs": "EPSG:32632", "transform": rasterio.Affine(8, 6, 5e5, 6, -8, 5e6)},
    "degrees.tif": {"crs": "EPSG:4326", "transform": rasterio.Affine(0.5, 0, 0, 0, -0.5, 90)},
    "gcps.tif": {
        "crs": "EPSG:32632",
        "gcps": [GroundControlPoint(y, x, 5e5 + x, 5e6 - y, 0) for y in (0, 64) for x in (0, 96)],
    },
    "rpcs.tif": {"rpcs": RPC(0, 1, 50, 1, ONE, ONE[::-1], 32, 32, 8, 1, ONE, ONE[::-1], 48, 48)},
}


@pytest.fixture(scope="session")
def results(tmp_path_factory, stripes):
    """A store with one legend, of georeferenced images, a stack and a tall image."""
    folder = tmp_path_factory.mktemp("exports")
    images, store = folder / "images", folder / "store"
    images.mkdir()
    pixels = stripes(shape=(64, 96))[0].clip(1)
    pixels[20:30, 10:25] = 0
    for name, place in PLACES.items():
        layout = {"driver": "GTiff", "count": 1, "height": 64, "width": 96, "dtype": "uint8"}
        with rasterio.open(images / name, "w", nodata=0, **layout, **place) as out:
            out.write(pixels, 1)
    stack = np.array([stripes(kinds, (64, 96))[0] for kinds in ((1, 2), (2,), (2, 1))])
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 3}
    tifffile.imwrite(images / "stack.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    tifffile.imwrite(images / "=tall.tif", stripes(shape=(1101, 131))[0])
    (images / "empty.png").touch()
    for path in images.iterdir():
        os.utime(path, (1e9, 1e9))
    model = texseg.fit([stripes()[0]], method="hmt", classes=2)
    model.rename({1: "=1+1", 2: "forêt, <b>"}).recolour({1: "#102030"}).save(folder / "model")
    summary = texseg.segment_archive(images, store, model=str(folder / "model"), workers=0)
    assert list(summary.failed) == ["empty.png"]
    return store


@pytest.fixture
def exported(results, tmp_path):
    """Exports one image. Returns the files and the image's result."""

    def run(name, kind):
        done = export(results, tmp_path, kind, include=[name])
        assert not done.failed
        return done.files, texseg.open_result(results, name)

    return run
