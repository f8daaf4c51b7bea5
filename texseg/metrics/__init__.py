"""Scores of a label map against the truth."""

from texseg.metrics.classes import class_scores
from texseg.metrics.confusion import Confusion
from texseg.metrics.naming import Naming
from texseg.metrics.overlap import Overlap
from texseg.metrics.scoring import MAX_WHOLE_PIXELS, Scores, evaluate, score_table

__all__ = [
    "MAX_WHOLE_PIXELS",
    "Confusion",
    "Naming",
    "Overlap",
    "Scores",
    "class_scores",
    "evaluate",
    "score_table",
]
