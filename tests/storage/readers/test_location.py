import pickle

import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
import zarr
from PIL import Image

from texseg.errors import TexsegError
from texseg.read_settings import ReadSettings
from texseg.storage.readers import Location
from texseg.storage.store.bucket import Bucket
from texseg.tasks.discover import discover


@pytest.mark.parametrize(
    ("text", "uri"),
    [
        ("s3://key:se/cret@bucket/a@b/", "s3://bucket/a@b"),
        ("s3://bucket/a?.tif", "s3://bucket/a?.tif"),
        ("https://host:8443/a@b.tif?X-Amz-Signature=secret", "https://host:8443/a@b.tif"),
        ("https://me:secret@host/a.tif", "https://host/a.tif"),
    ],
)
def test_credentials_are_kept_out_of_what_is_shown(text, uri):
    location = Location.parse(text)
    assert location.uri == str(location) == uri
    assert "cret" not in repr(location)


def test_a_file_url_is_a_path(tmp_path):
    path = tmp_path / "a é#.tif"
    assert Location.parse(path.as_uri()) == Location.parse(path)


def test_every_format_reads_from_s3_as_from_a_disk(bucket, tmp_path, geotiff, noise, read):
    pixels = noise(3, 300, 300)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        geotiff("masked.tif", pixels, lambda out: out.write_mask(pixels[0] > 99))
    geotiff("sub/cog.tif", pixels, driver="COG", blocksize=128)
    for name in ("é [1]+#.png", "a.jpg", "a.jp2", "a.webp"):
        Image.fromarray(pixels[0]).save(tmp_path / name)
    tifffile.imwrite(tmp_path / "stack.tif", pixels, imagej=True, compression="zlib")
    zarr.create_group(tmp_path / "a.zarr").create_array("a", data=pixels)
    xr.DataArray(pixels, name="a").to_netcdf(tmp_path / "a.nc")
    url = f"{bucket}/formats"
    for path in tmp_path.rglob("*"):
        if path.is_file():
            Bucket.at(url).put(path.relative_to(tmp_path).as_posix(), path.read_bytes())

    local, remote = (discover([place], ReadSettings()).files for place in (tmp_path, url))
    assert [file.name for file in remote] == [file.name for file in local]
    assert Location.parse(url).login.partition(":")[2] not in repr(remote)
    for here, there in zip(local, pickle.loads(pickle.dumps(remote)), strict=True):
        for level in (0, 1):
            expected, found = read(here, level=level), read(there, level=level)
            np.testing.assert_array_equal(found[0], expected[0])
            np.testing.assert_array_equal(found[1], expected[1])
    for pattern, name in (("*/c?g.tif", "sub/cog.tif"), ("a.zarr", "a.zarr"), ("a.nc", "a.nc")):
        assert [file.name for file in discover([f"{url}/{pattern}"], ReadSettings()).files] == [
            name
        ]
    with pytest.raises(TexsegError, match="does not exist"):
        discover([f"{url}/none"], ReadSettings())


def test_refused_credentials_are_named_as_the_cause_but_not_quoted(bucket):
    url = f"s3://someone:hunter2@{bucket.rpartition('@')[2]}/a"
    with pytest.raises(TexsegError, match=r"permission denied") as refusal:
        discover([url], ReadSettings())
    assert "hunter2" not in str(refusal.value)
    assert "someone" not in str(refusal.value)
