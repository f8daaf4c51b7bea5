"""The front end for textures: NSCT subband energies, colour, and histograms of codewords."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import hypot
from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag

from texseg.arrays import Floats, Labels
from texseg.clustering.kmeans import lloyd, nearest_centre, seed_centres
from texseg.compiled import kernel
from texseg.geometry import Window
from texseg.methods.auto import patterns
from texseg.methods.auto.channels import Channels
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.front_end import Encoding, FrontEnd, padded
from texseg.methods.auto.smoothing import blur, local_mean, radius
from texseg.methods.auto.subbands import (
    COARSEST_STEP,
    DEPTHS,
    REACH,
    angles,
    pool,
    subband_energies,
)
from texseg.models.grid import block_means
from texseg.transforms.intensity import probe_pixels

SCALES = [f"scale {n}" for n in range(len(DEPTHS))]
PATTERNS = ["pattern 1", "pattern 2", "pattern 4"]  # by the distance to the neighbours
GROUPS = [*SCALES, "chroma energy", "lightness", "chroma", "palette", *PATTERNS, "contrast"]
FINE = 0.5  # cells: the least smoothing that features get
ENERGY_FLOOR = 0.05  # under the quantisation noise of 8 bits, with lightness from 0 to 100
COLOUR_UNIT = 25  # this much lightness weighs as much as a sevenfold energy
_GRAIN_GAIN, _WEAVE_GAIN = 6, 1.3  # of the two anisotropies; the best for real scenes
GREYS, COLOURS = 12, 32  # in a palette
_PALETTE_POINTS = 4096
_CHROMA_STEPS = (2, 4)  # files seldom hold finer chroma than this


@dataclass(frozen=True, eq=False)
class SubbandFrontEnd(FrontEnd):
    """Its three books of codes are a pixel's palette colour with its contrast, and two patterns.

    Attributes:
        palette: `(colour, channel)`, the typical colours.
        invariant: Whether a grain is described by its strength alone, and not its direction.
    """

    name: ClassVar[str] = "subbands"
    version: ClassVar[int] = 1
    channels: Channels
    palette: Floats
    cell: int
    invariant: bool

    @property
    def alignment(self) -> int:
        return 2 * max(self.cell, COARSEST_STEP)

    @cached_property
    def pattern_bins(self) -> Labels:
        """The histogram bin of each pattern code. Invariance joins a pattern with its rotations."""
        words = np.arange(256, dtype=np.uint8) % np.uint8(patterns.N_PATTERNS)
        return patterns.FAMILIES[words] if self.invariant else words

    @property
    def group_sizes(self) -> dict[str, int]:
        chroma = self.channels.count - 1
        sizes = [3 if self.invariant else 2**depth for depth in DEPTHS]
        sizes += [len(_CHROMA_STEPS) * chroma, 1, chroma, len(self.palette)]
        sizes += [int(self.pattern_bins.max()) + 1] * len(PATTERNS) + [patterns.N_CONTRASTS]
        return dict(zip(GROUPS, sizes, strict=True))

    def reach(self, sigma: float) -> float:
        return hypot(REACH, self.cell * radius(sigma))

    def encode(self, window: Window) -> Encoding:
        cell, groups = self.cell, self.groups
        planes, valid = padded(self.channels.of(window), window.valid, self.alignment)
        energies, halved = subband_energies(planes[0], cell)
        if self.invariant:
            energies = np.tensordot(_harmonics(), energies, 1)
        means = [*energies]
        for chroma in planes[1:]:
            for step in _CHROMA_STEPS:
                chroma = block_means(chroma, 2)
                detail = chroma - local_mean(chroma, np.ones_like(chroma), 1.0)
                means.append(pool(detail, step, cell))
        means += [*block_means(planes, cell) / np.float32(COLOUR_UNIT)]

        # With invariance there are more means here than there will be features made of them.
        shift = len(means) - groups["palette"].start
        cells = np.zeros((*means[0].shape, self.size + shift), np.float32)
        cells[..., : len(means)] = np.moveaxis(np.array(means), 0, -1)
        codes = np.empty((3, *valid.shape), np.uint8)
        coarse = np.empty(halved.shape, np.uint8)
        patterns.match(planes[0], 1, codes[1])
        patterns.match(planes[0], 2, codes[2])
        patterns.match(halved, 2, coarse)
        colours = nearest_centre(planes, self.palette).astype(np.uint8)
        np.add(colours, codes[1] & np.uint8(256 - COLOURS), out=codes[0])
        every = np.arange(256, dtype=np.uint8)
        for group, plane, size, bins in (
            ("palette", codes[0], cell, every % np.uint8(COLOURS)),
            ("contrast", codes[0], cell, every // np.uint8(COLOURS)),
            ("pattern 1", codes[1], cell, self.pattern_bins),
            ("pattern 2", codes[2], cell, self.pattern_bins),
            ("pattern 4", coarse, cell // 2, self.pattern_bins),
        ):
            patterns.count_codes(plane, size, bins, groups[group].start + shift, cells)
        if valid.all():
            return Encoding(cells, np.ones(cells.shape[:2], np.float32), codes, planes, valid)
        weight = block_means(valid, cell)
        cells *= weight[..., None]
        return Encoding(cells, weight, codes, planes, valid)

    def pooled(self, encoding: Encoding, sigma: float) -> Floats:
        values = blur(encoding.cells, sigma)
        histograms = self.size - self.groups["palette"].start
        _normalise(values, np.maximum(blur(encoding.weight, sigma), 1e-6), histograms)
        if self.invariant:
            values = _drop_phases(values)
        first = self.groups["chroma energy"].start if self.invariant else 0
        energies = values[..., first : self.groups["lightness"].start]
        np.multiply(np.log(energies + np.float32(ENERGY_FLOOR)), 0.5, out=energies)
        return values


def fit_subbands(
    sample: Sequence[Window], channels: Channels, controls: Controls, rng: np.random.Generator
) -> SubbandFrontEnd:
    points = channels.mixed(probe_pixels([(w.pixels, w.valid) for w in sample])[:, None])[:, 0].T
    # Sorted, so that the palette does not depend on where each colour lies.
    points = points[np.lexsort(points.T[::-1].round(2))][:: max(len(points) // _PALETTE_POINTS, 1)]
    seeds = seed_centres(points, GREYS if channels.count == 1 else COLOURS, rng)
    palette = lloyd(points, seeds, 6)
    channels = replace(channels, fill=palette.mean(axis=0))
    return SubbandFrontEnd(channels, palette, controls.cell, controls.rotation_invariant)


@kernel
def _normalise(values: Floats, weight: Floats, histograms: int) -> None:
    """Divide `(y, x, d)` by the weight, and take twice the root of the last `histograms` values."""
    for y in range(weight.shape[0]):
        for x in range(weight.shape[1]):
            gain = np.float32(1) / weight[y, x]
            means, shares = values[y, x, :-histograms], values[y, x, -histograms:]
            for d in range(len(means)):
                means[d] *= gain
            for d in range(len(shares)):
                shares[d] = np.float32(2) * np.sqrt(shares[d] * gain)


@cache
def _harmonics() -> Floats:
    """Rows that take each scale's energies to their mean and their first two angular harmonics."""
    blocks = []
    for depth in DEPTHS:
        turn = angles(depth)
        waves = np.array([wave(n * turn) for n in (1, 2) for wave in (np.cos, np.sin)])
        waves -= waves.mean(axis=1, keepdims=True)
        blocks.append(np.vstack([np.ones_like(turn), waves]) / len(turn))
    return np.asarray(block_diag(*blocks), np.float32)


def _drop_phases(values: Floats) -> Floats:
    """Replace each scale's five harmonics by its log energy and two anisotropies, in place."""
    harmonics = np.moveaxis(values[..., : 5 * len(DEPTHS)], -1, 0).copy()
    mean, *waves = (harmonics[n::5] for n in range(5))
    total = mean + np.float32(2 * ENERGY_FLOOR)
    first, second = (np.sqrt(waves[n] ** 2 + waves[n + 1] ** 2) / total for n in (0, 2))
    scales = np.stack([np.log(total), _GRAIN_GAIN * first, _WEAVE_GAIN * second], axis=1)
    values = values[..., 2 * len(DEPTHS) :]
    values[..., : 3 * len(DEPTHS)] = np.moveaxis(scales.reshape(-1, *values.shape[:2]), 0, -1)
    return values
