"""Give each pixel the codeword of the pattern around it, and count codewords over cells.

A pattern is the ring of eight neighbours, less the pixel itself. Its codeword is the template that
it correlates with best, whatever its contrast. The templates are fixed, and turn into each other
under transposition and under rotation by 45 degrees.
"""

import numpy as np

from texseg.arrays import Floats, Labels
from texseg.compiled import kernel

N_PATTERNS = 32
N_CONTRASTS = 8
_STEPS = 256  # in one unit of lightness: matches closer than a step tie, whatever the rounding
_CONTRAST_KEYS = tuple(
    np.float32(int(N_PATTERNS * _STEPS * 2 * 1.9**n)) for n in range(N_CONTRASTS - 1)
)


def _templates() -> Floats:
    """Four edges, four lines and eight corners. Their negatives are the other sixteen."""
    angle = np.arange(8) * np.pi / 4
    turned = angle - angle[:, None]
    shapes = [np.cos(turned[:4]), np.cos(2 * turned[:4]), np.cos(turned) + np.cos(2 * turned) / 2]
    # A line or a corner also expects the pixel to stand out from its ring, by this much.
    relief = np.repeat([0, 0.112, 0.144], [4, 4, 8])[:, None]
    templates = np.vstack(shapes) - relief
    lengths = np.linalg.norm(templates - 1.5 * relief, axis=1, keepdims=True)
    return np.asarray(templates / lengths, np.float32)


_TEMPLATES = _templates()
# The codewords that are rotations of each other: edges, and lines and corners of either sign.
FAMILIES = np.repeat(np.array([0, 1, 2, 0, 3, 4], np.uint8), [4, 4, 8] * 2)


def match(plane: Floats, step: int, codes: Labels) -> None:
    """Write each pixel's codeword, plus `N_PATTERNS` times its contrast in about octaves."""
    _match_templates(np.pad(plane, step, mode="symmetric"), step, _TEMPLATES * _STEPS, codes)


@kernel
def _match_templates(padded: Floats, step: int, templates: Floats, codes: Labels) -> None:
    height, width = codes.shape
    # A key is the size of a match above the bits of its codeword, so one maximum finds both.
    # The loop keeps to float arithmetic, which is exact here: a branch or an integer would make
    # the compiler use masked stores and 64-bit lanes.
    keys = np.empty(width, np.float32)
    for y in range(height):
        up, level, down = padded[y], padded[y + step], padded[y + 2 * step]
        centre = level[step:]
        r0, r1, r2, r3 = level[2 * step :], down[2 * step :], down[step:], down
        r4, r5, r6, r7 = level, up, up[step:], up[2 * step :]
        for x in range(width):
            keys[x] = 31
        for k in range(16):
            t0, t1, t2, t3, t4, t5, t6, t7 = templates[k]
            tc, word = t0 + t1 + t2 + t3 + t4 + t5 + t6 + t7, np.float32(15 - k)
            for x in range(width):
                match = t0 * r0[x] + t1 * r1[x] + t2 * r2[x] + t3 * r3[x] - tc * centre[x]
                match += t4 * r4[x] + t5 * r5[x] + t6 * r6[x] + t7 * r7[x]
                key = np.float32(32) * np.float32(np.int32(abs(match))) + word
                key += np.float32(16) * np.float32(match > np.float32(0))
                keys[x] = np.float32(0.5) * (key + keys[x] + abs(key - keys[x]))
        row = codes[y]
        for x in range(width):
            octaves = np.float32(0)
            for n in range(N_CONTRASTS - 1):
                octaves += np.float32(keys[x] > _CONTRAST_KEYS[n])
            row[x] = np.int32(octaves) << 5 | 31 - (np.int32(keys[x]) & 31)


@kernel
def count_codes(codes: Labels, size: int, bins: Labels, first: int, cells: Floats) -> None:
    """Add each cell's shares of `bins[code]` to its values from `first` on."""
    share = np.float32(1 / (size * size))
    for y in range(len(cells) * size):
        row, cell_row = codes[y], cells[y // size]
        for i in range(size):
            for x in range(cells.shape[1]):
                cell_row[x, np.uint64(first + bins[row[np.uint64(x * size + i)]])] += share
