import numpy as np
import pytest
import zarr

from texseg.storage.readers import count_series
from texseg.storage.readers.finding import locate


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((30, 40), (1, 30, 40)),
        ((30, 40, 3), (3, 30, 40)),
        ((3, 30, 40), (3, 30, 40)),
        ((30, 40, 13), (13, 30, 40)),
        ((6, 30, 40), (6, 1, 30, 40)),
    ],
)
def test_a_bare_array_is_read_by_its_shape(tmp_path, noise, read, version, shape, expected):
    pixels = noise(*shape)
    zarr.create_array(tmp_path / "a", data=pixels, chunks=(16,) * len(shape), zarr_format=version)
    pixels = np.moveaxis(pixels, -1, 0) if shape[-1] != 40 else pixels
    np.testing.assert_array_equal(read(tmp_path / "a")[0], pixels.reshape(expected))


def add_image(group, pixels, version):
    names = [("c", "channel", None), ("y", "space", "nanometer"), ("x", "space", "nanometer")]
    levels = [
        {"path": f"s{k}", "coordinateTransformations": [{"type": "scale", "scale": [1, n, n]}]}
        for k, n in enumerate((100, 200))
    ]
    axes = [dict(zip(("name", "type", "unit"), axis, strict=True)) for axis in names]
    metadata = {"multiscales": [{"axes": axes, "datasets": levels}]}
    metadata["omero"] = {"channels": [{"label": name} for name in ("a", "b", "c")]}
    group.attrs.update({"ome": metadata} if version == 3 else metadata)
    group.create_array("s0", data=pixels)
    group.create_array("s1", data=pixels[:, ::2, ::2])
    group.create_group("labels").create_array("cells", data=pixels[0])


@pytest.mark.parametrize("version", [2, 3])
def test_each_field_of_a_plate_is_a_series(tmp_path, noise, read, version):
    fields, path = noise(2, 3, 20, 30), tmp_path / "plate.zarr"
    plate = zarr.create_group(path, zarr_format=version)
    add_image(plate.create_group("A/10/0"), fields[1], version)
    add_image(plate.create_group("A/2/0"), fields[0], version)
    assert count_series(locate(path)) == 2
    found, _, info = read(path, 1, level=1, bands="c,a")
    np.testing.assert_array_equal(found, fields[1, [2, 0], ::2, ::2])
    assert info.pixel_size == pytest.approx((2e-7, 2e-7))
