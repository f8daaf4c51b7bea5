"""Magnitudes of NSCT subbands, pooled over cells.

Each scale is computed on a grid halved from the one before, so that its directional filters grow
with the scale and its cost shrinks. A direction's response is the product of its analysis and
synthesis filters: those, unlike either alone, change places when the image is transposed.
"""

from functools import cache, lru_cache
from itertools import product

import numpy as np
from scipy import fft

from texseg.activities import activity
from texseg.arrays import Array, Floats
from texseg.compiled import kernel
from texseg.models.grid import enlarge
from texseg.transforms import filters, nsct

DEPTHS = (3, 3, 3, 2)  # 2**depth directions at each scale, from fine to coarse
COARSEST_STEP = 2 ** (len(DEPTHS) - 1)
RADIUS = 8  # of the taps that are kept, on each scale's own grid
BLOCK = 512  # the side of one FFT's share of the image, which then stays in the cache
_PYRAMID, _DIRECTIONAL = filters.PYRAMIDS["9-7"], filters.DIRECTIONALS["vk"]
_DESIGN_SHAPE = (64, 64)  # holds the untruncated taps
REACH = RADIUS * COARSEST_STEP + _PYRAMID.radius * (COARSEST_STEP - 1)  # pixels


def pool(plane: Floats, step: int, cell: int, magnitude: bool = False) -> Floats:
    """The mean over `cell`-pixel squares of a plane that is sampled every `step` pixels."""
    size = max(cell // step, 1)
    means = np.empty((plane.shape[0] // size, plane.shape[1] // size), np.float32)
    # Rows may be spaced out, but the kernel must know that the values within one are not.
    spacing = plane.strides[0] // plane.itemsize
    length = (len(plane) - 1) * spacing + plane.shape[1]
    flat = np.lib.stride_tricks.as_strided(plane, (length,), (plane.itemsize,))
    _block_means(flat, spacing, size, magnitude, means)
    return enlarge(means, step // cell) if step > cell else means


@activity("NSCT")
def subband_energies(lightness: Floats, cell: int) -> tuple[Floats, Floats]:
    """The `(band, y, x)` pooled magnitudes, fine first, and the low-pass at half the resolution."""
    energies, lows = [], [lightness]
    for scale, depth in enumerate(DEPTHS):
        step = 2**scale
        height, width = lows[-1].shape
        padded = np.pad(lows[-1], RADIUS, mode="symmetric")
        low = np.empty((height // 2, width // 2), np.float32)
        pooled = np.empty((2**depth, height * step // cell, width * step // cell), np.float32)
        for y, x in product(range(0, height, BLOCK), range(0, width, BLOCK)):
            block = padded[y : y + BLOCK + 2 * RADIUS, x : x + BLOCK + 2 * RADIUS]
            extra = [(0, fft.next_fast_len(size, real=True) - size) for size in block.shape]
            block = np.pad(block, extra)
            margins = [(RADIUS, RADIUS + after) for _, after in extra]
            bands = nsct.filter_padded(block, margins, _responses(depth, block.shape))
            low[y // 2 : (y + BLOCK) // 2, x // 2 : (x + BLOCK) // 2] = pool(next(bands), 1, 2)
            rows, columns = (slice(n * step // cell, (n + BLOCK) * step // cell) for n in (y, x))
            for target, band in zip(pooled, bands, strict=True):
                target[rows, columns] = pool(band, step, cell, magnitude=True)
        energies.append(pooled)
        lows.append(low)
    return np.concatenate(energies), lows[1]


@cache
def angles(depth: int) -> Floats:
    """Twice the mean direction of each band's frequencies, so that a half turn is a full circle."""
    rows, columns = nsct.frequencies(_DESIGN_SHAPE)
    inside = (np.hypot(rows, columns) < np.pi) * np.where(columns == 0, 0.5, 1)
    energy = _responses(depth, _DESIGN_SHAPE)[1:].real ** 2 * inside
    return np.asarray(np.angle((energy * np.exp(2j * np.arctan2(rows, columns))).sum(axis=(1, 2))))


@cache
def _taps(depth: int) -> Floats:
    """The low-pass filter, then each direction's."""
    rows, columns = nsct.frequencies(_DESIGN_SHAPE)
    low, high = _PYRAMID.responses(rows, columns, synthesis=False)
    analysis, synthesis = (
        filters.directional_responses(_DIRECTIONAL, depth, rows, columns, side)
        for side in (False, True)
    )
    responses = [low, *(high * h * g for h, g in zip(analysis, synthesis, strict=True))]
    kept = np.arange(-RADIUS, RADIUS + 1)
    taps = np.asarray(fft.irfft2(np.array(responses), _DESIGN_SHAPE))[:, kept[:, None], kept]
    taps[1:] -= taps[1:].mean(axis=(1, 2), keepdims=True)  # cutting must not let brightness in
    return taps


@lru_cache(maxsize=32)
def _responses(depth: int, shape: tuple[int, int]) -> Array:
    kept = np.arange(-RADIUS, RADIUS + 1)
    down, across = (
        np.exp(1j * np.outer(w, kept)).astype(np.complex64) for w in nsct.frequencies(shape)
    )
    return np.asarray(down @ _taps(depth).astype(np.float32) @ across.T)


@kernel
def _block_means(flat: Floats, spacing: int, size: int, magnitude: bool, means: Floats) -> None:
    width = means.shape[1] * size
    columns = np.empty(width, np.float32)
    for y in range(len(means)):
        for x in range(width):
            columns[x] = 0
        for line in range(y * size, (y + 1) * size):
            row = flat[line * spacing :]
            for x in range(width):
                columns[x] += abs(row[x]) if magnitude else row[x]
        left = width
        while left > means.shape[1]:  # `size` is a power of two
            left //= 2
            for x in range(left):
                columns[x] = columns[2 * x] + columns[2 * x + 1]
        for x in range(left):
            means[y, x] = columns[x] * np.float32(1 / (size * size))
