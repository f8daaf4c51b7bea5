"""Do something at intervals, from a thread, while other work goes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from threading import Event, Thread


@contextmanager
def every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Call `action` this often, in the caller's context, for as long as the block lasts."""
    stop = Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            action()

    thread = Thread(target=copy_context().run, args=(repeat,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
