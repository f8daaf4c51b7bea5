"""Name what the time is spent on, for whoever measures it. Otherwise a name costs nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

meter: ContextVar[Callable[[str], AbstractContextManager[object]]] = ContextVar(
    "meter", default=nullcontext
)


@contextmanager
def activity(name: str) -> Iterator[None]:
    """Count a block, or each call of the function that this decorates, as `name`."""
    with meter.get()(name):
        yield
