"""Synthetic inputs of any size, and a way to run the command on them and watch what it uses."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import tifffile
from PIL import Image
from skimage import data

from texseg.mosaics import compose, layout

BLOCK = 512
TEXTURES = [data.brick(), data.grass(), data.gravel()]


class Usage(NamedTuple):
    """Wall and CPU seconds of a command, and the peak megabytes of its driver and of a worker."""

    seconds: float
    cpu: float
    driver: float
    worker: float


def write_small(folder: Path, count: int, side: int, seed: int = 0) -> None:
    """`count` PNG mosaics, a thousand to a folder."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        path = folder / f"{number // 1000:03}" / f"{number:06}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        mosaic = compose(TEXTURES, layout((side, side), len(TEXTURES), rng), rng)
        Image.fromarray(mosaic).save(path, compress_level=1)


def write_large(path: Path, megapixels: float, seed: int = 0) -> None:
    """A square tiled TIFF, a tile at a time."""
    rng = np.random.default_rng(seed)
    side = round((megapixels * 1e6) ** 0.5)
    count = -(-side // BLOCK)
    kinds = layout((count, count), len(TEXTURES), rng, patches=12) - 1
    tiles = (TEXTURES[kind] ^ rng.integers(0, 4, (BLOCK, BLOCK), np.uint8) for kind in kinds.flat)
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, tiles, shape=(side, side), dtype=np.uint8, tile=(BLOCK, BLOCK))


def start(*arguments: object) -> psutil.Popen:
    command = [sys.executable, "-m", "texseg", *map(str, arguments)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)


def measure(*arguments: object) -> Usage:
    """Run `texseg` with these arguments to its end."""
    began, process = time.perf_counter(), start(*arguments)
    cpu: dict[int, float] = {}
    peaks: dict[int, float] = {}
    members, polls = [], 0
    while process.poll() is None:
        with suppress(psutil.Error):
            members = [process, *process.children()] if polls % 10 == 0 else members
            for member in members:
                cpu[member.pid] = sum(member.cpu_times()[:2])
                peaks[member.pid] = max(peaks.get(member.pid, 0), member.memory_info().rss / 1e6)
        polls += 1
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"texseg {arguments[0]} exited with {process.returncode}")
    driver = peaks.pop(process.pid)
    worker = max(peaks.values(), default=0)
    return Usage(time.perf_counter() - began, sum(cpu.values()), driver, worker)
