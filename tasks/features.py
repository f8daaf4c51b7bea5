"""The features that `--keep features` stores beside the labels, whatever the method."""

import numpy as np

from texseg.methods.hmt import features as hmt
from texseg.storage.readers import Source
from texseg.storage.store.schema import Coordinates, ResultGroup
from texseg.tasks.tiling import Tile
from texseg.transforms import nsct
from texseg.transforms.fill import mirror_fill

_BANK = nsct.Bank()
LENGTHS = {"nsct": len(_BANK.bands), "hmt_log_likelihood": len(hmt.SQUARES)}
_SCALES, _DIRECTIONS = np.array(_BANK.bands).T
COORDINATES: Coordinates = {
    "scale": (("subband",), _SCALES, {"long_name": "0 for the low-pass, then coarse to fine"}),
    "direction": (("subband",), _DIRECTIONS, {}),
    "square": (("square",), np.array(hmt.SQUARES), {"long_name": "side in pixels"}),
}


def write_features(source: Source, tree: hmt.GlobalTree, group: ResultGroup, tile: Tile) -> None:
    """Both kinds are NaN where the image is invalid."""
    reach = nsct.support(_BANK)
    # A subband reaches into a gap, and what fills the gap comes from twice as far.
    outer, inner = tile.with_halo(max(3 * reach, hmt.HALO), hmt.ALIGNMENT, source.info.shape)
    window = source.read(*outer)
    with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
        grey = window.pixels.mean(axis=0, dtype=np.float32, keepdims=True)
    mirror_fill(grey, window.valid, reach, np.zeros(1, np.float32))
    subbands = nsct.forward(grey[0], _BANK)[:, *inner]
    subbands[:, ~window.valid[inner]] = np.nan
    likelihoods = hmt.log_likelihoods(tree, window)[:, *inner]
    for (name, length), values in zip(LENGTHS.items(), (subbands, likelihoods), strict=True):
        group.array(name, length).write(tile.region(slice(0, length)), values)
