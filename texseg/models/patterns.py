"""Local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002).

A hidden Markov tree sees only the magnitudes of differences between pixels. These codes hold their
signs, which do not change with contrast.
"""

import numpy as np

from texseg.arrays import Floats, Labels

STEPS = (1, 3)  # the distances at which a pixel is compared with eight neighbours
_MARGIN = 0.4  # under one level of 8-bit data, so that rounding cannot turn a tie into a sign


def binary_patterns(plane: Floats) -> Labels:
    """`(step, y, x)`, a bit for each neighbour that is brighter than the pixel."""
    reach, (height, width) = max(STEPS), plane.shape
    padded, raised = np.pad(plane, reach, mode="symmetric"), plane + _MARGIN
    codes = np.zeros((len(STEPS), height, width), np.uint8)
    for code, step in zip(codes, STEPS, strict=True):
        for y in (reach - step, reach, reach + step):
            for x in (reach - step, reach, reach + step):
                if (y, x) != (reach, reach):
                    code += code
                    code += (padded[y : y + height, x : x + width] > raised).view(np.uint8)
    return codes
