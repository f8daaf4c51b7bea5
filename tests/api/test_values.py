"""Values never decide by accident."""

import numpy as np
import pytest
import tifffile
import xarray as xr
from skimage import data

import texseg


def agreement(first, second):
    return texseg.evaluate(first, second, regions=False, boundaries=False)["CO"]


@pytest.mark.parametrize("kind", ["named", "unnamed", "tagged as RGB"])
def test_a_dim_channel_counts(kind, tmp_path):
    right = np.indices((192, 192))[1] >= 96
    rng = np.random.default_rng(0)
    image = rng.normal([[[2000]], [[2000]], [[80]]], [[[150]], [[150]], [[4]]], (3, 192, 192))
    image = (image + np.multiply.outer([0, 0, 40], right)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(image, 0, -1), photometric="rgb")
    given = {
        "named": xr.DataArray(image, {"band": ["DAPI", "GFP", "Cy5"]}, ("band", "y", "x")),
        "unnamed": np.moveaxis(image, 0, -1),
        "tagged as RGB": tmp_path / "a.tif",
    }
    assert agreement(texseg.segment(given[kind]).labels, right + 1) > 98


@pytest.mark.parametrize("method", ["auto", "hmt", "ns-nsct"])
@pytest.mark.parametrize(
    ("dtype", "code"), [("float32", -9999), ("int16", -32768), ("float32", -3.4028235e38)]
)
def test_an_undeclared_code_for_no_data_harms_no_other_pixel(stripes, method, dtype, code):
    image = stripes((1, 2, 3), (128, 384))[0].astype(dtype)
    image[:2] = code
    declared = texseg.segment(image, method=method, nodata=code)
    with pytest.warns(UserWarning, match="were taken for no data"):
        result = texseg.segment(image, method=method)
    assert len(result.classes) > 1 and not declared.notes
    np.testing.assert_array_equal(result.labels, declared.labels)


def test_a_code_among_values_like_it_is_data():
    depths = np.random.default_rng(0).integers(-11000, -8000, (128, 128)).astype(np.int16)
    assert (depths == -9999).any() and texseg.segment(depths).labels.all()


def test_any_other_far_value_is_a_class_that_spoils_no_other(stripes):
    image, truth = stripes((1, 2, 3), (192, 384))
    image = image.astype(np.float32)
    image[:40] = 1e6
    assert agreement(texseg.segment(image).labels[48:], truth[48:]) > 97


@pytest.fixture
def reflectances(tmp_path):
    """Twelve pieces of a slide, from 0 to 1."""
    picture = (data.immunohistochemistry()[..., 2] / 255).astype(np.float32)
    (folder := tmp_path / "images").mkdir()
    for n in range(12):
        tifffile.imwrite(folder / f"{n}.tif", picture[30 * n :, 20 * n :][:160, :160])
    return folder


@pytest.mark.parametrize(("usual", "odd"), [(1, 255), (255, 1)])
def test_a_file_on_another_scale_fails_alone(reflectances, store, cli, usual, odd):
    for path in reflectances.iterdir():
        tifffile.imwrite(path, usual * tifffile.imread(path))
    expected = texseg.fit(reflectances)
    tifffile.imwrite(reflectances / "odd.tif", tifffile.imread(path) * np.float32(odd / usual))
    status, text = cli("segment", reflectances, "-o", store, "--shared", "--workers", 0)
    assert status == 1 and "odd.tif has values" in text and "12 done, 1 failed" in text
    labels = texseg.open_result(store, "3.tif").labels.values
    assert len(np.unique(labels)) > 1
    assert (labels == texseg.segment(reflectances / "3.tif", model=expected).labels.values).all()


@pytest.mark.parametrize("options", [["--shared"], ["--tile", 256, "--preset", "scene"]])
def test_a_run_names_the_file_with_an_undeclared_code(reflectances, store, cli, options):
    image = np.tile(tifffile.imread(reflectances / "5.tif"), (4, 4))
    image[-2:] = -9999
    tifffile.imwrite(reflectances / "5.tif", image)
    status, text = cli("segment", reflectances, "-o", store, "--workers", 0, *options)
    assert status == 0 and "5.tif: pixels of -9999" in text
    labels = texseg.open_result(store, "5.tif").labels.values
    assert labels[:-2].all() and not labels[-2:].any() and labels.max() > 1


def test_a_result_of_one_class_or_none_says_what_to_try(stripes):
    even = stripes((3,))[0]
    assert "try --preset scene or --classes 2" in texseg.segment(even).notes[0]
    assert "check --mask" in texseg.segment(np.full((64, 64), np.nan)).notes[0]
    assert not texseg.segment(even, classes=1).notes
    assert not texseg.segment(stripes()[0]).notes
