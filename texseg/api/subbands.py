"""The nonsubsampled contourlet transform, on labelled arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from texseg.api.images import is_path, open_image
from texseg.errors import TexsegError
from texseg.transforms import nsct as transform


def nsct(
    image: Any,
    *,
    levels: Sequence[int] = (0, 1, 3),
    pyramid: str = "9-7",
    directional: str = "pkva",
    border: transform.Border = "mirror",
) -> xr.DataArray:
    """Decompose one band into `(subband, y, x)`: the low-pass, then scales from coarse to fine.

    Args:
        image: A `(y, x)` array or DataArray, or the path of a grey image. A float64 one is
            transformed in float64, any other in float32.
        levels: For each scale from coarse to fine, the log2 of its number of directions.
        pyramid: "maxflat", "9-7", "pyr" or "pyrexc".
        directional: "dmaxflat", "pkva", "cd" or "vk".
        border: "mirror", or "toolbox" for the original toolbox's borders.

    The coordinates `scale` (0 for the low-pass) and `direction` label each subband.

    >>> nsct(np.zeros((32, 32))).sizes["subband"]
    12
    """
    if is_path(image):
        image = open_image(image)["image"]
        image = image.squeeze([dim for dim in image.dims[:-2] if image.sizes[dim] == 1], drop=True)
    values = np.asarray(image)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise TexsegError(
            f"the NSCT takes one (y, x) band of real numbers, not {values.dtype} of the shape "
            f"{values.shape}; transform each band by itself"
        )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise TexsegError("the image holds NaN or infinity, which would spread; fill them first")
    bank = transform.Bank(tuple(levels), pyramid, directional)
    scales, directions = zip(*bank.bands, strict=True)
    plane = image if isinstance(image, xr.DataArray) else xr.DataArray(values, dims=("y", "x"))
    return xr.DataArray(
        transform.forward(values, bank, border),
        {"scale": ("subband", list(scales)), "direction": ("subband", list(directions))},
        ("subband", *plane.dims),
        "nsct",
        {
            "levels": [*bank.levels],
            "pyramid": pyramid,
            "directional": directional,
            "border": border,
        },
    ).assign_coords(plane.coords)


def inverse_nsct(subbands: xr.DataArray) -> xr.DataArray:
    """The image that `nsct` turned into `subbands`, whose attributes say how."""
    attrs = getattr(subbands, "attrs", {})
    if not {"levels", "pyramid", "directional", "border"} <= set(attrs):
        raise TexsegError(
            "the subbands have lost the attributes that nsct gave them; "
            "put edited values back with subbands.copy(data=values)"
        )
    bank = transform.Bank(tuple(attrs["levels"]), attrs["pyramid"], attrs["directional"])
    subbands = subbands.transpose("subband", ...)
    plane = subbands.isel(subband=0, drop=True)
    image = transform.inverse(subbands.values, bank, attrs["border"])
    return xr.DataArray(image, plane.coords, plane.dims)
