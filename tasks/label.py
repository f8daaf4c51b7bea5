"""Label one tile, from the window that reaches a halo beyond it."""

from dataclasses import replace

import numpy as np

from texseg.activities import activity
from texseg.arrays import Array, Floats
from texseg.geometry import Tile, Window
from texseg.storage.imagery import retoned
from texseg.storage.model import Model
from texseg.storage.readers import Source
from texseg.tasks.threads import one_blas_thread

KINDS = {"labels": np.uint8, "confidence": np.float32, "novel": np.bool_}


def label_tile(
    source: Source,
    model: Model,
    tile: Tile,
    tones: Floats | None = None,
    origin: tuple[int, int] = (0, 0),
) -> tuple[dict[str, Array], frozenset[float]]:
    """The tile's `labels`, in the legend's numbers, `confidence` and `novel`.

    Second come the undeclared values that were taken for no data.

    Args:
        tones: The model's `change_of_tones` for this image.
        origin: Where `source` starts, if it is only a part of the image.
    """
    outer, inner = tile.with_halo(model.halo, model.alignment, source.info.shape)
    with activity("I/O"):
        window, fills = model.imagery.without_fill(source.read(*outer))
    corner = origin[0] + outer.rows.start, origin[1] + outer.columns.start
    return label_window(model, replace(window, corner=corner, wanted=inner), tones), fills


def label_window(model: Model, window: Window, tones: Floats | None) -> dict[str, Array]:
    """The maps of the part of a window that is wanted."""
    inner = window.wanted or np.s_[:, :]
    if not window.valid[inner].any():
        return {name: np.zeros(window.valid[inner].shape, kind) for name, kind in KINDS.items()}
    with one_blas_thread(model.method):
        maps = model.learnt.label(retoned(window, tones))
    maps = {name: values[inner] for name, values in maps.items()}
    table = model.legend.lookup()
    if (table != np.arange(len(table))).any():
        maps["labels"] = table[maps["labels"]]
    return maps
