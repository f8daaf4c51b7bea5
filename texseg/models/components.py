"""Reduce any number of bands, of any range, to a few planes on a common scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from texseg.arrays import Array, Floats, Mask
from texseg.transforms.fill import mirror_fill
from texseg.transforms.intensity import probe_pixels, rescale, value_range

FILL_DEPTH = 16
FILL_REACH = 2 * FILL_DEPTH
MAX_PLANES = 3
FULL_SCALE = 255.0  # what a band's usual range becomes
_MIN_SHARE = 1e-3  # a component with less of the first one's variance is noise
_TAIL = 1e-3  # the share of pixels at each end that does not count towards the range


class Components(NamedTuple):
    """A linear map from bands to planes.

    Attributes:
        ranges: `(band, 2)`, the ends of each band's usual range.
        axes: `(plane, band)`, the weight of each scaled band in each plane.
        fill: `(plane,)`, the mean, which stands in for pixels deep inside a gap.
    """

    ranges: Floats
    axes: Floats
    fill: Floats

    def planes(self, pixels: Array, valid: Mask) -> Floats:
        """Float32 `(plane, y, x)` about 0, with gaps filled by `mirror_fill`."""
        planes = np.zeros((len(self.axes), *valid.shape), np.float32)
        for band, ends, weights in zip(pixels, self.ranges, self.axes.T, strict=True):
            scaled = _scale(band, ends)
            for plane, weight in zip(planes, weights.tolist(), strict=True):
                if weight:
                    plane += scaled * (weight * FULL_SCALE)
        mirror_fill(planes, valid, FILL_DEPTH, self.fill)
        return planes


def fit_components(images: Sequence[tuple[Array, Mask]], most: int = MAX_PLANES) -> Components:
    """Learn each band's scaling and up to `most` principal axes from `(pixels, valid)` pairs."""
    probes = probe_pixels(images)
    ranges = np.array([value_range(band, _TAIL) for band in probes])
    variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(_scaled(probes, ranges), bias=True)))
    count = np.clip(np.count_nonzero(variances > _MIN_SHARE * variances[-1]), 1, most)
    axes = vectors.T[::-1][:count] / np.sqrt(len(probes))
    return _with_fill(probes, ranges, axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1))


def fit_common_scale(images: Sequence[tuple[Array, Mask]]) -> Components:
    """Keep the bands as planes, under one scaling that leaves their colours as they are."""
    probes = probe_pixels(images)
    ranges = np.tile(value_range(probes, _TAIL), (len(probes), 1))
    return _with_fill(probes, ranges, np.eye(len(probes)))


def _with_fill(probes: Floats, ranges: Floats, axes: Floats) -> Components:
    means = _scaled(probes, ranges).mean(axis=1, dtype=np.float64)
    return Components(ranges, axes, (FULL_SCALE * axes @ means).astype(np.float32))


def _scaled(probes: Floats, ranges: Floats) -> Floats:
    return np.vstack([_scale(band[None], ends) for band, ends in zip(probes, ranges, strict=True)])


def _scale(band: Array, ends: Floats) -> Floats:
    """Put the usual range at ±0.5. Outliers stop at four times that, so that none can overflow."""
    scaled: Floats = rescale(band[None], *ends)[0]
    scaled -= 0.5
    return np.clip(scaled, -2, 2, out=scaled)
