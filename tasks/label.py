"""Label one tile, from the window that reaches a halo beyond it."""

import numpy as np

from texseg.activities import activity
from texseg.arrays import Array
from texseg.geometry import Tile
from texseg.storage.model import Model
from texseg.storage.readers import Source
from texseg.tasks.threads import one_blas_thread

KINDS = {"labels": np.uint8, "confidence": np.float32, "novel": np.bool_}


def label_tile(
    source: Source, model: Model, tile: Tile
) -> tuple[dict[str, Array], frozenset[float]]:
    """The tile's `labels`, in the legend's numbers, `confidence` and `novel`.

    Second come the undeclared values that were taken for no data.
    """
    outer, inner = tile.with_halo(model.halo, model.alignment, source.info.shape)
    with activity("I/O"):
        window, fills = model.imagery.without_fill(source.read(*outer))
    if not window.valid[inner].any():
        shape = window.valid[inner].shape
        return {name: np.zeros(shape, kind) for name, kind in KINDS.items()}, fills
    with one_blas_thread(model.method):
        maps = {name: values[inner] for name, values in model.learnt.label(window).items()}
    table = model.legend.lookup()
    if (table != np.arange(len(table))).any():
        maps["labels"] = table[maps["labels"]]
    return maps, fills
