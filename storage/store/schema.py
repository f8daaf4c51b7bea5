"""The arrays of one result, each declared once. docs/store.md describes them for readers."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from texseg.storage.readers import ImageInfo
from texseg.storage.readers.coordinates import Coordinate, grid_coordinates
from texseg.storage.store.arrays import ChunkedArray, write_group
from texseg.storage.store.bucket import Bucket

CONFIDENCE_STEPS = 10_000  # stored as integers, which compress to a third of float32's size
CHUNK = 512  # zstd writes nine times as fast in chunks of this side as in chunks of 128
_BANDS_A_CHUNK = 16
_PLANES_A_CHUNK = 256


class Variable(NamedTuple):
    """An array `(..., axis, y, x)`. With no `dtype`, it has the file's."""

    dtype: str | None
    attrs: dict[str, Any]
    axis: str | None = None


VARIABLES = {
    "labels": Variable("uint8", {"long_name": "class number", "nodata": 0}),
    "confidence": Variable("uint16", {"long_name": "confidence in the label, from 0 to 1"}),
    "novel": Variable("bool", {"long_name": "resembles no class of the model"}),
    "image": Variable(None, {"long_name": "the file's values"}, "band"),
    "valid": Variable("bool", {"long_name": "holds data"}),
    "nsct": Variable("float32", {"long_name": "NSCT subbands of the mean band"}, "subband"),
    "hmt_log_likelihood": Variable(
        "float32", {"long_name": "log-likelihood of the dyadic square, in nats"}, "square"
    ),
}
MAPS = ("labels", "confidence", "novel")
PIXELS = ("image", "valid")

Coordinates = Mapping[str, Coordinate]


def planes_a_chunk(plane_shape: tuple[int, ...], shape: tuple[int, int]) -> tuple[int, ...]:
    """A chunk's length along each axis of a stack. Small planes share one, as a file costs 4 kB.

    >>> planes_a_chunk((100, 3), (64, 64)), planes_a_chunk((100, 3), (300, 300))
    ((21, 3), (1, 1))
    """
    fitting = CHUNK**2 // prod(shape)
    room, lengths = min(fitting, _PLANES_A_CHUNK) if fitting >= 4 else 1, []
    for size in reversed(plane_shape):
        lengths.append(min(size, room))
        room //= lengths[-1]
    return tuple(reversed(lengths))


@dataclass(frozen=True)
class ResultGroup:
    """The Zarr group at `path`, with square chunks of the side `chunk`."""

    bucket: Bucket
    path: str
    info: ImageInfo
    chunk: int

    def array(self, name: str, length: int = 1) -> ChunkedArray:
        """The variable `name`, with this `length` along its extra axis."""
        info, (dtype, attrs, axis) = self.info, VARIABLES[name]
        extra = {axis: len(info.bands) if axis == "band" else length} if axis else {}
        chunks = (
            *planes_a_chunk(info.plane_shape, info.shape),
            *(min(size, _BANDS_A_CHUNK) if axis == "band" else 1 for size in extra.values()),
            *(min(size, self.chunk) for size in info.shape),
        )
        if name == "confidence":
            attrs = attrs | {"scale_factor": 1 / CONFIDENCE_STEPS}
        if info.geo:
            attrs = attrs | {"grid_mapping": "spatial_ref"}
        return ChunkedArray(
            self.bucket,
            f"{self.path}/{name}",
            (*info.planes, *extra, "y", "x"),
            (*info.plane_shape, *extra.values(), *info.shape),
            chunks,
            dtype or np.dtype(info.dtype).name,
            attrs,
        )

    def finish(self, attrs: Mapping[str, Any], extra: Coordinates) -> None:
        """Write the coordinates and, last, the group's own metadata."""
        auxiliary = []
        for name, (dims, values, own) in {**grid_coordinates(self.info), **extra}.items():
            path, shape = f"{self.path}/{name}", values.shape
            array = ChunkedArray(self.bucket, path, dims, shape, shape, values.dtype.name, own)
            array.create()
            array.write((), values)
            auxiliary += [] if dims == (name,) else [name]
        names = {"coordinates": " ".join(auxiliary)} if auxiliary else {}
        write_group(self.bucket, self.path, {**attrs, **names})
