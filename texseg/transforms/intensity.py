"""Bring pixel values of any type and range to a common scale."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from texseg.arrays import Array, Floats, Mask

_FAR = 20  # times the range of the other values


def probe_pixels(images: Sequence[tuple[Array, Mask]], count: int = 16384) -> Floats:
    """About `count` valid pixels of `(pixels, valid)` pairs, on a lattice, as `(band, n)`."""
    step = isqrt(sum(int(np.count_nonzero(valid)) for _, valid in images) // count) | 1
    lattice = np.s_[::step, ::step]
    parts = []
    for pixels, valid in images:
        on_lattice = pixels[:, ::step, ::step][:, valid[lattice]]
        parts.append(on_lattice if on_lattice.size else pixels[:, valid])
    return np.concatenate(parts, axis=1, dtype=np.float64)


def value_range(values: Floats, tail: float = 0.005) -> tuple[float, float]:
    """The range of `values` without the share `tail` at each end. It is never empty.

    Zeros that lie far from all other values are fill that no file declared, and are left out. So
    is any lowest or highest value that lies very far from the rest, however often it occurs.
    """
    if values.size == 0:
        return 0.0, 1.0
    least, most = values.min(), values.max()
    if (between := values[(values > least) & (values < most)]).size > values.size / 10:
        low, high = float(between.min()), float(between.max())
        gap = _FAR * (high - low) if high > low else np.inf
        values = values[(values >= low - gap) & (values <= high + gap)]
    if 0 < np.count_nonzero(values) < values.size:
        low, high = np.quantile(values[values != 0], [tail, 1 - tail]).tolist()
        if 0 < high - low < 2 * max(low, -high):
            return low, high
    low, high = np.quantile(values, [tail, 1 - tail]).tolist()
    if high == low:
        low, high = float(values.min()), float(values.max())
    return (low, high) if high > low else (low, low + max(abs(low), 1.0))


def rescale(pixels: Array, low: float | Floats, high: float | Floats, top: float = 1) -> Floats:
    """Map `low` to 0 and `high` to `top`, in float32. Each may be given for each band."""
    # Wide types are shifted before they are narrowed, so that a large offset costs no precision.
    work = np.result_type(pixels.dtype, np.float32)
    start = np.reshape(low, (-1, 1, 1))
    gain = top / (np.reshape(high, (-1, 1, 1)) - start)
    with np.errstate(over="ignore", invalid="ignore"):  # invalid pixels may hold anything
        scaled = np.subtract(pixels, start.astype(work), dtype=work)
        scaled *= gain.astype(work)
        return np.asarray(scaled, np.float32, order="C")
