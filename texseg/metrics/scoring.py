"""Every score of one label map."""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.metrics.boundaries import boundary_scores
from texseg.metrics.classes import class_scores
from texseg.metrics.overlap import Overlap, class_numbers, colour_codes
from texseg.metrics.regions import region_scores

MAX_WHOLE_PIXELS = 4096**2  # for the scores of regions and boundaries, which need the whole map


def evaluate(
    labels: Array,
    truth: Array | Sequence[Array],
    *,
    ignore: int | None = None,
    unlabelled: int | None = None,
    regions: bool = True,
    boundaries: bool = True,
) -> dict[str, float]:
    """Score a label map. docs/metrics.md defines each score.

    Args:
        labels: `(y, x)` class numbers.
        truth: `(y, x)` class numbers, a colour-coded `(y, x, 3 or 4)`, or one map for each
            labeller. Scores are means over the labellers.
        ignore: The value in `truth` that is left out of every score, as NaN always is.
        unlabelled: The value in `labels` that means no answer, as NaN always does. It is wrong
            wherever the truth has a class.
        regions: Whether to add covering, PRI and VI.
        boundaries: Whether to add F, precision, recall and FOM.

    Neither is added for a map of more than `MAX_WHOLE_PIXELS`.

    >>> evaluate(np.array([[1, 1, 2, 2]]), np.array([[7, 7, 7, 4]]))["CO"]
    75.0
    """
    labels = np.asanyarray(labels)
    if labels.ndim != 2:
        raise TexsegError(f"the labels have the shape {labels.shape}; score one (y, x) plane")
    maps = _labeller_maps(np.ma.asanyarray(truth), labels.shape)
    tables = [Overlap.of(labels, one, ignore=ignore, unlabelled=unlabelled) for one in maps]
    used = [index for index, table in enumerate(tables) if table.scored]
    if not used:
        return {"scored": 0.0}
    scores = _means([class_scores(tables[index]) for index in used])
    if labels.size <= MAX_WHOLE_PIXELS and (regions or boundaries):
        found = class_numbers(labels, unlabelled, "labels")
        truths = [class_numbers(maps[index], ignore, "truth") for index in used]
        if regions:
            scores |= _means([region_scores(*found, *one) for one in truths])
        if boundaries:
            scores |= boundary_scores(*found, truths)
    return scores


def _labeller_maps(truth: Array, shape: tuple[int, ...]) -> list[Array]:
    if truth.ndim == 3 and truth.shape[1:] == shape:
        return list(truth)
    if truth.shape in ((*shape, 3), (*shape, 4)):
        colours, _ = class_numbers(truth, None, "truth")
        codes = colour_codes(np.moveaxis(colours[..., :3], -1, 0))
        return [np.ma.masked_where((colours[..., 3:] == 0).any(axis=-1), codes)]
    return [truth]


def _means(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: sum(one[name] for one in scores) / len(scores) for name in scores[0]}
