import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from texseg.errors import TexsegError
from texseg.geometry import Window
from texseg.storage.readers import Georeference, ImageInfo, Source
from texseg.storage.readers.info import apply
from texseg.storage.readers.regrid import resized

sides = st.integers(1, 30)


@given(sides, sides, sides, sides)
def test_reducing_is_the_mean_over_each_new_pixel(height, width, new_height, new_width):
    new_height, new_width = min(height, new_height), min(width, new_width)
    pixels = np.random.default_rng(height).random((1, height, width))
    source = Source(
        ImageInfo(height, width, ("1",), "float64"),
        lambda _, y, x: Window(pixels[:, y, x], np.ones((height, width), bool)[y, x]),
    )
    found = resized(source, new_height, new_width).read(
        (), slice(0, new_height), slice(0, new_width)
    )
    fine = np.kron(pixels[0], np.ones((new_height, new_width)))
    expected = fine.reshape(new_height, height, new_width, width).mean(axis=(1, 3))
    np.testing.assert_allclose(found.pixels[0], expected)


def test_nodata_does_not_bleed_into_a_coarser_image(geotiff, read):
    pixels = np.full((1, 30, 30), 200, np.uint8)
    pixels[:, :, :13] = 0
    found, valid, info = read(geotiff("a.tif", pixels, nodata=0), resolution="30m")
    assert valid[0].tolist() == [False] * 4 + [True] * 6
    assert (found[0][valid] == 200).all()
    assert info.geo.transform == (30, 0, 5e5, 0, -30, 5e6)


def test_a_resolution_needs_a_pixel_size(tmp_path, noise, read):
    tifffile.imwrite(tmp_path / "a.tif", noise(20, 30))
    with pytest.raises(TexsegError, match="--pixel-size"):
        read(tmp_path / "a.tif", resolution="1um")
    assert read(tmp_path / "a.tif", resolution="1um", pixel_size="1500 nm")[2].shape == (30, 45)


def test_a_crop_keeps_its_place_on_the_ground(geotiff, noise, read):
    pixels = noise(1, 40, 60)
    path = geotiff("a.tif", pixels)
    found, _, info = read(path, crop="10,4,20,-6")
    np.testing.assert_array_equal(found, pixels[:, 4:34, 10:30])
    assert info.geo.transform == (10, 0, 5e5 + 100, 0, -10, 5e6 - 40)
    assert read(path, crop="10,4,20,-6", level=1)[2].to_file == (2, 0, 10, 0, 2, 4)
    with pytest.raises(TexsegError, match=r"60 × 40 pixels.*leaves none"):
        read(path, crop="60,0,5,5")


def test_control_points_and_rpcs_follow_a_change_of_grid():
    one = [1.0] + [0.0] * 19
    rpcs = RPC(
        0, 1, 50, 1, one, [0, 0.1, -1] + [0] * 17, 500, 500, 8, 1, one, [0, 1] + [0] * 18, 400, 400
    )
    to_old = (4, 0, 30, 0, 2, 10)
    moved = Georeference(gcps=((14, 38, 1, 2, 3),), rpcs=rpcs.to_dict()).on_grid(to_old)
    assert moved.gcps == ((2, 2, 1, 2, 3),)
    with RPCTransformer(rpcs) as old, RPCTransformer(RPC(**moved.rpcs)) as new:
        row, column = new.rowcol(8.2, 50.3, op=float)
        assert apply(to_old, column, row)[::-1] == pytest.approx(old.rowcol(8.2, 50.3, op=float))


def test_planes_are_chosen_by_axis(tmp_path, noise, read):
    pixels, path = noise(2, 6, 8, 9), tmp_path / "a.tif"
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "TZYX"})
    found, _, info = read(path, planes="t=1,z=1::2")
    np.testing.assert_array_equal(found[:, :, 0], pixels[1:, 1::2])
    assert info.planes == {"t": (1,), "z": (1, 3, 5)}
    for wrong in ("z=6", "page=1", "3"):
        with pytest.raises(TexsegError, match=r"a\.tif has"):
            read(path, planes=wrong)
