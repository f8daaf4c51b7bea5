"""Reduce any number of bands, of any range, to lightness and a few chroma channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texseg.arrays import Array, Floats, Labels
from texseg.clustering.kmeans import lloyd, nearest_centre, seed_centres
from texseg.methods.base import Window
from texseg.transforms.colour import LUMA
from texseg.transforms.fill import mirror_fill
from texseg.transforms.intensity import probe_pixels, rescale, value_range

FULL_SCALE = 100.0
MAX_CHROMA = 4
GREYS, COLOURS = 12, 32  # in a palette
FILL_DEPTH = 32  # pixels; holds nearly all the energy of the coarsest filter
_OPPONENTS = np.array([LUMA, [0.5, -0.5, 0], [0.25, 0.25, -0.5]])
_PALETTE_POINTS = 4096
_UNLIKE_RANGES = 100  # three bands are not RGB if one spans less than this part of them all
_OWN_SHARE = 0.03  # of plain variance, so that a texture as fine as noise still counts
_NO_CHROMA = 0.02  # a standard deviation under this is rounding


@dataclass(frozen=True, eq=False)
class Channels:
    """A fixed map from bands to channels.

    Attributes:
        ranges: `(2, band)`, the values that become 0 and `FULL_SCALE`.
        mix: `(channel, band)`; the first channel is lightness.
        palette: `(colour, channel)`, the typical colours.
    """

    ranges: Floats
    mix: Floats
    palette: Floats

    @property
    def count(self) -> int:
        return len(self.mix)

    def of(self, window: Window) -> Floats:
        """The window's `(channel, y, x)`, with its gaps filled."""
        planes = _mixed(window.pixels, self.ranges, self.mix)
        mirror_fill(planes, window.valid, FILL_DEPTH, self.palette.mean(axis=0))
        return planes

    def colour_codes(self, planes: Floats) -> Labels:
        return nearest_centre(planes, self.palette).astype(np.uint8)


def fit_channels(sample: Sequence[Window], rng: np.random.Generator) -> Channels:
    values = probe_pixels([(window.pixels, window.valid) for window in sample])
    ranges = np.array([value_range(band) for band in values]).T
    spans = np.diff(ranges, axis=0)[0]
    if len(values) == 3 and np.ptp(ranges) <= _UNLIKE_RANGES * spans.min():
        ranges[:] = np.reshape(value_range(values), (2, 1))
        mix = _OPPONENTS
    else:
        mix = _coherent_mix(sample, ranges)
    points = _mixed(values[:, None], ranges, mix)[:, 0].T
    used = np.append(True, points[:, 1:].std(axis=0) > _NO_CHROMA)
    mix, points = mix[used], points[:, used]
    # Sorted, so that the palette does not depend on where each colour lies.
    points = points[np.lexsort(points.T[::-1].round(2))][:: max(len(points) // _PALETTE_POINTS, 1)]
    palette = lloyd(points, seed_centres(points, GREYS if len(mix) == 1 else COLOURS, rng), 6)
    return Channels(ranges, mix.astype(np.float32), palette)


def _mixed(pixels: Array, ranges: Floats, mix: Floats) -> Floats:
    planes = rescale(pixels, ranges[0], ranges[1], FULL_SCALE)
    np.clip(planes, -FULL_SCALE, 2 * FULL_SCALE, out=planes)  # a hot pixel stays one pixel's worth
    return planes if len(planes) == 1 else np.tensordot(mix.astype(np.float32), planes, 1)


def _coherent_mix(sample: Sequence[Window], ranges: Floats) -> Floats:
    """The axes along which pixels vary most together with their neighbours, unlike mere noise."""
    bands = ranges.shape[1]
    if bands == 1:
        return np.eye(1)
    views = [np.s_[..., :-1, :-1], np.s_[..., 1:, :-1], np.s_[..., :-1, 1:]]
    masks = [np.logical_and.reduce([window.valid[view] for view in views]) for window in sample]
    here, below, beside = (
        probe_pixels([(w.pixels[view], mask) for w, mask in zip(sample, masks, strict=True)])
        for view in views
    )
    if not here.size:
        return np.eye(bands)[: 1 + MAX_CHROMA]
    both = [
        _mixed(part[:, None], ranges, np.eye(bands))[:, 0] for part in (here, (below + beside) / 2)
    ]
    own, shared = np.split(np.cov(np.vstack(both), bias=True)[:bands], 2, axis=1)
    strengths, axes = np.linalg.eigh((shared + shared.T) / 2 + _OWN_SHARE * own)
    axes = axes.T[np.argsort(-np.abs(strengths))[: 1 + MAX_CHROMA]]
    axes *= np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
    return np.asarray(axes / np.abs(axes[0]).sum())
