"""Colour spaces. Colour is the first axis, and RGB runs from 0 to 1."""

import numpy as np

from texseg.arrays import Floats

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_SRGB_TO_XYZ = np.array(
    [
        [0.412453, 0.357580, 0.180423],
        [0.212671, 0.715160, 0.072169],
        [0.019334, 0.119193, 0.950227],
    ],
    np.float32,
)


def grey(rgb: Floats) -> Floats:
    """Luma."""
    return np.asarray(np.einsum("b,b...->...", LUMA, rgb))


def luv(rgb: Floats) -> Floats:
    """CIE L*u*v* of sRGB under D65, with L from 0 to 100. The numbers are the standards'."""
    rgb = np.clip(rgb, 0, 1)
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    x, y, z = np.einsum("cb,b...->c...", _SRGB_TO_XYZ, linear)
    white_x, white_y, white_z = _SRGB_TO_XYZ.sum(axis=1)
    white = white_x + 15 * white_y + 3 * white_z
    lightness = np.where(y > (6 / 29) ** 3, 116 * np.cbrt(y) - 16, (29 / 3) ** 3 * y)
    total = np.maximum(x + 15 * y + 3 * z, 1e-12)
    u = 13 * lightness * (4 * x / total - 4 * white_x / white)
    v = 13 * lightness * (9 * y / total - 9 * white_y / white)
    return np.stack([lightness, u, v])
