import csv

import numpy as np
import pytest

import texseg

# Where the table gives a file as it is stored and a viewer shows another sum.
SHOWN = {"tiff/hopper_g4_500.tif": 96575, "tiff/hopper4I.tif": 81211, "tiff/multipage.tiff": 25600}


def test_real_files_read_as_their_table_says(data):
    with (data / "files" / "SOURCES.tsv").open(encoding="utf-8") as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["height"]]
    assert rows
    for row in rows:
        name = row["file"]
        image = texseg.open_image(data / "files" / name).compute()
        assert image.image.shape[-2:] == (int(row["height"]), int(row["width"])), name
        assert (~image.valid).sum() == int(row["invalid_any"]), name
        values = image.image.where(image.image != -28672) if "MODIS" in name else image.image
        total = np.nansum(values, dtype=np.float64)
        assert total == pytest.approx(
            SHOWN.get(name, float(row["sum"])), rel=1e-4 if "jpeg" in name else 1e-6
        ), name
        if "quarter_mean=" in row["detail"]:
            quarter = image.image[:, : image.sizes["y"] // 2, : image.sizes["x"] // 2].mean()
            assert quarter == pytest.approx(float(row["detail"].rpartition("=")[2]), abs=0.1), name
        if row["crs"] != "none" and "rpcs" not in name:
            assert "crs_wkt" in image.spatial_ref.attrs, name


def test_a_netcdf_map_lies_as_its_geotiff_does(data, read):
    tiff, _, info = read(data / "files/geotiff/RGB.byte.tif")
    netcdf, _, other = read(data / "files/netcdf/RGB.nc")
    np.testing.assert_array_equal(netcdf, tiff)
    assert other.geo.transform == pytest.approx(info.geo.transform)


def test_a_reduced_slide_shows_tissue_and_not_its_label(data, read):
    slide = data / "files/svs/CMU-1-Small-Region.svs"
    full, reduced = read(slide)[0], read(slide, level=3)[0]
    assert reduced.mean(axis=(1, 2)) == pytest.approx(full.mean(axis=(1, 2)), abs=0.2)
