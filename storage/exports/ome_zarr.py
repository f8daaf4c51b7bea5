"""An OME-Zarr 0.5 image with its labels, each as a pyramid."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore

from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.storage.exports.areas import MICROSCOPIC
from texseg.storage.exports.display import Stretch, palette
from texseg.storage.exports.result import Result, windows
from texseg.storage.readers import ImageInfo
from texseg.storage.readers.stored import Plane

_CHUNK = 512
_SMALLEST = 256  # levels are added until the longer side is no more than this
_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
_TINTS = {1: ["FFFFFF"], 2: ["FF00FF", "00FF00"], 3: ["FF0000", "00FF00", "0000FF"]}
_LABELS = "classes"


def write(result: Result, path: Path) -> None:
    layout = _Layout.of(result.info)
    with result.open_pixels() as source:
        root = zarr.create_group(LocalStore(path), zarr_format=3)
        pyramid = layout.write(
            root,
            len(source.info.bands),
            source.info.dtype,
            lambda *at: source.read(*at).pixels,
            _mean,
        )
        omero = {"channels": _channels(result.info, Stretch.survey(source))}
    root.attrs["ome"] = _metadata(pyramid, result.attrs["name"], omero=omero)

    group = root.create_group("labels", attributes={"ome": {"version": "0.5", "labels": [_LABELS]}})
    group = group.create_group(_LABELS)
    pyramid = layout.write(group, 1, "uint8", lambda *at: result.read("labels", *at)[None], _pick)
    colours = palette(result.classes.values()).tolist()
    legend = {
        "colors": [{"label-value": k, "rgba": colours[k]} for k in result.classes],
        "properties": [{"label-value": k, "name": c["name"]} for k, c in result.classes.items()],
        "source": {"image": "../../"},
    }
    group.attrs["ome"] = _metadata(pyramid, _LABELS, **{"image-label": legend})


def _metadata(pyramid: dict[str, Any], name: str, **more: Any) -> dict[str, Any]:
    return {"version": "0.5", "multiscales": [pyramid | {"name": name}], **more}


def _channels(info: ImageInfo, stretch: Stretch) -> list[dict[str, Any]]:
    tints = _TINTS[min(len(info.bands), 3)]
    return [
        {
            "label": name,
            "color": tints[band % len(tints)],
            "active": band < len(tints),
            "window": {"min": min(low, 0), "max": high, "start": low, "end": high},
        }
        for band, (name, low, high) in enumerate(
            zip(info.bands, stretch.low.tolist(), stretch.high.tolist(), strict=True)
        )
    ]


def _pick(block: Array) -> Array:
    return block[..., ::2, ::2]


def _mean(block: Array) -> Array:
    odd = [(0, 0)] * (block.ndim - 2) + [(0, size % 2) for size in block.shape[-2:]]
    quarters = np.pad(block, odd, "edge").astype(np.result_type(block, np.float32)) / 4
    pairs = quarters[..., ::2, :] + quarters[..., 1::2, :]
    means = pairs[..., ::2] + pairs[..., 1::2]
    return np.asarray(means if block.dtype.kind == "f" else np.rint(means), block.dtype)


@dataclass(frozen=True)
class _Layout:
    """An image's axes as OME orders them. `roles` has "t" or "z" for each axis of its planes."""

    info: ImageInfo
    roles: tuple[str, ...]

    @classmethod
    def of(cls, info: ImageInfo) -> "_Layout":
        if len(info.planes) > 2:
            raise TexsegError(
                f"it has planes along {', '.join(info.planes)}, and OME-Zarr has room for two "
                "such axes; export it in another format"
            )
        time_first = sorted(info.planes, key=lambda axis: (axis not in ("t", "time"), axis == "z"))
        only_depth = len(time_first) == 1 and time_first[0] not in ("t", "time")
        return cls(info, tuple("tz"[time_first.index(axis) + only_depth] for axis in info.planes))

    def _index(self, planes: tuple[Any, ...], bands: Any, y: Any, x: Any) -> tuple[Any, ...]:
        values = dict(zip(self.roles, planes, strict=True)) | {"c": bands, "y": y, "x": x}
        return tuple(values[axis] for axis in _TYPES if axis in values)

    def write(
        self,
        group: zarr.Group,
        bands: int,
        dtype: str,
        read: Callable[[Plane, slice, slice], Array],
        halve: Callable[[Array], Array],
    ) -> dict[str, Any]:
        """Write each level from the one before, and return their `multiscales` entry."""
        shapes = [self.info.shape]
        while max(shapes[-1]) > _SMALLEST:
            shapes.append((-(-shapes[-1][0] // 2), -(-shapes[-1][1] // 2)))
        names = self._index(self.roles, "c", "y", "x")
        finer: Any = None
        for level, shape in enumerate(shapes):
            array = group.create_array(
                str(level),
                shape=self._index(self.info.plane_shape, bands, *shape),
                chunks=self._index((1,) * len(self.roles), 1, *(min(n, _CHUNK) for n in shape)),
                dtype=dtype,
                dimension_names=names,
            )
            for plane in self.info.each_plane():
                for y, x in windows(shape, _CHUNK * (2 if bands <= 4 else 1)):
                    if finer is None:
                        array[self._index(plane, slice(None), y, x)] = read(plane, y, x)
                        continue
                    twice = [slice(2 * span.start, 2 * span.stop) for span in (y, x)]
                    for band in range(bands):
                        block = halve(finer[self._index(plane, band, *twice)])
                        array[self._index(plane, band, y, x)] = block
            finer = array
        return self._describe(names, len(shapes))

    def _describe(self, names: tuple[str, ...], levels: int) -> dict[str, Any]:
        info = self.info
        size = info.pixel_size
        unit, factor = ("micrometer", 1e6) if size and max(size) < MICROSCOPIC else ("meter", 1.0)
        steps = dict(zip("yx", size, strict=True)) if size else {}
        if info.plane_step and "z" in info.planes:
            first, second, *_ = (*info.planes["z"], info.planes["z"][0] + 1)
            steps["z"] = info.plane_step * (second - first)
        axes = [
            {"name": n, "type": _TYPES[n]} | ({"unit": unit} if n in steps else {}) for n in names
        ]
        base = [float(f"{steps[name] * factor:.12g}") if name in steps else 1.0 for name in names]
        scales = ([*base[:-2], *(step * 2**k for step in base[-2:])] for k in range(levels))
        datasets = [
            {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
            for level, scale in enumerate(scales)
        ]
        return {"axes": axes, "datasets": datasets}
