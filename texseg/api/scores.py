"""Score a label map."""

from typing import Any

import numpy as np

from texseg import metrics
from texseg.api.images import is_path
from texseg.arrays import Array


def evaluate(
    labels: Any, truth: Any, *, ignore: int | None = None, **options: Any
) -> dict[str, float]:
    """Every score of `labels` against `truth`. docs/metrics.md defines them.

    Args:
        labels: A result of texseg, in which 0 is no answer; or any `(y, x)` array or label image,
            in which 0 is a class like any other.
        truth: An array, one array for each labeller, a label image or a BSDS `.mat` file.
        ignore: The value in `truth` that is not scored.
        **options: `unlabelled`, the value in `labels` that is no answer; and `regions=False` or
            `boundaries=False` to skip the slower scores.
    """
    if hasattr(labels, "data_vars"):
        labels = labels["labels"]
    if hasattr(labels, "dims"):
        options.setdefault("unlabelled", labels.attrs.get("nodata"))
        labels = labels.squeeze([dim for dim in labels.dims[:-2] if labels.sizes[dim] == 1])
    labels = _read(labels)[0] if is_path(labels) else labels
    truth = _read(truth) if is_path(truth) else truth
    return metrics.evaluate(np.asanyarray(labels), truth, ignore=ignore, **options)


def _read(path: Any) -> Array:
    from texseg.storage.readers.truth import open_truth

    with open_truth(path) as maps:
        return maps.read()
