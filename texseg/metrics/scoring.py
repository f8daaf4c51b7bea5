"""Every score of one label map."""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Array, Mask
from texseg.errors import TexsegError
from texseg.metrics.boundaries import boundary_scores
from texseg.metrics.classes import SEGMENT_SHARE, class_scores
from texseg.metrics.confusion import Confusion
from texseg.metrics.naming import Naming
from texseg.metrics.overlap import Overlap, class_numbers, colour_codes
from texseg.metrics.regions import region_scores

MAX_WHOLE_PIXELS = 4096**2  # for the scores of regions and boundaries, which need the whole map
SPARSE = 0.5  # truth on less than this share of the pixels shows no regions and no borders
_UNNAMED = Naming()
_SWAPPED = 20  # points of CO that another pairing must gain to deserve a note


class Scores(dict[str, float]):
    """Each score by its name.

    Attributes:
        confusion: With the scores of each class. None for several labellers, or over 256 classes.
        notes: What deserves a look in how the classes were paired.
    """

    confusion: Confusion | None = None
    notes: tuple[str, ...] = ()


def score_table(table: Overlap, naming: Naming = _UNNAMED) -> Scores:
    """The scores that need only the overlap table."""
    table = table.without(0) if naming.leaves_out_zero(table) else table
    scores = Scores(class_scores(table))
    scores.confusion = confusion = naming.confusion(table) if table.scored else None
    if not confusion:
        return scores
    scores |= {"IoU": float(confusion.iou.mean()), "kappa": confusion.kappa}
    if confusion.matched_by == "overlap":
        if naming.is_taught or (naming.drawn and any(entry.has_name for entry in naming.legend)):
            scores.notes = ("the truth has no class of the legend, so they were paired by overlap",)
        return scores
    correct, least = 100 * confusion.accuracy, np.minimum(confusion.precision, confusion.recall)
    if scores["CO"] > correct + _SWAPPED:
        scores.notes = (
            f"classes were paired by {confusion.matched_by}, but others overlap far more; "
            "check that the truth and the legend mean the same by them",
        )
    scores |= {"CO": correct, "misclassification": 100 - correct, "ER": 100 - correct}
    scores["CS"] = 100 * float(np.mean(least >= SEGMENT_SHARE))
    return scores


def evaluate(
    labels: Array,
    truth: Array | Sequence[Array],
    *,
    ignore: int | None = None,
    unlabelled: int | None = None,
    regions: bool = True,
    boundaries: bool = True,
    naming: Naming = _UNNAMED,
) -> Scores:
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
        naming: Pairs the classes by name or number, where it can.

    Regions and boundaries are not scored beyond `MAX_WHOLE_PIXELS`, nor against sparse truth.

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
        return Scores(scored=0.0)
    each = [score_table(tables[index], naming) for index in used]
    scores = each[0] if len(each) == 1 else Scores(_means(each))
    if labels.size <= MAX_WHOLE_PIXELS and scores["scored"] >= SPARSE and (regions or boundaries):
        maps = [
            np.ma.masked_equal(one, 0) if naming.leaves_out_zero(table) else one
            for one, table in zip(maps, tables, strict=True)
        ]
        found = class_numbers(labels, unlabelled, "labels")
        truths = [class_numbers(maps[index], ignore, "truth") for index in used]
        if regions:
            scores |= _means([region_scores(*found, *one) for one in truths])
        if boundaries and (scores["scored"] == 1 or any(_has_borders(*one) for one in truths)):
            scores |= boundary_scores(*found, truths)
    return scores


def _has_borders(values: Array, present: Mask) -> bool:
    """Whether two classes touch. Shapes that were drawn apart do not show where the borders are."""
    sides = (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])
    return any(((values[a] != values[b]) & present[a] & present[b]).any() for a, b in sides)


def _labeller_maps(truth: Array, shape: tuple[int, ...]) -> list[Array]:
    if truth.ndim == 3 and truth.shape[1:] == shape:
        return list(truth)
    if truth.shape in ((*shape, 3), (*shape, 4)):
        colours, _ = class_numbers(truth, None, "truth")
        codes = colour_codes(np.moveaxis(colours[..., :3], -1, 0))
        return [np.ma.masked_where((colours[..., 3:] == 0).any(axis=-1), codes)]
    return [truth]


def _means(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {
        name: sum(one[name] for one in scores) / len(scores)
        for name in scores[0]
        if all(name in one for one in scores)
    }
