"""Estimate the bytes that a run will write, and refuse one that the disk cannot hold."""

import shutil
from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np

from texseg.errors import TexsegError
from texseg.settings import RunSettings
from texseg.storage.readers import ImageFile
from texseg.storage.store.writer import RESULTS
from texseg.tasks.cluster.engine import Call, Engine
from texseg.tasks.fit import spread
from texseg.tasks.planning.plan import Plan, Todo
from texseg.tasks.progress import bytes_text
from texseg.tasks.sources import open_for, series_in

_LARGEST, _TYPICAL = 16, 48  # files whose headers are read; the rest are judged by their size
# Bytes after compression, measured on texture mosaics and photographs.
_MAP_BYTES = 0.5  # a pixel: labels, confidence and novel
_FEATURE_BYTES = 48  # a pixel
_PIXEL_SHARE = 0.7  # of their raw size
_GROUP_BYTES = 48_000  # an image: a dozen small files, in blocks of 4 kB


def estimate_bytes(engine: Engine, todo: Sequence[Todo], settings: RunSettings) -> int:
    files = {each.file.uri: each.file for each in todo if each.reason != "to score"}
    by_size = sorted(files.values(), key=lambda file: -file.size)
    largest, rest = by_size[:_LARGEST], by_size[_LARGEST:]
    typical = [rest[k] for k in spread(len(rest), _TYPICAL)]
    calls = (Call("discover", partial(_bytes_of, file, settings), 0) for file in largest + typical)
    sizes = [0 if isinstance(size, TexsegError) else size for size in engine.map(calls)]
    share = len(rest) / max(len(typical), 1)
    return int(sum(sizes[: len(largest)]) + share * sum(sizes[len(largest) :]))


def check_space(plan: Plan, needed: int) -> None:
    if not plan.bucket.folder:
        return
    folder = next(
        path for path in (plan.bucket.folder, *plan.bucket.folder.parents) if path.exists()
    )
    free = shutil.disk_usage(folder).free
    if needed > free and plan.state.number:  # an interrupted run has written some of it
        attempts = {record.attempt for record in plan.state.records.values()}
        for path in plan.bucket.children(RESULTS):
            if path.partition("/")[2].partition("-")[0] in attempts:
                needed -= sum(plan.bucket.sizes(path).values())
    if needed > free:
        remedy = "pass --no-pixels, " if plan.settings.pixels else ""
        raise TexsegError(
            f"this run would write about {bytes_text(needed)}, but the disk that holds "
            f"{plan.bucket.uri} has {bytes_text(free)} free; {remedy}free some space or write "
            "elsewhere"
        )


def _bytes_of(file: ImageFile, settings: RunSettings) -> float:
    total = 0.0
    for series in range(series_in(file)):
        with open_for(file, series, settings) as source:
            info = source.info
        each = _MAP_BYTES + _FEATURE_BYTES * bool(settings.keep)
        each += _PIXEL_SHARE * len(info.bands) * np.dtype(info.dtype).itemsize * settings.pixels
        total += _GROUP_BYTES + each * prod(info.plane_shape) * prod(info.shape)
    return total
