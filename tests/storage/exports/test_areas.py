import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("name", "area", "unit"),
    [("utm.tif", 100, "m2"), ("rotated.tif", 100, "m2"), ("stack.tif", 0.25, "um2")],
)
def test_areas_are_in_pixels_and_in_physical_units(exported, name, area, unit):
    (path,), result = exported(name, "csv")
    table = pd.read_csv(path)
    planes = result.labels.values.reshape(-1, 64 * 96)
    assert table.pixels.tolist() == [(plane == k).sum() for plane in planes for k in (1, 2)]
    np.testing.assert_allclose(table.area, table.pixels * area)
    assert set(table.unit) == {unit}


def test_pixels_in_degrees_shrink_towards_the_pole(exported):
    (path,), result = exported("degrees.tif", "csv")
    edges = np.sin(np.radians(90 - 0.5 * np.arange(65)))
    # On a sphere that bends as the Earth does near 70° north.
    cells = 6_394_500**2 * np.radians(0.5) * -np.diff(edges)
    expected = [(result.labels.values == k).sum(axis=1) @ cells for k in (1, 2)]
    np.testing.assert_allclose(pd.read_csv(path).area, expected, rtol=1e-3)


def test_names_stay_text_in_a_spreadsheet(exported):
    (path,), _ = exported("=tall.tif", "csv")
    table = pd.read_csv(path)
    assert (table.image[0], table.name.tolist()) == ("'=tall.tif", ["'=1+1", "forêt, <b>"])
    assert table.area.isna().all()
