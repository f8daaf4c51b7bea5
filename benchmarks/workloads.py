"""What `speed.py` times: fresh mosaics, in memory and as files, and a clock for any work."""

import os
import time
from collections.abc import Callable
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

import baseline
import numpy as np
import tifffile
from PIL import Image
from skimage import data

from texseg import mosaics
from texseg.arrays import Array

CLASSES = 5
BASELINE_VALUES = 4096**2  # it needs about 250 bytes a value, so more are extrapolated
ENOUGH_SECONDS, MOST_RUNS = 1.0, 7  # quicker work is repeated, and its best time is kept


class Time(NamedTuple):
    """Seconds. The CPU's include those of child processes that have ended."""

    cpu: float
    clock: float


def measure(work: Callable[[], object]) -> Time:
    def now() -> Array:
        times = os.times()
        children = times.children_user + times.children_system
        return np.array([time.process_time() + children, time.perf_counter()])

    runs: list[Array] = []
    while len(runs) < MOST_RUNS and sum(run[0] for run in runs) < ENOUGH_SECONDS:
        start = now()
        work()
        runs.append(now() - start)
    return Time(*np.min(runs, axis=0))


def mosaic(side: int, bands: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """8-bit `(y, x, band)` from scikit-image's textures, each with a tint, and its truth."""
    greys = data.brick(), data.grass(), data.gravel(), data.brick().T, data.gravel()[::2, ::2]
    textures = [(grey[..., None] * rng.uniform(0.6, 1, bands)).astype(np.uint8) for grey in greys]
    truth = mosaics.layout((side, side), CLASSES, rng)
    return mosaics.compose(textures, truth, rng), truth


class Workload:
    """`images` mosaics of one size, which are also TIFF files in `inputs`."""

    def __init__(self, side: int, bands: int, images: int, rng: np.random.Generator, folder: Path):
        self.side, self.bands = side, bands
        kind = {1: "grey", 3: "RGB"}.get(bands, f"{bands} bands")
        self.name = f"{images} × " * (images > 1) + f"{side}², {kind}"
        self.images, self.truths = zip(
            *(mosaic(side, bands, rng) for _ in range(images)), strict=True
        )
        self.inputs, self.truth_folder = folder / "images", folder / "truth"
        self._outputs = (folder / f"output-{number}" for number in count())
        self.inputs.mkdir(parents=True)
        self.truth_folder.mkdir()
        for number, (pixels, truth) in enumerate(zip(self.images, self.truths, strict=True)):
            path, colour = self.inputs / f"{number}.tif", "rgb" if bands == 3 else "minisblack"
            layout = "contig" if bands > 1 else None
            tifffile.imwrite(path, pixels.squeeze(), photometric=colour, planarconfig=layout)
            os.utime(path, (0, 0))  # a run would wait to see if a new file is still being written
            Image.fromarray(truth).save(self.truth_folder / f"{number}.png")

    def fresh(self) -> Path:
        """A path that nothing has been written to."""
        return next(self._outputs)

    @cached_property
    def baseline(self) -> float:
        """The baseline's CPU seconds for all the images."""
        rows = BASELINE_VALUES // (self.side * self.bands)
        parts = [np.ascontiguousarray(each[:rows].transpose(2, 0, 1)) for each in self.images]
        seconds = measure(lambda: [baseline.segment(part, CLASSES) for part in parts]).cpu
        return seconds * self.images[0].size / parts[0].size
