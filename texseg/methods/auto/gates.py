"""Small logistic regressions on named evidence. `benchmarks/fit_gates.py` writes their weights."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from texseg.arrays import Array, Floats

Evidence = dict[str, Array]  # each with a row for each thing that is judged
WEIGHTS = Path(__file__).with_name("gates.json")


def log_odds(weights: Mapping[str, float], evidence: Evidence) -> Floats:
    """The gate's verdict on each row. It must have a weight for each column, and a `bias`."""
    if unmatched := weights.keys() ^ {"bias", *evidence}:
        raise ValueError(f"the gate was fitted on other evidence: {sorted(unmatched)}")
    return np.asarray(weights["bias"] + sum(weights[name] * evidence[name] for name in evidence))


@cache
def shipped() -> dict[str, dict[str, float]]:
    gates: dict[str, dict[str, float]] = json.loads(WEIGHTS.read_text())
    return gates


def scene_judge(evidence: Evidence) -> Floats:
    """The log-odds that two classes of a scene are better joined."""
    return log_odds(shipped()["scene"], evidence)
