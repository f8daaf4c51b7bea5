"""The features that `--keep features` stores beside the labels, whatever the method."""

from collections.abc import Mapping, Sequence

import numpy as np

from texseg.arrays import Array
from texseg.geometry import Tile, Window
from texseg.methods.hmt import features as hmt
from texseg.storage.readers import Source
from texseg.storage.store.schema import Coordinates
from texseg.tasks.threads import one_blas_thread
from texseg.transforms import nsct
from texseg.transforms.fill import mirror_fill

_BANK = nsct.Bank()
_SCALES, _DIRECTIONS = np.array(_BANK.bands).T
_COORDINATES: Coordinates = {
    "scale": (("subband",), _SCALES, {"long_name": "0 for the low-pass, then coarse to fine"}),
    "direction": (("subband",), _DIRECTIONS, {}),
    "square": (("square",), np.array(hmt.SQUARES), {"long_name": "side in pixels"}),
}


class Features:
    """The `Extra` of NSCT subbands and HMT log-likelihoods. Both are NaN where there is no data."""

    lengths: Mapping[str, int] = {"nsct": len(_BANK.bands), "hmt_log_likelihood": len(hmt.SQUARES)}
    coordinates = _COORDINATES
    bytes_a_pixel = 200
    stored_bytes_a_pixel = 48

    def fit(self, sample: Sequence[Window]) -> hmt.GlobalTree:
        with one_blas_thread("hmt"):
            return hmt.fit_global_tree(sample)

    def compute(self, source: Source, fitted: hmt.GlobalTree, tile: Tile) -> dict[str, Array]:
        reach = nsct.support(_BANK)
        # A subband reaches into a gap, and what fills the gap comes from twice as far.
        outer, inner = tile.with_halo(max(3 * reach, hmt.HALO), hmt.ALIGNMENT, source.info.shape)
        window = source.read(*outer)
        with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
            grey = window.pixels.mean(axis=0, dtype=np.float32, keepdims=True)
        mirror_fill(grey, window.valid, reach, np.zeros(1, np.float32))
        subbands = nsct.forward(grey[0], _BANK)[:, *inner]
        subbands[:, ~window.valid[inner]] = np.nan
        likelihoods = hmt.log_likelihoods(fitted, window)[:, *inner]
        return dict(zip(self.lengths, (subbands, likelihoods), strict=True))
