"""Divide one class of any model in two, and leave every other pixel as it was."""

from dataclasses import dataclass, replace

import numpy as np

from texseg.arrays import Array, Integers
from texseg.geometry import Window
from texseg.methods.base import MethodModel

_MOST_BANDS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class SplitModel(MethodModel):
    """Where `whole` finds the class `divided`, the second class of `part` is a new, last one."""

    whole: MethodModel
    part: MethodModel
    divided: int

    @classmethod
    def of(cls, whole: MethodModel, part: MethodModel, divided: int) -> "SplitModel":
        return cls(
            n_classes=whole.n_classes + 1,
            curve=whole.curve,
            criterion=whole.criterion,
            way=whole.way,
            whole=whole,
            part=part,
            divided=divided,
        )

    @property
    def alignment(self) -> int:
        return max(self.whole.alignment, self.part.alignment)

    @property
    def halo(self) -> int:
        return -(-(self.whole.halo + self.part.halo) // self.alignment) * self.alignment

    @property
    def revision(self) -> str | None:
        return self.whole.revision

    def label(self, window: Window) -> dict[str, Array]:
        reach = self.part.halo  # so far around what is wanted, the class's own pixels count
        wanted = window.wanted and tuple(
            slice(s.start - reach, s.stop + reach) for s in window.wanted
        )
        maps = self.whole.label(replace(window, wanted=wanted))  # type: ignore[arg-type]
        if not (inside := maps["labels"] == self.divided).any():
            return maps
        pixels = window.pixels[some_bands(len(window.pixels))]
        own = self.part.label(replace(window, pixels=pixels, valid=inside, memo={}))
        return maps | {
            "labels": np.where(own["labels"] == 2, np.uint8(self.n_classes), maps["labels"]),
            "confidence": np.minimum(maps["confidence"], own["confidence"] + ~inside),
        }


def origin_of(model: MethodModel, number: int, count: int) -> int:
    """The class that the class `number` was part of, when the model had `count` of them."""
    while isinstance(model, SplitModel) and number > count:
        number, model = model.divided if number == model.n_classes else number, model.whole
    return number


def some_bands(count: int) -> Integers:
    """The bands that a class is divided by: all of a few, or evenly spread ones of many."""
    return np.linspace(0, count - 1, min(count, _MOST_BANDS)).round().astype(int)
