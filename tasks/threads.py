"""Hold BLAS to one thread while a method runs, so that its sums do not depend on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

from texseg import methods

_lock = Lock()
_users = 0
_limits: list[Any] = []


@cache
def _libraries(method: str) -> Any:
    methods.module_of(method)  # a library is found only once the method has loaded it
    return ThreadpoolController()


@contextmanager
def one_blas_thread(method: str) -> Iterator[None]:
    """The limit is the whole process's, so it is lifted when the last thread leaves."""
    global _users
    with _lock:
        if not _users:
            _limits.append(_libraries(method).limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.pop().restore_original_limits()
