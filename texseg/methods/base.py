"""The one shape of every method: a fit learns a model, and the model labels windows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np

from texseg.arrays import Array, Labels, Mask


@dataclass(frozen=True, eq=False)
class Window:
    """A rectangle of an image. A method treats its edges as the edges of the image.

    Attributes:
        pixels: `(band, y, x)`, of any real type and range. Three bands are taken as RGB.
            Invalid pixels may hold anything, NaN included.
        valid: `(y, x)`, false where there is no data.
        marks: `(y, x)` examples for teaching, 0 where unmarked. Over a sample, the marked classes
            are 1..K with none missing.
        memo: What a fit computed from this window and labelling it would compute again.
    """

    pixels: Array
    valid: Mask
    marks: Labels | None = None
    memo: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class MethodModel(ABC):
    """All that a method learnt. Every field is a numeric array or a JSON value.

    Attributes:
        n_classes: Labels run from 1 to this.
        curve: `(n, 2)`, each class count that the fit weighed and the value of its criterion.
        criterion: What the curve's values are, in a few words.
    """

    method: ClassVar[str]
    n_classes: int
    curve: Array
    criterion: str

    @property
    @abstractmethod
    def halo(self) -> int:
        """How far, in pixels, a label can depend on other pixels. A multiple of `alignment`."""

    @property
    @abstractmethod
    def alignment(self) -> int:
        """A window must start at a multiple of this many pixels. A power of two."""

    @abstractmethod
    def label(self, window: Window) -> dict[str, Array]:
        """Label each pixel from the pixels within `halo` of it.

        Returns three `(y, x)` arrays, all 0 where the window is invalid: `labels` (uint8, from 1),
        `confidence` (float32, 0 to 1) and `novel` (bool: resembles no class).
        """

    def to_plain(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The model's JSON values and its arrays, by field name."""
        items = {item.name: getattr(self, item.name) for item in fields(self)}
        arrays = {name: value for name, value in items.items() if isinstance(value, np.ndarray)}
        return {name: items[name] for name in items if name not in arrays}, arrays

    @classmethod
    def from_plain(cls, values: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """The inverse of `to_plain`."""
        everything: dict[str, Any] = values | arrays
        return cls(**everything)
