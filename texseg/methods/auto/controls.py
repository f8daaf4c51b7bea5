"""From the user's preset and controls to the sizes that the method works with."""

from dataclasses import dataclass
from math import log2
from typing import Self

from texseg.settings import MethodSettings

# The scale, and whether rotated copies are one class.
PRESETS = {"texture": (32, False), "scene": (16, True), "photo": (16, False)}
CELLS_IN_SCALE = 4
FINEST_CELL, COARSEST_CELL = 4, 32  # pixels; the halo grows with the cell


@dataclass(frozen=True)
class Controls:
    """A preset with the user's changes."""

    scale: int
    detail: float
    rotation_invariant: bool

    @classmethod
    def of(cls, settings: MethodSettings) -> Self:
        scale, invariant = PRESETS[settings.preset]
        if settings.rotation_invariant is not None:
            invariant = settings.rotation_invariant
        return cls(settings.scale or scale, settings.detail or 0.0, invariant)

    @property
    def cell(self) -> int:
        """The side, in pixels, of the squares over which features are pooled."""
        nearest = 1 << round(log2(self.scale / CELLS_IN_SCALE))
        return min(max(nearest, FINEST_CELL), COARSEST_CELL)

    @property
    def stretch(self) -> float:
        """What the cell's size leaves of the scale, as a factor on lengths in cells."""
        return self.scale / (CELLS_IN_SCALE * self.cell)

    @property
    def fewest_cells(self) -> float:
        """The area of the smallest class: a little under a disc as wide as the scale."""
        return 0.625 * (self.scale / self.cell) ** 2
