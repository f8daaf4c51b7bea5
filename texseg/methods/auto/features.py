"""Describe each cell of a window by its subband energies, colour and codeword histograms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import block_diag

from texseg.arrays import Floats, Labels, Mask
from texseg.compiled import kernel
from texseg.methods.auto import patterns
from texseg.methods.auto.channels import COLOURS, Channels
from texseg.methods.auto.smoothing import blur, local_mean
from texseg.methods.auto.subbands import COARSEST_STEP, DEPTHS, angles, pool, subband_energies
from texseg.methods.base import Window
from texseg.models.grid import block_means

SCALES = [f"scale {n}" for n in range(len(DEPTHS))]
PATTERNS = ["pattern 1", "pattern 2", "pattern 4"]  # by the distance to the neighbours
KINDS = [*SCALES, "chroma energy", "lightness", "chroma", "palette", *PATTERNS, "contrast"]
FINE = 0.5  # cells: the least smoothing that features get
ENERGY_FLOOR = 0.05  # under the quantisation noise of 8 bits, with lightness from 0 to 100
COLOUR_UNIT = 25  # this much lightness weighs as much as a sevenfold energy
_GRAIN_GAIN, _WEAVE_GAIN = 6, 1.3  # of the two anisotropies; the best for real scenes
_CHROMA_STEPS = (2, 4)  # files seldom hold finer chroma than this


@dataclass(frozen=True, eq=False)
class Encoding:
    """A window, extended to a whole number of cells.

    Attributes:
        cells: `(y, x, d)` means over each cell, times its weight.
        weight: The valid share of each cell.
        codes: `(3, y, x)` for each pixel: its palette colour and contrast, and two patterns.
        lightness: For each pixel, from about 0 to 100.
        valid: For each pixel.
    """

    cells: Floats
    weight: Floats
    codes: Labels
    lightness: Floats
    valid: Mask


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns windows into features, in the same way for every window."""

    channels: Channels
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

    @cached_property
    def kinds(self) -> dict[str, slice]:
        """Where each kind of feature lies in a feature vector."""
        chroma = self.channels.count - 1
        sizes = [3 if self.invariant else 2**depth for depth in DEPTHS]
        sizes += [len(_CHROMA_STEPS) * chroma, 1, chroma, len(self.channels.palette)]
        sizes += [int(self.pattern_bins.max()) + 1] * len(PATTERNS) + [patterns.N_CONTRASTS]
        ends = np.cumsum(sizes).tolist()
        return {kind: slice(end - n, end) for kind, n, end in zip(KINDS, sizes, ends, strict=True)}

    @property
    def size(self) -> int:
        """The number of features at one smoothing."""
        return int(self.kinds[KINDS[-1]].stop)

    def gains(self, by_kind: dict[str, float]) -> Floats:
        """A factor for each feature, from one for each kind; 0 for a kind that is left out."""
        sizes = [place.stop - place.start for place in self.kinds.values()]
        return np.repeat(np.array([by_kind.get(kind, 0) for kind in KINDS], np.float32), sizes)

    @cached_property
    def by_kind(self) -> tuple[Floats, Floats]:
        """`(d, kind)` matrices that take the sum and the mean of each kind of feature."""
        sums = np.stack([self.gains({kind: 1}) for kind in KINDS], axis=1)
        return sums, sums / np.maximum(sums.sum(axis=0), 1)

    def encode(self, window: Window) -> Encoding:
        cell, kinds = self.cell, self.kinds
        planes, valid = self.channels.of(window), window.valid
        padding = [(0, -size % self.alignment) for size in valid.shape]
        if any(after for _, after in padding):
            planes = np.pad(planes, [(0, 0), *padding], mode="symmetric")
            valid = np.pad(valid, padding)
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
        shift = len(means) - kinds["palette"].start
        cells = np.zeros((*means[0].shape, self.size + shift), np.float32)
        cells[..., : len(means)] = np.moveaxis(np.array(means), 0, -1)
        codes = np.empty((3, *valid.shape), np.uint8)
        coarse = np.empty(halved.shape, np.uint8)
        patterns.match(planes[0], 1, codes[1])
        patterns.match(planes[0], 2, codes[2])
        patterns.match(halved, 2, coarse)
        np.add(self.channels.colour_codes(planes), codes[1] & np.uint8(256 - COLOURS), out=codes[0])
        every = np.arange(256, dtype=np.uint8)
        for kind, plane, size, bins in (
            ("palette", codes[0], cell, every % np.uint8(COLOURS)),
            ("contrast", codes[0], cell, every // np.uint8(COLOURS)),
            ("pattern 1", codes[1], cell, self.pattern_bins),
            ("pattern 2", codes[2], cell, self.pattern_bins),
            ("pattern 4", coarse, cell // 2, self.pattern_bins),
        ):
            patterns.count_codes(plane, size, bins, kinds[kind].start + shift, cells)
        if valid.all():
            return Encoding(cells, np.ones(cells.shape[:2], np.float32), codes, planes[0], valid)
        weight = block_means(valid, cell)
        cells *= weight[..., None]
        return Encoding(cells, weight, codes, planes[0], valid)

    def features(self, encoding: Encoding, sigmas: Sequence[float] = (FINE,)) -> Floats:
        """`(y, x, d)` features for each smoothing, side by side, on scales where noise is even."""
        parts = [self._features(encoding, sigma) for sigma in sigmas]
        return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts, -1)

    def _features(self, encoding: Encoding, sigma: float) -> Floats:
        values = blur(encoding.cells, sigma)
        histograms = self.size - self.kinds["palette"].start
        _normalise(values, np.maximum(blur(encoding.weight, sigma), 1e-6), histograms)
        if self.invariant:
            values = _drop_phases(values)
        first = self.kinds["chroma energy"].start if self.invariant else 0
        energies = values[..., first : self.kinds["lightness"].start]
        np.multiply(np.log(energies + np.float32(ENERGY_FLOOR)), 0.5, out=energies)
        return values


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
