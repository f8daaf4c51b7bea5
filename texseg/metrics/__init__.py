"""Scores of a label map against the truth."""

from texseg.metrics.classes import class_scores
from texseg.metrics.overlap import Overlap
from texseg.metrics.scoring import MAX_WHOLE_PIXELS, evaluate

__all__ = ["MAX_WHOLE_PIXELS", "Overlap", "class_scores", "evaluate"]
