"""Flag texture that resembles no class of a model.

A likelihood cannot do this: texture that is smoother than a class fits it all the better. Instead
each neighbourhood of 3 × 3 blocks is described by a few statistics, and is novel if it lies outside
the ellipsoid that each class fills.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from texseg.arrays import Floats, Integers, Mask
from texseg.compiled import kernel
from texseg.models.grid import enlarge, window_means
from texseg.transforms.dwt import BLOCK

_LAGS = np.array(
    [(dy * n, dx * n) for n in (1, 2, 4) for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))]
)
_CURVED, _SQUARED = slice(8), [0, 1, 8, 9]  # the lags whose curvature and squared slope are used
_LONGEST = int(_LAGS.max())
REACH = 7 * BLOCK + _LONGEST  # pooling, opening and smoothing
_LEAST_COVER = 1e-6  # so that a neighbourhood with no data still has a mean
# On a scale of 255, what is added so that the noise of a flat patch does not count as texture.
_NOISE_VARIANCE, _NOISE_SIZE, _SKEW_DAMPING = 1, 0.5, 9
_MEAN_UNIT, _SKEW_UNIT = 100, 3  # a change that counts as much as a factor of e in contrast
# These were tuned on Brodatz mosaics, with the model fitted on the other half of each texture.
_RIDGE = 0.015**2  # the least variance of a statistic within a class
_DOUBT = 0.1  # a further variance, shared out over the blocks that a class was learnt from
_USUAL = 0.9  # the quantile of a class's own squared distances that sizes its ellipsoid
# A class learnt from one crop needs room to drift. One learnt from many has shown its range, and
# holds strays from other classes. Between these numbers of blocks, the next two values slide.
_SEEN = (600, 2000)
_LIMITS = (2.1, 1.1)  # times the usual squared distance, a neighbourhood is outside
_KEPT = (1.0, 0.9)  # the share of its blocks, nearest first, that shape the ellipsoid
_FEW = 20  # an ellipsoid learnt from this many blocks is twice as generous
# A block on the edge of a very strange region is far out though little of it is strange. If half of
# it is, its squared distance is this share of the next block's.
_HALF_COVERED = 1 / 9
_WIDE = 5  # blocks: more than the strip of mixed neighbourhoods along a border
_MAX_SAY = 0.7  # of one neighbourhood in the smoothing, as a log-ratio


def describe(planes: Floats, cover: Floats) -> Floats:
    """`(statistic, row, column)` around each block of `planes`, weighted by the valid `cover`.

    The statistics are each plane's mean and spread, and the first plane's skew, slope, curvature
    and squared slope at each lag.
    """
    moments = np.zeros((3, len(planes), *cover.shape), np.float32)
    changes = np.zeros((3, len(_LAGS), *cover.shape), np.float32)
    padded = np.pad(planes, [(0, 0), (_LONGEST,) * 2, (_LONGEST,) * 2], mode="symmetric")
    _block_statistics(padded, _LAGS, moments, changes)
    weights = cover + _LEAST_COVER
    (means, squares, cubes), (slopes, curvatures, energies) = (
        window_means(values * weights) / window_means(weights) for values in (moments, changes)
    )
    variances = np.maximum(squares - means**2, 0) + _NOISE_VARIANCE
    skew = (cubes - 3 * means * squares + 2 * means**3) / (variances + _SKEW_DAMPING) ** 1.5
    sizes = np.concatenate(
        [np.sqrt(variances), slopes, curvatures[_CURVED], np.sqrt(energies[_SQUARED])]
    )
    statistics = means / _MEAN_UNIT, np.arcsinh(skew[:1]) / _SKEW_UNIT, np.log(sizes + _NOISE_SIZE)
    return np.concatenate(statistics, dtype=np.float32)


def learn_ellipsoids(groups: Sequence[Floats]) -> Floats:
    """For each group of descriptions `(statistic, n)`, the affine map onto the unit ball."""
    maps = []
    for group in groups:
        count = group.shape[1]
        if (kept := np.interp(count, _SEEN, _KEPT)) < 1:
            squares = _squared_lengths(_usual_ellipsoid(group), group)
            group = group[:, squares <= np.quantile(squares, kept)]
        limit = np.interp(count, _SEEN, _LIMITS) * (1 + _FEW / count)
        maps.append(_usual_ellipsoid(group) / np.sqrt(limit))
    return np.array(maps, np.float32)


def _usual_ellipsoid(group: Floats) -> Floats:
    size, count = group.shape
    mean = group.mean(axis=1, keepdims=True, dtype=np.float64)
    points = group - mean
    scatter = points @ points.T / count + (_RIDGE + _DOUBT / count) * np.eye(size)
    whitening = np.linalg.inv(np.linalg.cholesky(scatter))
    usual = max(float(np.quantile(((whitening @ points) ** 2).sum(axis=0), _USUAL)), size / 2)
    affine: Floats = np.hstack([whitening, -whitening @ mean]) / np.sqrt(usual)
    return affine


def _squared_lengths(affine: Floats, points: Floats) -> Floats:
    lengths: Floats = ((affine[:, :-1] @ points + affine[:, -1:]) ** 2).sum(axis=0)
    return lengths


def flag(descriptions: Floats, ellipsoids: Floats) -> Mask:
    """Whether each pixel of the blocks that were described is novel."""
    points = descriptions.reshape(len(descriptions), -1)
    nearest = np.full(points.shape[1], np.inf, np.float32)
    for affine in ellipsoids:
        nearest = np.minimum(nearest, _squared_lengths(affine, points))
    # A block is cleared by any known neighbourhood that holds it. Along a border all of those are
    # mixtures, so a block must also lie near a region that is wider than such a strip.
    grid = nearest.reshape(descriptions.shape[1:])
    wide = ndimage.maximum_filter(ndimage.minimum_filter(grid, _WIDE), _WIDE + 2)
    least = ndimage.minimum_filter(grid, 3)
    least /= np.maximum(1, _HALF_COVERED * ndimage.maximum_filter(least, 3))
    nearest = np.minimum(least, wide)
    say = np.log(nearest.clip(np.exp(-_MAX_SAY), np.exp(_MAX_SAY)))
    return enlarge(window_means(say) > 0, BLOCK)


@kernel
def _block_statistics(padded: Floats, lags: Integers, moments: Floats, changes: Floats) -> None:
    """Add up the means over each block's even rows, which are plenty."""
    width = moments.shape[3] * BLOCK
    sums = np.empty((3, width), np.float32)
    for row in range(moments.shape[2]):
        for index in range(len(padded) + len(lags)):
            lag = index - len(padded)
            for x in range(width):
                sums[0, x] = sums[1, x] = sums[2, x] = 0
            for y in range(_LONGEST + row * BLOCK, _LONGEST + (row + 1) * BLOCK, 2):
                if lag < 0:
                    here = padded[index, y, _LONGEST:]
                    for x in range(width):
                        sums[0, x] += here[x]
                        sums[1, x] += here[x] * here[x]
                        sums[2, x] += here[x] * here[x] * here[x]
                    continue
                dy, dx = lags[lag, 0], lags[lag, 1]
                here = padded[0, y, _LONGEST:]
                ahead, behind = (
                    padded[0, y + dy, _LONGEST + dx :],
                    padded[0, y - dy, _LONGEST - dx :],
                )
                for x in range(width):
                    slope = ahead[x] - here[x]
                    sums[0, x] += abs(slope)
                    sums[1, x] += abs(slope + behind[x] - here[x])
                    sums[2, x] += slope * slope
            out = moments[:, index, row] if lag < 0 else changes[:, lag, row]
            for kind in range(3):
                for column in range(out.shape[1]):
                    total = np.float32(0)
                    for x in range(BLOCK):
                        total += sums[kind, np.uintp(column * BLOCK + x)]
                    out[kind, column] = total * 2 / BLOCK**2
