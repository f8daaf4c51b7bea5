"""The segmentation methods. Each is a module with a `fit` function and a `Model` class."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any
from zlib import crc32

import numpy as np

from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.geometry import Window
from texseg.methods.base import MethodModel
from texseg.methods.splitting import SplitModel
from texseg.settings import MethodSettings

_MODULES = {"auto": "auto", "hmt": "hmt", "ns-nsct": "ns_nsct"}

# Once glibc has freed a block this large, it reuses smaller ones instead of giving them back to the
# system (mallopt(3), M_MMAP_THRESHOLD). The page faults that this saves are a third of labelling.
np.empty(31 * 2**20, np.uint8)


def module_of(method: str) -> ModuleType:
    if method not in _MODULES:
        raise TexsegError(f"there is no method {method!r}; choose from {', '.join(_MODULES)}")
    return import_module(f"{__name__}.{_MODULES[method]}")


def fit(sample: Sequence[Window], settings: MethodSettings) -> MethodModel:
    """Learn a model from windows of one image or of many; from their marks, if they have any.

    The sample holds at least one window. If no pixel of it is valid, the model has one class.
    """
    blank = Window(np.zeros((len(sample[0].pixels), 1, 1)), np.ones((1, 1), bool))
    with_data = [window for window in sample if window.valid.any()] or [blank]
    ordered, module = _in_order(with_data), module_of(settings.method)
    model: MethodModel = module.fit(ordered, settings)
    if model.criterion == "taught" and model.held_out is None:
        from texseg.methods.holding_out import held_out_by_refits

        table = held_out_by_refits(
            ordered, model.n_classes, lambda some: module.fit(some, settings)
        )
        return replace(model, held_out=table)
    return model


def split(
    whole: MethodModel, divided: int, sample: Sequence[Window], settings: MethodSettings
) -> SplitModel | None:
    """`whole` with one class in two, if it has two parts. `sample` is valid where that class is."""
    is_texture = whole.way in ("texture", None)
    for preset in ("texture", "scene") if is_texture else ("scene", "texture"):
        own = MethodSettings(classes=2, preset=preset, scale=settings.scale, seed=settings.seed)
        if (part := fit(sample, own)).n_classes == 2:
            found = np.concatenate([part.label(window)["labels"].ravel() for window in sample])
            if (found == 1).any() and (found == 2).any():
                return SplitModel.of(whole, part, divided)
    return None


def from_plain(method: str, values: dict[str, Any], arrays: dict[str, Array]) -> MethodModel:
    """The model of `method` whose `to_plain` gave these."""
    if "divided" in values:
        whole, part = (
            from_plain(own, _below(values, prefix), _below(arrays, prefix))
            for own, prefix in ((method, "whole."), ("auto", "part."))
        )
        return SplitModel.of(whole, part, values["divided"])
    module = module_of(method)
    kind: type[MethodModel] = getattr(module, "MODELS", {}).get(values.get("way"), module.Model)
    return kind.from_plain(values, arrays)


def _below(items: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): items[name] for name in items if name.startswith(prefix)}


def _in_order(sample: Sequence[Window]) -> list[Window]:
    """The windows sorted by what they hold, and their images numbered in that order."""

    def content(window: Window) -> tuple[float, int, tuple[int, ...]]:
        lattice = np.ascontiguousarray(window.pixels[:, ::5, ::5][:, window.valid[::5, ::5]])
        return float(lattice.sum(dtype=float)), crc32(lattice.data), window.valid.shape

    numbers: dict[int, int] = {}
    return [
        replace(window, image=numbers.setdefault(window.image, len(numbers)))
        for window in sorted(sample, key=content)
    ]
