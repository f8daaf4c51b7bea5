"""Give each pixel the codeword of the pattern around it, and count codewords over cells.

A pattern is the ring of eight neighbours, less the pixel itself. Its codeword is the template that
it correlates with best, whatever its contrast. The templates are fixed, and turn into each other
under transposition and under rotation by 45 degrees.
"""

import numpy as np

from texseg.arrays import Floats, Integers, Labels
from texseg.compiled import kernel

N_PATTERNS = 32
N_CONTRASTS = 8
_RING = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])


def _templates() -> Floats:
    """Four edges, four lines and eight corners. Their negatives are the other sixteen."""
    angle = np.arange(8) * np.pi / 4
    turned = angle - angle[:, None]
    shapes = [np.cos(turned[:4]), np.cos(2 * turned[:4]), np.cos(turned) + np.cos(2 * turned) / 2]
    # A line or a corner also expects the pixel to stand out from its ring, by this much.
    relief = np.repeat([0, 0.112, 0.144], [4, 4, 8])[:, None]
    templates = np.vstack(shapes) - relief
    return np.asarray(
        templates / np.linalg.norm(templates - 1.5 * relief, axis=1, keepdims=True), np.float32
    )


_TEMPLATES = _templates()
# The codewords that are rotations of each other: edges, and lines and corners of either sign.
FAMILIES = np.repeat(np.array([0, 1, 2, 0, 3, 4], np.uint8), [4, 4, 8] * 2)


def match(plane: Floats, step: int, codes: Labels) -> None:
    """Write each pixel's codeword, plus `N_PATTERNS` times its contrast in about octaves."""
    padded = np.pad(plane, step, mode="symmetric")
    _match_templates(padded, _RING * step + step, step, _TEMPLATES, codes)


@kernel
def _match_templates(
    padded: Floats, ring: Integers, step: int, templates: Floats, codes: Labels
) -> None:
    height, width = codes.shape
    around = np.empty((8, width), np.float32)
    best, word = np.empty(width, np.float32), np.empty(width, np.int32)
    for y in range(height):
        centre = padded[y + step, step:]
        for n in range(8):
            neighbour, difference = padded[y + ring[n, 0], ring[n, 1] :], around[n]
            for x in range(width):
                difference[x] = neighbour[x] - centre[x]
        for x in range(width):
            best[x], word[x] = 0, 0
        for k in range(len(templates)):
            t = templates[k]
            t0, t1, t2, t3, t4, t5, t6, t7 = t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7]
            for x in range(width):
                match = (
                    t0 * around[0, x] + t1 * around[1, x] + t2 * around[2, x] + t3 * around[3, x]
                )
                match += (
                    t4 * around[4, x] + t5 * around[5, x] + t6 * around[6, x] + t7 * around[7, x]
                )
                better = abs(match) > best[x] + np.float32(1e-3)
                code = np.int32(k) if match > 0 else np.int32(k + 16)
                word[x] = code if better else word[x]
                best[x] = abs(match) if better else best[x]
        row = codes[y]
        for x in range(width):
            code, limit = word[x], np.float32(2)
            for _ in range(N_CONTRASTS - 1):
                code += np.int32(N_PATTERNS) if best[x] > limit else np.int32(0)
                limit *= np.float32(1.9)
            row[x] = code


@kernel
def count_codes(codes: Labels, size: int, bins: Labels, first: int, cells: Floats) -> None:
    """Add each cell's shares of `bins[code]` to its values from `first` on."""
    share = np.float32(1 / (size * size))
    for y in range(len(cells) * size):
        row, cell_row = codes[y], cells[y // size]
        for i in range(size):
            for x in range(cells.shape[1]):
                cell_row[x, np.uint64(first + bins[row[np.uint64(x * size + i)]])] += share
