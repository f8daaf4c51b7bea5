"""Score a result against its file of truth."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from texseg.arrays import Array
from texseg.geometry import Plane
from texseg.metrics import MAX_WHOLE_PIXELS, Naming, Overlap, Scores, evaluate, score_table
from texseg.read_settings import ReadSettings
from texseg.storage.annotations.placing import placed
from texseg.storage.exports.result import spans
from texseg.storage.readers import ImageFile, ImageInfo
from texseg.storage.store.schema import CHUNK

ReadLabels = Callable[[Plane, slice, slice], Array]

_BLOCK_PIXELS = 2**22  # scored at a time


def score(
    labels: ReadLabels,
    attrs: dict[str, Any],
    file: ImageFile,
    settings: ReadSettings,
    class_field: str | None,
    **options: Any,
) -> Scores:
    """Every score of a small map; of a large one or a stack, those of the overlap table.

    Args:
        attrs: The result's attributes.
        settings: Those that its image was read with.
        **options: For `metrics.evaluate`.
    """
    info, options = ImageInfo.from_json(attrs["info"]), {"unlabelled": 0} | options
    with placed(file, info, settings, class_field) as truth:
        naming = Naming.of(attrs, truth.classes)
        if truth.classes:  # its values are mere keys
            ignored = str(options.pop("ignore", None))
            skipped = [
                k
                for k, own in truth.classes.items()
                if ignored in (str(own.number or ""), own.name)
            ]
        else:
            skipped = []

        def read(*window: Any) -> Array:
            values = truth.read(*window)
            return np.ma.masked_where(np.isin(values, skipped), values) if skipped else values

        if prod(info.shape) <= MAX_WHOLE_PIXELS and prod(info.plane_shape) == 1:
            whole = next(info.each_plane()), slice(0, info.height), slice(0, info.width)
            return evaluate(labels(*whole), read(*whole), naming=naming, **options)
        table, counting = Overlap(), {name: options.get(name) for name in ("ignore", "unlabelled")}
        across = spans(info.width, _BLOCK_PIXELS // CHUNK)
        for window in product(info.each_plane(), spans(info.height, CHUNK), across):
            if truth.touches(*window):
                table += Overlap.of(labels(*window), read(*window)[0], **counting)
    whole_table = replace(table, pixels=prod(info.plane_shape) * prod(info.shape))
    return score_table(whole_table, naming)
