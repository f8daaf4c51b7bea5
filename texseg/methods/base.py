"""The one shape of every method: a fit learns a model, and the model labels windows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Any, ClassVar, get_args, get_type_hints

import numpy as np

from texseg.arrays import Array
from texseg.geometry import Window


@dataclass(frozen=True, eq=False, kw_only=True)
class MethodModel(ABC):
    """All that a method learnt. A field is a numeric array, a JSON value or a dataclass of those.

    Attributes:
        n_classes: Labels run from 1 to this.
        curve: `(n, 2)`, each class count that the fit weighed and the value of its criterion.
        criterion: What the curve's values are, in a few words.
        way: How `auto` found its classes. None for the other methods, and in format 1.
        held_out: `(marked, found)` pixels of each class, from marks that teaching held out.
    """

    method: ClassVar[str]
    n_classes: int
    curve: Array
    criterion: str
    way: str | None = None
    held_out: Array | None = None

    @property
    @abstractmethod
    def halo(self) -> int:
        """How far, in pixels, a label can depend on other pixels. A multiple of `alignment`."""

    @property
    @abstractmethod
    def alignment(self) -> int:
        """A window must start at a multiple of this many pixels. A power of two."""

    @property
    def revision(self) -> str | None:
        """That of the pretrained network whose features it uses, if any."""
        return None

    @abstractmethod
    def label(self, window: Window) -> dict[str, Array]:
        """Label each pixel from the pixels within `halo` of it.

        Returns three `(y, x)` arrays, all 0 where the window is invalid: `labels` (uint8, from 1),
        `confidence` (float32, 0 to 1) and `novel` (bool: resembles no class).
        """

    def to_plain(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The model's JSON values and its arrays, by dotted name. None is left out."""
        items = dict(_flattened(self, ""))
        arrays = {name: value for name, value in items.items() if isinstance(value, np.ndarray)}
        return {name: items[name] for name in items if name not in arrays}, arrays

    @classmethod
    def from_plain(cls, values: dict[str, Any], arrays: dict[str, Array]) -> "MethodModel":
        """The inverse of `to_plain`."""
        model: MethodModel = _assembled(cls, values | arrays, "")
        return model


def _flattened(record: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for item in fields(record):
        if is_dataclass(value := getattr(record, item.name)):
            yield from _flattened(value, f"{prefix}{item.name}.")
        elif value is not None:
            yield prefix + item.name, value


def _assembled(kind: Any, items: dict[str, Any], prefix: str) -> Any:
    hints, own = get_type_hints(kind), {}
    for item in fields(kind):
        inner = f"{prefix}{item.name}."
        part = next(filter(is_dataclass, (hints[item.name], *get_args(hints[item.name]))), None)
        if part and (item.default is not None or any(name.startswith(inner) for name in items)):
            own[item.name] = _assembled(part, items, inner)
        elif prefix + item.name in items or item.default is item.default_factory is MISSING:
            own[item.name] = items[prefix + item.name]
    return kind(**own)
