import json
import re
import struct
import zlib

import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr
from PIL import Image

from texseg.errors import TexsegError
from texseg.storage.readers import open_source
from texseg.storage.readers.finding import locate


def pillow(path, pixels):
    Image.fromarray(pixels[0]).save(path)


def pages(path, pixels):
    first, *rest = map(Image.fromarray, pixels)
    first.save(path, save_all=True, append_images=rest)


def netcdf(kind):
    return lambda path, pixels: xr.DataArray(pixels.astype("i2"), name="a").to_netcdf(
        path, format=kind, engine="netcdf4"
    )


WRITERS = {
    **{f"a.{extension}": pillow for extension in ("png", "jpg", "bmp", "webp", "jp2", "tif")},
    "pages.tif": pages,
    "tiles.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels, tile=(32, 32), compression="lzw"
    ),
    "imagej.tif": lambda path, pixels: tifffile.imwrite(path, pixels, imagej=True),
    "a.ome.tif": tifffile.imwrite,
    "classic.nc": netcdf("NETCDF3_CLASSIC"),
    "cdf5.nc": netcdf("NETCDF3_64BIT_DATA"),
    "hdf.nc": netcdf("NETCDF4"),
}


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.95])
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused_by_name(tmp_path, noise, read, name, kept):
    path = tmp_path / name
    WRITERS[name](path, noise(5, 96, 96))
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(
        TexsegError, match=re.escape(name) + ".*(truncated|empty|not an image|no image)"
    ):
        read(path)


def test_a_truncated_geotiff_is_refused(geotiff, noise, read):
    path = geotiff("a.tif", noise(1, 600, 600), driver="COG")
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(TexsegError, match="truncated"):
        read(path)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.nc", "a.vrt"])
def test_text_under_an_image_name_is_refused(tmp_path, read, name):
    (tmp_path / name).write_text("<html>404</html>")
    with pytest.raises(TexsegError, match=re.escape(name)):
        read(tmp_path / name)


def claim_size(path, side):
    content = bytearray(path.read_bytes())
    if path.suffix == ".png":
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = zlib.crc32(content[12:29]).to_bytes(4)
    elif path.suffix == ".jpg":
        at = content.index(b"\xff\xc0") + 5
        content[at : at + 4] = struct.pack(">HH", *[min(side, 65000)] * 2)
    elif path.suffix == ".bmp":
        content[18:26] = struct.pack("<ii", side, side)
    else:
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                if tag in tiff.pages[0].tags:
                    tiff.pages[0].tags[tag].overwrite(side, dtype=4)
        return
    path.write_bytes(content)


@pytest.mark.parametrize("side", [30_000, 900_000, 2_000_000_000])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "tiles.tif", "zip.tif"])
def test_an_absurd_size_is_refused_on_opening(tmp_path, noise, name, side):
    path = tmp_path / name
    if name == "zip.tif":
        tifffile.imwrite(path, noise(64, 64), compression="zlib")
    else:
        WRITERS[name](path, noise(1, 64, 64))
    claim_size(path, side)
    with pytest.raises(TexsegError, match=re.escape(name) + r" (claims [\d,]+ × |is damaged)"):
        open_source(locate(path))


@pytest.mark.parametrize("side", [500_000, 10**9])
def test_a_zarr_array_of_absurd_size_is_refused(tmp_path, side):
    zarr.create_array(tmp_path / "a.zarr", shape=(side, side), chunks=(512, 512), dtype="uint8")
    with pytest.raises(TexsegError, match=r"a\.zarr claims"):
        open_source(locate(tmp_path / "a.zarr"))


def test_damaged_zarr_metadata_is_refused(tmp_path, read):
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr/zarr.json").write_text(json.dumps({"zarr_format": 3})[:-3])
    with pytest.raises(TexsegError, match=r"a\.zarr is damaged"):
        read(tmp_path / "a.zarr")


def test_too_many_bands_are_refused_unless_some_are_chosen(geotiff, read):
    path = geotiff("a.tif", np.ones((513, 2, 2), np.uint8))
    with pytest.raises(TexsegError, match="513 bands and the limit is 512"):
        read(path)
    assert read(path, bands=[1, 513])[2].bands == ("1", "513")


@pytest.mark.parametrize("name", ["tiles.tif", "imagej.tif"])
def test_a_garbled_header_is_never_taken_for_a_fault_of_ours(tmp_path, noise, name):
    WRITERS[name](path := tmp_path / name, noise(2, 40, 40))
    sound, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for at in range(8, 200):
        path.write_bytes(sound[:at] + bytes([rng.choice([0, 1, 255])]) + sound[at + 1 :])
        try:
            with open_source(locate(path)) as source:
                source.read(next(source.info.each_plane()), slice(0, 40), slice(0, 40))
        except TexsegError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("pyramid", [{}, {"datasets": [{}]}, {"datasets": []}, None])
def test_incomplete_ome_metadata_is_the_files_fault(tmp_path, pyramid):
    zarr.create_group(tmp_path / "a.zarr", attributes={"ome": {"multiscales": [pyramid]}})
    with pytest.raises(TexsegError, match=r"a\.zarr .* OME metadata"):
        open_source(locate(tmp_path / "a.zarr"))
