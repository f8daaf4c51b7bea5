"""The segmentation methods. Each is a module with a `fit` function and a `Model` class."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

import numpy as np

from texseg.errors import TexsegError
from texseg.methods.base import MethodModel, Window
from texseg.settings import MethodSettings

_MODULES = {"auto": "auto", "hmt": "hmt", "ns-nsct": "ns_nsct"}

# Once glibc has freed a block this large, it reuses smaller ones instead of giving them back to the
# system (mallopt(3), M_MMAP_THRESHOLD). The page faults that this saves are a third of labelling.
np.empty(31 * 2**20, np.uint8)


def _module(method: str) -> ModuleType:
    if method not in _MODULES:
        raise TexsegError(f"there is no method {method!r}; choose from {', '.join(_MODULES)}")
    return import_module(f"{__name__}.{_MODULES[method]}")


def fit(sample: Sequence[Window], settings: MethodSettings) -> MethodModel:
    """Learn a model from windows of one image or of many; from their marks, if they have any.

    The sample holds at least one window. If no pixel of it is valid, the model has one class.
    """
    blank = Window(np.zeros((len(sample[0].pixels), 1, 1)), np.ones((1, 1), bool))
    with_data = [window for window in sample if window.valid.any()] or [blank]
    model: MethodModel = _module(settings.method).fit(with_data, settings)
    return model


def model_class(method: str) -> type[MethodModel]:
    """The class whose `from_plain` restores a model of `method`."""
    cls: type[MethodModel] = _module(method).Model
    return cls
