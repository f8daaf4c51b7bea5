"""Reduce any number of bands, of any range, to a few planes on a common scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from texseg.arrays import Array, Floats, Mask
from texseg.transforms.fill import mirror_fill

MAX_PLANES = 3
FULL_SCALE = 255.0  # what a band's usual range becomes
_MIN_SHARE = 1e-3  # a component with less of the first one's variance is noise
_TAIL = 1e-3  # the share of pixels at each end that does not count towards the range
_MAX_PROBES = 2**15


class Components(NamedTuple):
    """The principal components of the scaled bands.

    Attributes:
        ranges: `(band, 2)`, the middle of each band's usual range, and its width.
        axes: `(plane, band)`, the weight of each scaled band in each plane.
    """

    ranges: Floats
    axes: Floats

    def planes(self, pixels: Array, valid: Mask, fill_depth: int) -> Floats:
        """Float32 `(plane, y, x)` about 0, with gaps filled by `mirror_fill`."""
        planes = np.zeros((len(self.axes), *valid.shape), np.float32)
        for band, (middle, width), weights in zip(pixels, self.ranges, self.axes.T, strict=True):
            scaled = _scale(band, middle, width)
            for plane, weight in zip(planes, weights.tolist(), strict=True):
                plane += scaled * (weight * FULL_SCALE)
        mirror_fill(planes, valid, fill_depth, np.zeros(len(planes), np.float32))
        return planes


def probe_pixels(images: Sequence[tuple[Array, Mask]], rng: np.random.Generator) -> Floats:
    """A uniform sample `(band, n)` of the valid pixels of several `(pixels, valid)`."""
    share = min(1, _MAX_PROBES / max(sum(np.count_nonzero(valid) for _, valid in images), 1))
    probes = []
    for pixels, valid in images:
        places = np.flatnonzero(valid)
        if share < 1:
            places = rng.choice(places, int(np.ceil(share * len(places))))
        probes.append(pixels[:, *np.divmod(places, valid.shape[1])].astype(np.float64))
    return np.concatenate(probes, axis=1)


def fit_components(probes: Floats, most: int = MAX_PLANES) -> Components:
    """Learn the scaling and up to `most` axes from pixels `(band, n)`."""
    if not probes.size:
        probes = np.zeros((len(probes), 1))
    least, low, high, greatest = np.quantile(probes, [0, _TAIL, 1 - _TAIL, 1], axis=1)
    low, high = np.where(high > low, (low, high), (least, greatest))
    width = np.where(high > low, high - low, np.where(low == 0, 1, np.abs(low)))
    middle = low / 2 + high / 2
    scaled = _scale(probes, middle[:, None], width[:, None])
    variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(scaled, bias=True)))
    count = np.clip(np.count_nonzero(variances > _MIN_SHARE * variances[-1]), 1, most)
    axes = vectors.T[::-1][:count] / np.sqrt(len(probes))
    axes *= np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
    return Components(np.stack([middle, width], axis=1), axes)


def _scale(values: Array, middle: Array, width: Array) -> Floats:
    """Put the usual range at ±0.5. Outliers stop at twice that, so that none can overflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = values - middle
        scaled /= width
    clipped: Floats = np.clip(scaled, -1, 1, out=scaled).astype(np.float32)
    return clipped
