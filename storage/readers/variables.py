"""Read the variables of a NetCDF or Zarr group by the CF conventions: one band or more each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from texseg.arrays import Array
from texseg.geometry import Plane, Window
from texseg.read_settings import metres_in
from texseg.storage.readers.axes import Get, distinct, from_axes
from texseg.storage.readers.info import Georeference, ImageInfo, Transform, numbered
from texseg.storage.readers.stored import Series, Stored, colour_roles

AXIS_NAMES = {
    "y": ("y", "lat", "latitude", "rlat", "northing", "row", "rows"),
    "x": ("x", "lon", "longitude", "rlon", "easting", "col", "column", "columns"),
    "band": ("band", "bands", "c", "channel", "channels", "rgb", "wavelength", "variable"),
}
_REGULAR = 0.05  # how far, in pixels, coordinates may stray from even steps


@dataclass(frozen=True)
class Variable:
    """An array as it is stored, with nothing masked or unpacked."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attrs: Mapping[str, Any]
    get: Get

    def values(self) -> Array:
        return self.get((slice(None),) * len(self.shape))


Group = Mapping[str, Variable]


def list_variables(group: Group, find_crs: Callable[[str], str | None]) -> list[Series]:
    """One series for the variables that have the same dimensions; the largest grid first.

    Args:
        find_crs: Works out a variable's CRS where no attribute spells it out.
    """
    helpers = {*AXIS_NAMES["y"][1:3], *AXIS_NAMES["x"][1:3]}
    for variable in group.values():
        for key in ("coordinates", "bounds"):
            helpers.update(str(variable.attrs.get(key, "")).split())
    alike: dict[tuple[Any, ...], list[str]] = {}
    for name, variable in group.items():
        is_image = variable.dtype.kind in "biufc" and _axes(variable)
        if is_image and name not in helpers and not name.endswith(("_bnds", "_bounds")):
            alike.setdefault((variable.dims, variable.shape), []).append(name)
    found = []
    for names in alike.values():
        shape, axes = group[names[0]].shape, _axes(group[names[0]])
        size = (shape[axes.index("y")], shape[axes.index("x")])
        found.append(Series([size], partial(_open, group, names, find_crs)))
    return sorted(found, key=lambda series: -series.shapes[0][0] * series.shapes[0][1])


def _axes(variable: Variable) -> list[str]:
    """By name; else the last two dimensions that are not bands are y and x. Empty if too few."""
    known = {name: axis for axis, names in AXIS_NAMES.items() for name in names}
    axes = distinct([known.get(dim.lower(), dim) for dim in variable.dims])
    if "y" in axes and "x" in axes:
        return axes
    spatial = [at for at, axis in enumerate(axes) if axis != "band"]
    if len(spatial) < 2:
        return []
    axes = [f"{axis}_" if axis in ("y", "x") else axis for axis in axes]
    axes[spatial[-2]], axes[spatial[-1]] = "y", "x"
    return axes


def _open(group: Group, names: list[str], find_crs: Any, level: int) -> Stored:
    first = group[names[0]]
    axes = _axes(first)
    parts = [_decoded(group[name], axes) for name in names]
    each = len(parts[0].info.bands)
    dtype = np.result_type(*(part.info.dtype for part in parts))

    def read(plane: Plane, bands: Sequence[int], rows: slice, columns: slice) -> Window:
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        pixels, valid = np.empty((len(bands), *shape), dtype), np.ones(shape, bool)
        owners, own = np.divmod(bands, each)
        for owner in np.unique(owners):
            window = parts[owner].read(plane, own[owners == owner].tolist(), rows, columns)
            pixels[owners == owner] = window.pixels
            valid &= window.valid
        return Window(pixels, valid)

    labels: list[Any] = list(range(1, each + 1))
    band_dim = first.dims[axes.index("band")] if axes.count("band") == 1 else ""
    if band_dim in group and group[band_dim].dtype.kind in "OSTU":
        labels = group[band_dim].values().tolist()
    if each == 1 and (not band_dim or len(names) > 1):
        labels = [None if name.startswith("__") else name for name in names]
    elif len(names) > 1:
        labels = [f"{name}:{label}" for name in names for label in labels]
    bands = numbered([label and str(label) for label in labels])
    info = replace(parts[0].info, bands=bands, dtype=dtype.name)
    dims = [first.dims[axes.index(axis)] for axis in "yx"]
    info = _located(info, group, names[0], dims, find_crs)
    # A map whose rows run northwards is shown north up.
    northwards = info.geo and info.geo.crs and info.geo.transform and info.geo.transform[4] > 0
    return Stored(info, read, colour_roles(bands), orientation=4 if northwards else 1)


