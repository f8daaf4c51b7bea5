"""Score a label map."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from texseg import metrics
from texseg.api.images import is_path
from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.metrics import Naming, Scores
from texseg.read_settings import ReadSettings
from texseg.storage.annotations.finding import is_drawing
from texseg.storage.annotations.maps import open_map, read_map
from texseg.storage.readers import ImageInfo
from texseg.storage.readers.finding import locate


def evaluate(
    labels: Any,
    truth: Any,
    *,
    ignore: int | None = None,
    class_field: str | None = None,
    **options: Any,
) -> Scores:
    """Every score of `labels` against `truth`, as a dict. docs/metrics.md defines them.

    Its attribute `confusion` has the confusion matrix and the scores of each class.

    Args:
        labels: A result of texseg, in which 0 is no answer; or any `(y, x)` array or label image,
            in which 0 is a class like any other.
        truth: An array, one array for each labeller, or a file of annotations.
        ignore: The value in `truth` that is not scored.
        class_field: The field that gives each shape's class.
        **options: `unlabelled`, the value in `labels` that is no answer; and `regions=False` or
            `boundaries=False` to skip the slower scores.
    """
    attrs, info, unlabelled = {}, None, None
    if hasattr(labels, "data_vars"):
        attrs, labels = labels.attrs, labels["labels"]
        info = ImageInfo.from_json(attrs["info"]) if "info" in attrs else None
    if hasattr(labels, "dims"):
        unlabelled = labels.attrs.get("nodata")
        labels = labels.squeeze([dim for dim in labels.dims[:-2] if labels.sizes[dim] == 1])
    options = {"ignore": ignore, "unlabelled": unlabelled} | options
    if is_path(labels):
        labels, info = _read_labels(labels)
    labels = np.asanyarray(labels)
    if is_path(truth):
        return _against_file(labels, attrs, info, truth, class_field, options)
    naming = Naming.of(attrs)
    if labels.ndim > 2 and attrs:  # a stack has only the scores of its classes
        counting = {name: options[name] for name in ("ignore", "unlabelled")}
        return metrics.score_table(metrics.Overlap.of(labels, truth, **counting), naming)
    return metrics.evaluate(labels, truth, naming=naming, **options)


def _read_labels(path: Any) -> tuple[Array, ImageInfo]:
    with open_map(file := locate(path)) as source:
        return read_map(file)[0], source.info


def _against_file(
    labels: Array,
    attrs: Any,
    info: ImageInfo | None,
    truth: Any,
    class_field: str | None,
    options: Any,
) -> Scores:
    from texseg.tasks.truth import score

    if not info or (info.shape, prod(info.plane_shape)) != (
        labels.shape[-2:],
        prod(labels.shape[:-2]),
    ):
        if labels.ndim != 2:
            raise TexsegError(f"the labels have the shape {labels.shape}; score one (y, x) plane")
        if info and info.shape != labels.shape and is_drawing(locate(truth)):
            raise TexsegError("shapes cannot be placed on a part of a result; score the whole")
        same_grid = info and info.shape == labels.shape
        info = (
            replace(info, planes={})
            if info and same_grid
            else ImageInfo(len(labels), labels.shape[1], ("1",), "uint8")
        )
    stack, read_with = labels.reshape(*info.plane_shape, *info.shape), attrs.get("settings", {})
    settings = ReadSettings(
        **{k: read_with[k] for k in ("crop", "level", "resolution", "planes") if k in read_with}
    )
    return score(
        lambda plane, rows, columns: stack[plane][rows, columns],
        {**attrs, "info": info.to_json()},
        locate(truth),
        settings,
        class_field,
        **options,
    )
