"""From the user's preset and controls to the sizes that the method works with."""

from dataclasses import dataclass
from math import log2
from typing import Self

from texseg.settings import MethodSettings

# The scale, and whether rotated copies are one class.
WAYS = {"texture": (32, False), "scene": (16, True), "photo": (16, False), "taught": (16, False)}
CELLS_IN_SCALE = 4
LEAST_STRETCH = 0.25
FINEST_TEXTURE = 8  # pixels: only the classes of a scene, and taught ones, can be thinner
FINEST_CELL, COARSEST_CELL = 4, 32  # pixels; the halo grows with the cell


@dataclass(frozen=True)
class Controls:
    """A way's defaults with the user's changes.

    Attributes:
        thinnest: The width, in pixels, of the thinnest part of a phase that is kept.
    """

    scale: int
    detail: float
    rotation_invariant: bool
    thinnest: int = 1

    @classmethod
    def of(cls, settings: MethodSettings, way: str) -> Self:
        scale, invariant = WAYS[way]
        if settings.rotation_invariant is not None:
            invariant = settings.rotation_invariant
        thinnest = settings.scale if settings.scale and way == "scene" else 1
        return cls(settings.scale or scale, settings.detail or 0.0, invariant, thinnest)

    @property
    def cell(self) -> int:
        """The side, in pixels, of the squares over which features are pooled."""
        nearest = 1 << max(round(log2(self.scale / CELLS_IN_SCALE)), 0)
        return min(max(nearest, FINEST_CELL), COARSEST_CELL)

    @property
    def stretch(self) -> float:
        """What the cell's size leaves of the scale, as a factor on lengths in cells."""
        return max(self.scale / (CELLS_IN_SCALE * self.cell), LEAST_STRETCH)

    @property
    def fewest_cells(self) -> float:
        """The area of the smallest class: a little under a disc as wide as the scale."""
        return 0.625 * (CELLS_IN_SCALE * self.stretch) ** 2
