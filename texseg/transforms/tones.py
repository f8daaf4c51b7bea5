"""Find the gain and offset that bring each band of an image to the tones of another.

The two histograms are laid over each other, and not forced into one shape: an image with more of
one class than the reference keeps it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from texseg.arrays import Array, Floats, Mask
from texseg.transforms.intensity import probe_pixels

_QUANTILES, _BINS = 512, 96
_MARGIN = 0.4  # of the reference's range, on each side of its histogram
_OCTAVES = 3  # of gain, each way
_FLATTENING = (
    0.7  # the power of a histogram, so that where its modes lie outweighs how tall they are
)
# What an octave of gain and a shift by the whole range cost, squared, against an overlap of 1.
_GAIN_COST, _SHIFT_COST = 0.04, 0.15
_SLIGHT = 0.002  # an overlap that is better by less than this is no reason for a change
# An image that lacks some classes matches nowhere well. It stays, if it matches nearly as well so.
_CONVINCING, _NEARLY = 0.85, 0.6


def tones_of(images: Sequence[tuple[Array, Mask]]) -> Floats:
    """`(band, quantile)` of `(pixels, valid)` pairs. All 0 if no pixel is valid."""
    values = probe_pixels(images, 2**16)
    if not values.size:
        return np.zeros((len(values), _QUANTILES))
    places = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return np.sort(values, axis=1)[:, (places * values.shape[1]).astype(int)]


def matching(tones: Floats, reference: Floats) -> Floats:
    """`(2, band)`: the gains and the offsets that take `tones` to the `reference`."""
    return np.array([_match(own, wanted) for own, wanted in zip(tones, reference, strict=True)]).T


def _match(own: Floats, wanted: Floats) -> tuple[float, float]:
    low, high = wanted[[_QUANTILES // 100, -1 - _QUANTILES // 100]]
    if high == low or own[0] == own[-1]:
        return 1.0, 0.0
    own, wanted, zero = ((each - low) / (high - low) for each in (own, wanted, 0))
    middle = own[_QUANTILES // 2]
    # A candidate is a gain in octaves, and where the image's median goes.
    octaves, places = np.meshgrid(np.linspace(-_OCTAVES, _OCTAVES, 25), np.linspace(-0.1, 1.1, 31))
    shifts = places - zero - 2**octaves * (middle - zero)
    costs = _GAIN_COST * octaves**2 + _SHIFT_COST * shifts**2
    steps = np.array([0.25, 0.04])
    for _ in range(4):
        overlaps = _overlaps(own, wanted, octaves.ravel(), places.ravel())
        best = int((overlaps - costs.ravel()).argmax())
        octave, place, steps = octaves.flat[best], places.flat[best], steps / 2.5
        around = np.arange(-3, 4)
        octaves, places = np.meshgrid(octave + steps[0] * around, place + steps[1] * around)
        costs = np.zeros_like(octaves)
    (unchanged,), found = _overlaps(own, wanted, np.zeros(1), np.array([middle])), overlaps[best]
    if found < unchanged + _SLIGHT or (found < _CONVINCING and unchanged > _NEARLY * found):
        return 1.0, 0.0
    return 2**octave, (place - zero - 2**octave * (middle - zero)) * (high - low)


def _overlaps(own: Floats, wanted: Floats, octaves: Floats, places: Floats) -> Floats:
    """Bhattacharyya's coefficient for each candidate."""
    moved = 2 ** octaves[:, None] * (own - own[_QUANTILES // 2]) + places[:, None]
    fixed = np.broadcast_to(wanted, moved.shape)
    # What is saturated in one is cut off in the other too.
    for end, cut in ((0, np.maximum), (-1, np.minimum)):
        inner = 8 if end == 0 else -9
        if own[end] == own[inner]:
            fixed = cut(fixed, moved[:, [end]])
        if wanted[end] == wanted[inner]:
            moved = cut(moved, wanted[end])
    return np.asarray(np.sqrt(_histograms(moved) * _histograms(fixed)).sum(axis=1))


def _histograms(rows: Floats) -> Floats:
    at = ((rows + _MARGIN) / (1 + 2 * _MARGIN) * (_BINS - 1)).clip(0, _BINS - 1.001)
    bins, size = at.astype(int) + _BINS * np.arange(len(rows))[:, None], _BINS * len(rows)
    counts = np.bincount(bins.ravel(), 1 - (at % 1).ravel(), size)
    counts += np.bincount(bins.ravel() + 1, (at % 1).ravel(), size)
    smooth = gaussian_filter1d(counts.reshape(-1, _BINS), 1.0) ** _FLATTENING
    return np.asarray(smooth / smooth.sum(axis=1, keepdims=True))
