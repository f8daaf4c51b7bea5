"""The channels of colour and texture that become neutrosophic."""

from typing import NamedTuple

import numpy as np

from texseg.arrays import Floats
from texseg.geometry import Window
from texseg.models import neutrosophic
from texseg.models.components import FILL_REACH, FULL_SCALE, Components
from texseg.models.grid import block_means
from texseg.models.novelty import describe
from texseg.transforms import colour, nsct
from texseg.transforms.dwt import BLOCK, pad_to_blocks

TEXTURES = 2  # the last channels
_BANK = nsct.Bank((0, 1, 3), "9-7", "pkva")
_FINEST = tuple(range(4, 12))  # the eight directions of the finest scale
_LIGHTNESS = 100.0  # the range of CIE L, to which all other channels are scaled


class Channels(NamedTuple):
    """One window, before any step that depends on the whole sample.

    Attributes:
        raw: `(channel, y, x)`: up to three of colour, then two of texture.
        means: Their local means.
        descriptions: `(statistic, row, column)`, by which novelty is judged.
    """

    raw: Floats
    means: Floats
    descriptions: Floats


def reach() -> int:
    """How far the local means depend on the image."""
    return FILL_REACH + nsct.support(_BANK) + 2 * neutrosophic.RADIUS


def extract(window: Window, components: Components, rgb: bool, as_published: bool) -> Channels:
    """Luv for RGB and the principal components for other bands, then eqs 16 and 17."""
    planes = components.planes(window.pixels, window.valid)
    descriptions = describe(pad_to_blocks(planes), block_means(pad_to_blocks(window.valid), BLOCK))
    if rgb:
        colours, grey = colour.luv(planes / FULL_SCALE + 0.5), colour.grey(planes)
    else:
        colours, grey = planes * (_LIGHTNESS / FULL_SCALE), planes[0]
    grey = grey * (_LIGHTNESS / FULL_SCALE)
    if as_published:  # SBL31 and SBL32, with their signs
        texture = nsct.forward(grey, _BANK, only=_FINEST[:TEXTURES])
    else:
        bands = nsct.forward(grey, _BANK, only=_FINEST)
        texture = np.abs(bands, out=bands).reshape(TEXTURES, -1, *grey.shape).sum(axis=1)
    raw = np.concatenate([colours, neutrosophic.local_means(texture)])
    return Channels(raw, neutrosophic.local_means(raw), descriptions)
