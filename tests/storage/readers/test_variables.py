import numpy as np
import pytest
import xarray as xr
from rasterio.crs import CRS

from texseg.storage.readers import count_series
from texseg.storage.readers.finding import locate

pytestmark = pytest.mark.filterwarnings("ignore:.*(specification|consolidated)")


@pytest.fixture(params=["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT", 2, 3])
def save(request, tmp_path):
    def save(dataset, **encoding):
        if isinstance(request.param, int):
            dataset.to_zarr(tmp_path / "a.zarr", zarr_format=request.param, encoding=encoding)
            return tmp_path / "a.zarr"
        dataset.to_netcdf(tmp_path / "a.nc", format=request.param, encoding=encoding)
        return tmp_path / "a.nc"

    return save


def test_variables_are_bands_unpacked_masked_and_north_up(save, noise, read):
    values = noise(2, 3, 6, 8, dtype="float32")
    values[0, 1, 2, 3] = values[1, 0, 0, 0] = np.nan
    dims = ("time", "lat", "lon")
    dataset = xr.Dataset(
        {
            "a": (dims, values[0]),
            "b": (dims, values[1]),
            "lat_bnds": (("lat", "nv"), np.ones((6, 2))),
        },
        {"lat": np.arange(6.0) + 40.5, "lon": np.arange(8.0) + 0.5},
    )
    packed = {"dtype": "int16", "scale_factor": 0.001, "add_offset": 1.0, "_FillValue": -32768}
    path = save(dataset, a=packed, b={"_FillValue": -9999.0})
    found, valid, info = read(path)
    expected = values.swapaxes(0, 1)[:, :, ::-1]
    np.testing.assert_array_equal(valid, np.isfinite(expected).all(axis=1))
    np.testing.assert_allclose((found - expected).swapaxes(0, 1)[:, valid], 0, atol=0.001)
    assert (info.bands, info.planes, count_series(locate(path))) == (
        ("a", "b"),
        {"time": (0, 1, 2)},
        1,
    )
    assert (CRS.from_wkt(info.geo.crs).to_epsg(), info.geo.transform) == (
        4326,
        (1, 0, 0, 0, -1, 46),
    )


def test_axes_are_found_by_name_and_other_grids_are_further_series(save, noise, read):
    cube, small = noise(8, 6, 2, dtype="float32"), noise(3, 3, dtype="float32")
    variables = {"coarse": (("j", "i"), small), "cube": (("x", "y", "band"), cube)}
    path = save(xr.Dataset(variables, {"band": ["vv", "vh"]}))
    np.testing.assert_array_equal(read(path, bands="vh")[0], cube.T[1:])
    np.testing.assert_array_equal(read(path, 1)[0][0], small)


def test_a_grid_mapping_given_by_parameters_in_kilometres(tmp_path, noise, read):
    mapping = {
        "grid_mapping_name": "lambert_azimuthal_equal_area",
        "longitude_of_projection_origin": 10.0,
        "latitude_of_projection_origin": 52.0,
    }
    axes = {
        name: (name, values, {"units": "km", "standard_name": f"projection_{name}_coordinate"})
        for name, values in (("y", [3.0, 1.0]), ("x", [1.0, 3.0, 5.0]))
    }
    image = (("y", "x"), noise(2, 3, dtype="float32"), {"grid_mapping": "laea"})
    xr.Dataset({"a": image, "laea": ((), 0, mapping)}, axes).to_netcdf(tmp_path / "a.nc")
    info = read(tmp_path / "a.nc")[2]
    assert CRS.from_wkt(info.geo.crs).to_dict()["proj"] == "laea"
    assert info.pixel_size == pytest.approx((2000, 2000))
