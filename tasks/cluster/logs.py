"""Quieten Dask's logs, where the run itself reports what fails."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

SILENT = logging.CRITICAL + 1


@contextmanager
def silenced(name: str) -> Iterator[None]:
    log = logging.getLogger(name)
    level = log.level
    log.setLevel(SILENT)
    try:
        yield
    finally:
        log.setLevel(level)
