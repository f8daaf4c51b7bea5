"""Magnitudes of NSCT subbands, pooled over cells.

Each scale is computed on a grid halved from the one before, so that its directional filters grow
with the scale and its cost shrinks. A direction's response is the product of its analysis and
synthesis filters: those, unlike either alone, change places when the image is transposed.

The filters are so short that the tree is walked on the pixels, which is quicker than by FFT. A
block is treated as one long row; what that spoils near its sides stays within the margin.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from texseg.activities import activity
from texseg.arrays import Floats
from texseg.compiled import kernel
from texseg.models.grid import block_means, enlarge
from texseg.transforms import filters, nsct

DEPTHS = (3, 3, 3, 2)  # 2**depth directions at each scale, from fine to coarse
COARSEST_STEP = 2 ** (len(DEPTHS) - 1)
BLOCK = 512  # the side of what is filtered at once, which then stays in the cache
PYRAMID, DIRECTIONAL = filters.PYRAMIDS["9-7"], filters.DIRECTIONALS["vk"]
# How far the filters reach on a scale's own grid: 3 for the pyramid, then 3, 3 and 6 down the tree.
MARGIN, _COARSEST_RADIUS = 15, 9
REACH = _COARSEST_RADIUS * COARSEST_STEP + PYRAMID.radius * (COARSEST_STEP - 1)  # pixels


def pool(plane: Floats, step: int, cell: int, margin: int = 0) -> Floats:
    """The mean magnitude over `cell`-pixel squares of a plane sampled every `step` pixels."""
    means = block_means(plane, max(cell // step, 1), margin=margin, magnitude=True)
    return enlarge(means, step // cell) if step > cell else means


@activity("NSCT")
def subband_energies(lightness: Floats, cell: int) -> tuple[Floats, Floats]:
    """The `(band, y, x)` pooled magnitudes, fine first, and the low-pass at half the resolution."""
    energies, lows = [], [lightness]
    for scale, depth in enumerate(DEPTHS):
        step = 2**scale
        height, width = lows[-1].shape
        padded = np.pad(lows[-1], MARGIN, mode="symmetric")
        halved = np.empty((height // 2, width // 2), np.float32)
        pooled = np.empty((2**depth, height * step // cell, width * step // cell), np.float32)
        for y, x in product(range(0, height, BLOCK), range(0, width, BLOCK)):
            block = padded[y : y + BLOCK + 2 * MARGIN, x : x + BLOCK + 2 * MARGIN]
            low, high = _low_and_high(np.ascontiguousarray(block))
            rows, columns = (slice(n // 2, (n + BLOCK) // 2) for n in (y, x))
            halved[rows, columns] = block_means(low, 2, margin=MARGIN)
            rows, columns = (slice(n * step // cell, (n + BLOCK) * step // cell) for n in (y, x))
            for target, band in zip(pooled, _directions(high, depth), strict=True):
                target[rows, columns] = pool(band, step, cell, MARGIN)
        energies.append(pooled)
        lows.append(halved)
    return np.concatenate(energies), lows[1]


def responses(depth: int, rows: Floats, columns: Floats) -> Floats:
    """The response of each direction of one scale, at these frequencies of its own grid."""
    _, high = PYRAMID.responses(rows, columns, synthesis=False)
    analysis, synthesis = (
        filters.directional_responses(DIRECTIONAL, depth, rows, columns, side)
        for side in (False, True)
    )
    return np.array([high * h * g for h, g in zip(analysis, synthesis, strict=True)])


@cache
def angles(depth: int) -> Floats:
    """Twice the mean direction of each band's frequencies, so that a half turn is a full circle."""
    rows, columns = nsct.frequencies((64, 64))
    inside = (np.hypot(rows, columns) < np.pi) * np.where(columns == 0, 0.5, 1)
    energy = responses(depth, rows, columns) ** 2 * inside
    return np.asarray(np.angle((energy * np.exp(2j * np.arctan2(rows, columns))).sum(axis=(1, 2))))


def _low_and_high(block: Floats) -> tuple[Floats, Floats]:
    """The pyramid's two polynomials of its mapping t: p(t) and q(-t)."""
    low, high = np.float32(PYRAMID.p[0]) * block, np.float32(PYRAMID.q[0]) * block
    for n, (p, q) in enumerate(zip(PYRAMID.p[1:], (*PYRAMID.q[1:], 0), strict=True), 1):
        block = _next_power(block, np.float32(p), np.float32(q * (-1) ** n), low, high)
    return low, high


def _directions(band: Floats, depth: int, level: int = 1, node: int = 0) -> Iterator[Floats]:
    """The leaves below one node of the directional tree, in order."""
    if level > depth:
        yield band
        return
    matrix, along_rows = filters.upsampling(level, node)
    first, second = (down * band.shape[1] + across for down, across in zip(*matrix, strict=True))
    plus, minus = (second, first) if along_rows else (first, second)
    for side, child in enumerate(_fan_split(band, abs(plus), abs(minus))):
        yield from _directions(child, depth, level + 1, 2 * node + side)


@kernel
def _next_power(block: Floats, p: np.float32, q: np.float32, low: Floats, high: Floats) -> Floats:
    """Apply the pyramid's mapping, and add `p` times that to `low` and `q` times it to `high`."""
    width, result = block.shape[1], np.zeros_like(block)
    source, start = block.reshape(-1), width + 1
    up, level, down = source, source[width:], source[2 * width :]
    out = result.reshape(-1)[start:]
    lows, highs = low.reshape(-1)[start:], high.reshape(-1)[start:]
    for i in range(block.size - 2 * start):
        corners = up[i] + up[i + 2] + down[i] + down[i + 2]
        sides = up[i + 1] + level[i] + level[i + 2] + down[i + 1]
        t = np.float32(0.125) * corners + np.float32(0.25) * sides - np.float32(0.5) * level[i + 1]
        out[i] = t
        lows[i] += p * t
        highs[i] += q * t
    return result


@kernel
def _fan_split(band: Floats, a: int, b: int) -> tuple[Floats, Floats]:
    """Filter by 1/2 ± (3t - t³)/4, where t has the taps 1/4 at offsets ±a and -1/4 at ±b."""
    first, second = np.empty_like(band), np.empty_like(band)
    s, one, two = band.reshape(-1), first.reshape(-1), second.reshape(-1)
    m = 3 * max(a, b)
    for i in range(m):
        one[i] = two[i] = one[-1 - i] = two[-1 - i] = 0
    a0, a1, b0, b1 = s[m + a :], s[m - a :], s[m + b :], s[m - b :]
    c0, c1, d0, d1 = s[m + 3 * a :], s[m - 3 * a :], s[m + 3 * b :], s[m - 3 * b :]
    e0, e1, e2, e3 = s[m + 2 * a + b :], s[m + 2 * a - b :], s[m - 2 * a + b :], s[m - 2 * a - b :]
    f0, f1, f2, f3 = s[m + 2 * b + a :], s[m + 2 * b - a :], s[m - 2 * b + a :], s[m - 2 * b - a :]
    centre, one, two = s[m:], one[m:], two[m:]
    for i in range(len(s) - 2 * m):
        near = a0[i] + a1[i] - b0[i] - b1[i]
        far = c0[i] + c1[i] - d0[i] - d1[i]
        knights = e0[i] + e1[i] + e2[i] + e3[i] - f0[i] - f1[i] - f2[i] - f3[i]
        odd = (np.float32(39) * near - far + np.float32(3) * knights) * np.float32(1 / 256)
        one[i], two[i] = np.float32(0.5) * centre[i] + odd, np.float32(0.5) * centre[i] - odd
    return first, second
