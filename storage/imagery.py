"""The kind of image that a model was fitted on, and whether another image is of that kind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod, sqrt
from typing import Self

import numpy as np

from texseg.arrays import Array, Floats, Mask
from texseg.errors import TexsegError
from texseg.geometry import Window
from texseg.storage.readers import ImageInfo
from texseg.storage.readers.stored import RGB
from texseg.transforms.intensity import probe_pixels, value_range

PHYSICAL = "physical"  # the encoding of values to which a declared scale and offset are applied
_SIZE_TOLERANCE = 1.1  # a tenth of scale is well within the octave that a subband spans
_GENERIC = re.compile(r"(band|channel)?[ _:]?[\d:]+|red|green|blue|gr[ae]y")  # given by programs
# What programs write for "no data". Larger magnitudes are the limits of floating-point types.
_FILL_CODES = (-999, -9999, -32767, -32768, -99999, -999999, -(2**31) + 1, -(2**31))
_FILL_MAGNITUDE = 1e19


def is_rgb(info: ImageInfo) -> bool:
    """Whether the bands are named red, green and blue, or are three unnamed ones of 8 bits."""
    return _are_rgb(info.bands, info.dtype)


def _are_rgb(bands: Sequence[str], dtype: str) -> bool:
    names = tuple(band.casefold() for band in bands)
    unnamed = len(names) == 3 and all(map(_GENERIC.fullmatch, names))
    return names == RGB or (unnamed and dtype == "uint8")


def encoding_of(info: ImageInfo) -> str:
    """What the values that reach a method are: `PHYSICAL`, "float" or the integer type."""
    if info.scales:
        return PHYSICAL
    return "float" if np.dtype(info.dtype).kind == "f" else np.dtype(info.dtype).name


def pixel_size_of(info: ImageInfo) -> float | None:
    """The side in metres of a square with the area of one pixel."""
    return sqrt(prod(info.pixel_size)) if info.pixel_size else None


@dataclass(frozen=True)
class Imagery:
    """Bands, values and scale.

    Attributes:
        bands: Their names; a number, as text, for one that has none.
        values: The range of all but the most extreme, after any declared scale and offset.
        faintest: The largest magnitude in the window that has the smallest, constant ones aside.
        pixel_size: In metres, if known.
    """

    bands: tuple[str, ...]
    encoding: str
    values: tuple[float, float]
    faintest: float
    pixel_size: float | None

    @classmethod
    def of(cls, info: ImageInfo, sample: Sequence[Window]) -> Self:
        probes = _probes(sample)
        others = probes[:, ~_is_code(probes).any(axis=0)]
        if 0 < others.size < probes.size:
            draft = cls(info.bands, encoding_of(info), value_range(others), 0, None)
            sample = [draft.without_fill(window)[0] for window in sample]
            probes = _probes(sample)
        each = (_probes([window]) for window in sample)
        peaks = [float(abs(values).max()) for values in each if values.size and np.ptp(values)]
        values = value_range(probes)
        faintest = min(peaks, default=max(-values[0], values[1]))
        return cls(info.bands, encoding_of(info), values, faintest, pixel_size_of(info))

    @property
    def is_rgb(self) -> bool:
        return _are_rgb(self.bands, self.encoding)

    def without_fill(self, window: Window) -> tuple[Window, frozenset[float]]:
        """The window without the pixels that hold an undeclared code for "no data", and the codes.

        A code counts only if it lies well outside the values that the model was fitted on.
        """
        pixels, (low, high) = window.pixels, self.values
        if pixels.dtype.kind in "ub" or not window.valid.any():
            return window, frozenset()
        least, most = np.fmin.reduce(pixels, axis=None), np.fmax.reduce(pixels, axis=None)
        if least > max(_FILL_CODES) and most < _FILL_MAGNITUDE:
            return window, frozenset()
        outside = (pixels < low - (high - low) / 2) | (pixels > high + (high - low) / 2)
        fill = _is_code(pixels) & outside & window.valid
        if not fill.any():
            return window, frozenset()
        cleared = replace(window, valid=window.valid & ~fill.any(axis=0))
        return cleared, frozenset(np.unique(pixels[fill])[:4].tolist())

    def tones(self, sample: Sequence[Window]) -> Floats:
        """`(band, quantile)` of the values that are data."""
        from texseg.transforms.tones import tones_of

        cleared = (self.without_fill(window)[0] for window in sample)
        return tones_of([(window.pixels, window.valid) for window in cleared])

    def choose_bands(self, name: str, info: ImageInfo, chosen: bool) -> tuple[str, ...]:
        """The image's bands that stand for these, in order: by name, or else by position.

        Args:
            chosen: Whether the user chose the image's bands, and so vouches for them.
        """
        own = {band.casefold(): band for band in info.bands}
        named = [band for band in self.bands if not band.isdigit()]
        same_count = len(info.bands) == len(self.bands)
        if named and (same_count or len(named) == len(self.bands)):
            matches = tuple(own[band.casefold()] for band in self.bands if band.casefold() in own)
            if len(set(matches)) == len(self.bands):
                return matches
        if same_count and (chosen or not self._names_differ(info.bands)):
            return info.bands
        raise TexsegError(
            f"{name} has {_listed(info.bands)} but the model was fitted on {_listed(self.bands)}; "
            "choose them with --bands, or fit a model to images like this one"
        )

    def check_pixel_size(self, name: str, info: ImageInfo) -> None:
        size, own = pixel_size_of(info), self.pixel_size
        if size and own and max(size / own, own / size) > _SIZE_TOLERANCE:
            raise TexsegError(
                f"{name} has pixels of {length_text(size)} but the model was fitted on "
                f"{length_text(own)}; resample it with --resolution {length_text(own, '')}"
            )

    def check_values(self, name: str, info: ImageInfo, sample: Sequence[Window]) -> None:
        """Refuse values on another scale. A merely dark or bright image shows up as novel."""
        encoding, sample = encoding_of(info), [self.without_fill(window)[0] for window in sample]
        if encoding == self.encoding == "uint8" or not (probes := _probes(sample)).size:
            return
        low, high = value_range(probes) if np.ptp(probes) else (probes.flat[0],) * 2
        reach, own_reach = max(-low, high), max(-self.values[0], self.values[1])
        if encoding == self.encoding:
            floor = min(own_reach / 64, self.faintest / 4)
            too_low = encoding in ("float", PHYSICAL) and low < high and reach < floor
            unsuitable = too_low or reach > 8 * own_reach
        else:
            ceiling = 255 if encoding == "uint8" else reach
            gap = max(low - self.values[1], self.values[0] - high)
            unsuitable = (
                reach > 4 * (255 if self.encoding == "uint8" else own_reach)
                or (low < high and ceiling < own_reach / 8)
                or gap > 2 * (self.values[1] - self.values[0])
            )
        if unsuitable:
            raise TexsegError(
                f"{name} has values from {low:.5g} to {high:.5g} ({encoding}) but the model was "
                f"fitted on {self.values[0]:.5g} to {self.values[1]:.5g} ({self.encoding}); "
                "declare its scale and offset, or fit a model to images like this one"
            )

    def _names_differ(self, bands: tuple[str, ...]) -> bool:
        """Whether the names say that position is no guide."""
        ours, theirs = ([band.casefold() for band in side] for side in (self.bands, bands))
        return any(
            a != b and not a.isdigit() and (a in theirs or not any(map(_GENERIC.fullmatch, (a, b))))
            for a, b in zip(ours, theirs, strict=True)
        )


def retoned(window: Window, change: Floats | None) -> Window:
    """With each band times its gain plus its offset, which are the rows of `change`."""
    if change is None or (change == [[1], [0]]).all():
        return window
    gains, offsets = change[..., None, None].astype(np.result_type(window.pixels.dtype, np.float32))
    with np.errstate(over="ignore", invalid="ignore"):  # invalid pixels may hold anything
        return replace(window, pixels=window.pixels * gains + offsets, memo={})


def length_text(metres: float, space: str = " ") -> str:
    """A length in the unit that suits it."""
    units = (("km", 1e3), ("m", 1.0), ("mm", 1e-3), ("um", 1e-6))
    unit, size = next((each for each in units if metres >= each[1] / 10), ("nm", 1e-9))
    return f"{metres / size:.4g}{space}{unit}"


def _is_code(values: Array) -> Mask:
    return np.isin(values, _FILL_CODES) | (np.abs(values) >= _FILL_MAGNITUDE)


def _probes(sample: Sequence[Window]) -> Floats:
    return probe_pixels([(window.pixels, window.valid) for window in sample], count=2048)


def _listed(bands: tuple[str, ...]) -> str:
    count = f"{len(bands)} band{'s' * (len(bands) != 1)}"
    return count if all(band.isdigit() for band in bands) else f"{count} ({', '.join(bands[:16])})"
