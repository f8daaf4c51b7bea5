"""Measure pairs of regions along the axis that best tells each pair apart.

Seen from either region, its own mean lies at 0 on the axis and the other's at 1.
"""

from typing import NamedTuple, Self

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.compiled import kernel
from texseg.methods.auto.grid import Grid

DEPTH = 4  # how many cells deep each side of a border is probed


class Axes(NamedTuple):
    """Row `2 * pair + side` of each array: the view from that side of that pair.

    `rows[own, other]` is that row's number, or -1.
    """

    slopes: Floats
    origins: Floats
    rows: Integers

    @classmethod
    def between(cls, pairs: Integers, slopes: Floats, means: Floats, distances: Floats) -> Self:
        own, other = pairs.ravel(), pairs[:, ::-1].ravel()
        axes = (slopes[other] - slopes[own]) / np.maximum(distances, 1e-6).repeat(2)[:, None]
        rows = np.full((len(means), len(means)), -1, np.int32)
        rows[own, other] = np.arange(len(own))
        return cls(axes, np.einsum("nd,nd->n", axes, means[own]), rows)


class Spread(NamedTuple):
    """`(pair, side, ...)`: where a region's cells lie, by their fine and their wide features.

    `strays` are the shares of them that lie well toward the other region.
    """

    means: Floats
    variances: Floats
    strays: Floats


class Border(NamedTuple):
    """For each pair; zeros where it does not touch.

    Attributes:
        means, variances: Of the position on the axis, on each side and at each depth.
        step: The change of the features across the border.
        ridge: How far the features on the border exceed those beside it.
        extents: The variance of the border's points across it and along it.
        direction: The angle of its long axis.
    """

    means: Floats
    variances: Floats
    step: Floats
    ridge: Floats
    extents: Floats
    direction: Floats


def probe_regions(grid: Grid, labels: Integers, weight: Floats, axes: Axes) -> Spread:
    partners = np.ascontiguousarray(np.sort(axes.rows, axis=1)[:, ::-1])
    sums = np.zeros((len(axes.origins), 8), np.float32)
    _sum_regions(
        grid.features, grid.wide, labels, weight, partners, axes.slopes, axes.origins, sums
    )
    shares = (sums[:, 1:] / np.maximum(sums[:, :1], 1e-9)).reshape(-1, 2, 7)
    return Spread(shares[..., :2], shares[..., 2:4] - shares[..., :2] ** 2, shares[..., 4:])


def probe_borders(grid: Grid, labels: Integers, axes: Axes) -> Border:
    count = len(axes.origins)
    levels, places = np.zeros((count, DEPTH, 2), np.float32), np.zeros((count, 6))
    layers = np.zeros((count, 2, axes.slopes.shape[1]), np.float32)
    _sum_borders(
        grid.features, labels, axes.rows, axes.slopes, axes.origins, levels, layers, places
    )
    links = np.maximum(places[:, :1], 1)
    levels /= links[..., None]
    moments = levels.reshape(-1, 2 * DEPTH, 2)
    layers /= links[..., None]
    y, x, yy, xx, xy = (places[::2, 1:] / links[::2]).T
    middle, skew = (yy - y * y + xx - x * x) / 2, (xx - x * x - yy + y * y) / 2 + 1j * (xy - x * y)
    rise = layers[:, 0] - layers[:, 1]
    return Border(
        means=moments[..., 0],
        variances=moments[..., 1] - moments[..., 0] ** 2,
        step=layers[1::2, 1] - layers[::2, 1],
        ridge=(rise[::2] + rise[1::2]) / 2,
        extents=np.stack([middle - np.abs(skew), middle + np.abs(skew)], axis=1),
        direction=np.angle(skew) / 2,
    )


@kernel
def _sum_regions(
    fine: Floats,
    wide: Floats,
    labels: Integers,
    weight: Floats,
    partners: Integers,
    slopes: Floats,
    origins: Floats,
    sums: Floats,
) -> None:
    for y in range(labels.shape[0]):
        for x in range(y % 2, labels.shape[1], 2):  # half the cells tell as much as all
            if labels[y, x] < 0:
                continue
            for row in partners[labels[y, x]]:
                if row < 0:
                    break
                near = far = -origins[row]
                for d in range(slopes.shape[1]):
                    near += fine[y, x, d] * slopes[row, d]
                    far += wide[y, x, d] * slopes[row, d]
                w = weight[y, x]
                sums[row, 0] += w
                sums[row, 1] += w * near
                sums[row, 2] += w * far
                sums[row, 3] += w * near * near
                sums[row, 4] += w * far * far
                sums[row, 5] += w * (near > 0.25)
                sums[row, 6] += w * (near > 0.5)
                sums[row, 7] += w * (far > 0.3)


@kernel
def _sum_borders(
    features: Floats,
    labels: Integers,
    rows: Integers,
    slopes: Floats,
    origins: Floats,
    levels: Floats,
    layers: Floats,
    places: Floats,
) -> None:
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            own = labels[y, x]
            for dy, dx in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                if own < 0 or not (0 <= y + dy < height and 0 <= x + dx < width):
                    continue
                other = labels[y + dy, x + dx]
                if other < 0 or other == own:
                    continue
                row, my, mx = rows[own, other], y + dy / 2, x + dx / 2
                for n, term in enumerate((1.0, my, mx, my * my, mx * mx, my * mx)):
                    places[row, n] += term
                v, u = y, x
                for depth in range(DEPTH):
                    level = -origins[row]
                    for d in range(slopes.shape[1]):
                        level += features[v, u, d] * slopes[row, d]
                    levels[row, depth, 0] += level
                    levels[row, depth, 1] += level * level
                    if depth < 2:
                        for d in range(slopes.shape[1]):
                            layers[row, depth, d] += features[v, u, d]
                    if (
                        0 <= v - dy < height
                        and 0 <= u - dx < width
                        and labels[v - dy, u - dx] == own
                    ):
                        v, u = v - dy, u - dx
