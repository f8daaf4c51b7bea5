"""What a taught model sees: filters on each pixel, and a front end's features in wider contexts."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from texseg.arrays import Floats
from texseg.compiled import kernel
from texseg.methods.auto.front_end import Encoding
from texseg.methods.auto.smoothing import blur, local_mean, mirrored_blur, radius
from texseg.models.grid import block_means

PIXEL_SIGMAS = (0.7, 1.6, 3.5)
PIXEL_REACH = radius(PIXEL_SIGMAS[-1]) + 1
NEAR = 0.7  # cells: the smoothing of the front end's features
CONTEXTS = (0, 2.5, 7, 22)  # cells: further smoothings, each of which a rung of the ladder adds
SURROUNDS = (6, 26)  # cells: that a cell's colour is compared with
_RELATIVE_CHANNELS = 3


def pixel_features(planes: Floats) -> Floats:
    """`(d, y, x)` from `(channel, y, x)`.

    They are the colours at each smoothing, the differences between those, and the lightness's
    slope and two curvatures at each.
    """
    blurs = [np.array([mirrored_blur(plane, sigma) for plane in planes]) for sigma in PIXEL_SIGMAS]
    bands = [(fine - coarse)[:_RELATIVE_CHANNELS] for fine, coarse in pairwise(blurs)]
    shapes = np.empty((len(blurs), 3, *planes.shape[1:]), np.float32)
    for smooth, shape in zip(blurs, shapes, strict=True):
        _slope_and_curvatures(np.pad(smooth[0], 1, mode="edge"), shape)
    return np.concatenate([planes, *blurs, *bands, *shapes])


@dataclass(frozen=True, eq=False)
class Contexts:
    """Reduces a front end's features to `features @ axes - centre`, and pools those."""

    axes: Floats
    centre: Floats

    @property
    def reach(self) -> int:
        """In cells."""
        return radius(max(*SURROUNDS, *CONTEXTS))

    def of(self, encoding: Encoding, features: Floats, deep: Floats | None) -> list[Floats]:
        """`(y, x, d)` for each cell: its relative colours, and then each context.

        A network's `deep` features join the first context.
        """
        weight, reduced = encoding.weight, features @ self.axes - self.centre
        parts = [_relative_colours(encoding)]
        for sigma in CONTEXTS:
            if sigma == CONTEXTS[1]:  # this one leans on calm windows, and so keeps borders sharp
                means = local_mean(reduced, weight, sigma)
                squares = local_mean((reduced**2).sum(axis=-1), weight, sigma)
                calm = weight / (np.maximum(squares - (means**2).sum(axis=-1), 0) + 0.05) ** 2
                parts.append(local_mean(means, calm, sigma))
            else:
                parts.append(_wide_mean(reduced, weight, sigma) if sigma else reduced)
        if deep is not None:
            parts[1] = np.concatenate([parts[1], deep], axis=-1)
        return parts


def as_in_wider_regions(groups: list[Floats]) -> list[Floats]:
    """Rows of `Contexts.of` as they would be in a region without end."""
    relative, *contexts = groups
    return [np.zeros_like(relative), *contexts[:2], *[contexts[1]] * len(contexts[2:])]


def _wide_mean(values: Floats, weight: Floats, sigma: float) -> Floats:
    """A local mean of `(y, x, d)` that is taken on squares of 2 × 2 cells, for speed."""
    weighted = values * weight[..., None]
    sums = weighted[::2, ::2] + weighted[1::2, ::2] + weighted[::2, 1::2] + weighted[1::2, 1::2]
    totals = np.maximum(blur(4 * block_means(weight, 2), sigma / 2), 1e-6)
    means = blur(sums, sigma / 2) / totals[..., None]
    return np.asarray(means.repeat(2, axis=1).repeat(2, axis=0))


def _relative_colours(encoding: Encoding) -> Floats:
    """Colours less those of their surroundings, over the contrast there. Exposure cancels."""
    weight, cell = encoding.weight, len(encoding.valid) // len(encoding.weight)
    own = np.moveaxis(block_means(encoding.planes[:_RELATIVE_CHANNELS], cell), 0, -1)
    parts = []
    for sigma in SURROUNDS:
        excess = own - _wide_mean(own, weight, sigma)
        parts.append(excess / (_wide_mean(np.abs(excess[..., :1]), weight, sigma) + 1))
    return np.concatenate([*parts, local_mean(parts[-1], weight, 2)], axis=-1)


@kernel
def _slope_and_curvatures(padded: Floats, out: Floats) -> None:
    """The gradient's size and the Hessian's eigenvalues."""
    half = np.float32(0.5)
    for y in range(out.shape[1]):
        up, level, down = padded[y], padded[y + 1], padded[y + 2]
        slopes, larger, smaller = out[0, y], out[1, y], out[2, y]
        for x in range(len(slopes)):
            dy, dx = down[x + 1] - up[x + 1], level[x + 2] - level[x]
            yy = down[x + 1] + up[x + 1] - level[x + 1] - level[x + 1]
            xx = level[x + 2] + level[x] - level[x + 1] - level[x + 1]
            xy = half * (down[x + 2] - down[x] - up[x + 2] + up[x])
            gap = np.sqrt((yy - xx) * (yy - xx) + xy * xy)
            slopes[x] = half * np.sqrt(dy * dy + dx * dx)
            larger[x], smaller[x] = half * (yy + xx + gap), half * (yy + xx - gap)