def _decoded(variable: Variable, axes: list[str]) -> Stored:
    """Masked by its fill values and valid range, and unpacked by its scale and offset."""
    attrs, stored_type = variable.attrs, variable.dtype
    unsigned = str(attrs.get("_Unsigned")).lower() == "true" and stored_type.kind == "i"
    own_type = np.dtype(f"u{stored_type.itemsize}") if unsigned else stored_type
    raw = from_axes(
        lambda at: variable.get(at).astype(own_type, copy=False), variable.shape, axes, own_type
    )

    def numbers(*keys: str) -> list[Any]:
        values = [value for key in keys for value in np.ravel(attrs.get(key, []))]
        values = [value for value in values if isinstance(value, np.number)]
        if unsigned:
            return [int(value) % 2 ** (8 * own_type.itemsize) for value in values]
        return list(np.array(values).astype(raw.info.dtype)) if own_type.kind == "f" else values

    fills = numbers("_FillValue", "missing_value")
    low = numbers("valid_range", "valid_min")[:1]
    high = numbers("valid_max", "valid_range")[-1:]
    scale, offset = (
        np.ravel(attrs.get(k, n))[0] for k, n in (("scale_factor", 1), ("add_offset", 0))
    )
    packed = scale != 1 or offset != 0
    dtype = np.result_type(scale, np.float32).name if packed else raw.info.dtype

    def read(plane: Plane, bands: Sequence[int], rows: slice, columns: slice) -> Window:
        pixels = raw.read(plane, bands, rows, columns).pixels
        missing = np.zeros(pixels.shape, bool)
        for test, limits in ((np.equal, fills), (np.less, low), (np.greater, high)):
            for limit in limits:
                missing |= test(pixels, limit)
        if packed:
            pixels = np.where(missing, np.nan, pixels.astype(dtype) * scale + offset).astype(dtype)
        return Window(pixels, ~missing.any(axis=0))

    return Stored(replace(raw.info, dtype=dtype), read)


def _located(info: ImageInfo, group: Group, name: str, dims: list[str], find_crs: Any) -> ImageInfo:
    attrs = group[name].attrs
    mapping = group.get(str(attrs.get("grid_mapping", "spatial_ref")).partition(":")[0])
    stated = {**attrs, **(mapping.attrs if mapping else {})}
    crs = next((stated[key] for key in ("crs_wkt", "spatial_ref", "crs") if key in stated), None)
    crs = crs or (mapping and find_crs(name))
    if not crs and dims[0].lower() in ("lat", "latitude"):
        crs = "EPSG:4326"
    down, across = (_steps(group.get(dim)) for dim in dims)
    transform: Transform | None = None
    if down and across:
        transform = (across[0], 0, across[1], 0, down[0], down[1])
    elif "GeoTransform" in stated:
        c, a, b, f, d, e = map(float, stated["GeoTransform"].split())
        transform = (a, b, c, d, e, f)
    unit = metres_in(group[dims[1]].attrs.get("units")) if across else None
    if not crs:
        size = (abs(down[0]) * unit, abs(across[0]) * unit) if down and across and unit else None
        return replace(info, pixel_size=size)
    from rasterio.crs import CRS

    from texseg.storage.readers.geo import ground_size

    system = CRS.from_user_input(crs)
    if transform is None:
        return replace(info, notes=("its coordinates are missing or uneven, so it is not placed",))
    if unit and system.is_projected:  # the coordinates may be in km where the CRS is in metres
        a, b, c, d, e, f = (value * unit / system.units_factor[1] for value in transform)
        transform = (a, b, c, d, e, f)
    geo = Georeference(system.to_wkt(), transform)
    return replace(info, geo=geo, pixel_size=ground_size(geo, info.shape))


def _steps(coordinate: Variable | None) -> tuple[float, float] | None:
    """The step of evenly spaced pixel centres, and the outer edge of the first pixel."""
    if not coordinate or coordinate.dtype.kind not in "iuf" or len(coordinate.shape) != 1:
        return None
    values = coordinate.values().astype(np.float64)
    if len(values) < 2 or values[0] == values[-1]:
        return None
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    slack = _REGULAR * abs(step) + np.spacing(np.abs(values).max().astype(coordinate.dtype))
    regular = np.abs(values - even).max() <= slack
    return (float(step), float(values[0] - step / 2)) if regular else None
