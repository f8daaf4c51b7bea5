"""Give each pixel the codeword of the pattern around it, and count codewords over cells.

A pattern is the ring of eight neighbours, less the pixel itself. Its codeword is the template that
it correlates with best, whatever its contrast. Around the ring, four edges go as cos(a), four lines
as cos(2a), and eight corners as cos(a) + cos(2a) / 2; their negatives are the other sixteen. So
they turn into each other under transposition and under rotation by 45 degrees.
"""

from math import sqrt

import numpy as np

from texseg.arrays import Floats, Labels
from texseg.compiled import kernel

N_PATTERNS = 32
N_CONTRASTS = 8
_STEPS = 256  # in one unit of lightness: matches closer than a step tie, whatever the rounding
_CONTRAST_KEYS = tuple(
    np.float32(int(N_PATTERNS * _STEPS * 2 * 1.9**n)) for n in range(N_CONTRASTS - 1)
)
# A line or a corner also expects the pixel to stand out from its ring, by this much.
LINE_RELIEF, CORNER_RELIEF = 0.112, 0.144
# These give the templates one length. On the ring, cos² sums to 4.
_EDGE, _LINE, _CORNER = (
    np.float32(_STEPS / sqrt(squares + 8 * (2.5 * relief) ** 2))
    for squares, relief in ((4, 0), (4, LINE_RELIEF), (5, CORNER_RELIEF))
)
_TURNS = tuple(np.arange(4, dtype=np.float32))  # as literals, each would be compiled apart
_DIAGONAL = np.float32(sqrt(0.5))
# The codewords that are rotations of each other: edges, and lines and corners of either sign.
FAMILIES = np.repeat(np.array([0, 1, 2, 0, 3, 4], np.uint8), [4, 4, 8] * 2)


def match(plane: Floats, step: int, codes: Labels) -> None:
    """Write each pixel's codeword, plus `N_PATTERNS` times its contrast in about octaves."""
    _match_templates(np.pad(plane, step, mode="symmetric"), step, codes)


@kernel
def _key(match: np.float32, word: np.float32) -> np.float32:
    """The size of a match above the bits of its codeword, so that one maximum finds both.

    Float arithmetic is exact here; integers would make the compiler use 64-bit lanes.
    """
    size: np.float32 = np.float32(32) * np.floor(abs(match))
    positive = np.float32(match > np.float32(-1))  # so that a flat area has one codeword
    return size + (np.float32(15) - word) + np.float32(16) * positive


@kernel
def _match_templates(padded: Floats, step: int, codes: Labels) -> None:
    height, width = codes.shape
    keys = np.empty(width, np.float32)
    for y in range(height):
        up, level, down = padded[y], padded[y + step], padded[y + 2 * step]
        centre = level[step:]
        r0, r1, r2, r3 = level[2 * step :], down[2 * step :], down[step:], down
        r4, r5, r6, r7 = level, up, up[step:], up[2 * step :]
        for x in range(width):
            d0, d1, d2, d3 = r0[x] - r4[x], r1[x] - r5[x], r2[x] - r6[x], r3[x] - r7[x]
            s0, s1, s2, s3 = r0[x] + r4[x], r1[x] + r5[x], r2[x] + r6[x], r3[x] + r7[x]
            rise = s0 + s1 + s2 + s3 - np.float32(8) * centre[x]
            best = _best_at(_TURNS[0], d0 + _DIAGONAL * (d1 - d3), s0 - s2, rise)
            best = max(best, _best_at(_TURNS[1], d1 + _DIAGONAL * (d2 + d0), s1 - s3, rise))
            best = max(best, _best_at(_TURNS[2], d2 + _DIAGONAL * (d3 + d1), s2 - s0, rise))
            keys[x] = max(best, _best_at(_TURNS[3], d3 + _DIAGONAL * (d2 - d0), s3 - s1, rise))
        row = codes[y]
        for x in range(width):
            octaves = np.float32(0)
            for n in range(N_CONTRASTS - 1):
                octaves += np.float32(keys[x] > _CONTRAST_KEYS[n])
            row[x] = np.int32(octaves) << 5 | 31 - (np.int32(keys[x]) & 31)


@kernel
def _best_at(turn: np.float32, edge: np.float32, line: np.float32, rise: np.float32) -> np.float32:
    """The best key of the templates along one axis, from the ring's harmonics along that axis."""
    corner = np.float32(0.5) * line - np.float32(CORNER_RELIEF) * rise
    return max(
        _key(_EDGE * edge, turn),
        _key(_LINE * (line - np.float32(LINE_RELIEF) * rise), np.float32(4) + turn),
        _key(_CORNER * (corner + edge), np.float32(8) + turn),
        _key(_CORNER * (corner - edge), np.float32(12) + turn),
    )


@kernel
def count_codes(codes: Labels, size: int, bins: Labels, first: int, cells: Floats) -> None:
    """Add each cell's shares of `bins[code]` to its values from `first` on."""
    share = np.float32(1 / (size * size))
    for y in range(len(cells) * size):
        row, cell_row = codes[y], cells[y // size]
        for i in range(size):
            for x in range(cells.shape[1]):
                cell_row[x, np.uint64(first + bins[row[np.uint64(x * size + i)]])] += share
