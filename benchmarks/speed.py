"""Time texseg beside the scikit-image baseline, on one thread, warm, on mosaics from a fresh seed.

    python benchmarks/speed.py --sizes 256 512 4096 --bands 1 3 13 --stages --waits

`speed` is the baseline's CPU time on the same pixels over texseg's, so higher is better.
"""

import argparse
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import baseline
import numpy as np
import tifffile
from accuracy import fit_and_label, label_by_tile
from archives import write_large
from scipy import fft
from skimage import data
from threadpoolctl import threadpool_limits

import texseg
from texseg import mosaics
from texseg.arrays import Array
from texseg.methods.auto import subbands
from texseg.methods.base import Window
from texseg.settings import MethodSettings

CLASSES = 5
ARCHIVE_IMAGES, ARCHIVE_SIDE = 64, 256
LONG_MEGAPIXELS = 400
FORMATS = ("geotiff", "ome-zarr", "png", "gpkg", "geojson", "csv")
BASELINE_VALUES = 2048**2  # it needs about 250 bytes a value, so larger images are extrapolated
ENOUGH_SECONDS = 1.5  # quicker work is repeated, and its best time is kept
Work = tuple[str, Callable[[], object]]


def mosaic(side: int, bands: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """8-bit `(band, y, x)` from scikit-image's textures, each with a tint, and its truth."""
    greys = data.brick(), data.grass(), data.gravel(), data.brick().T, data.gravel()[::2, ::2]
    textures = [(grey[..., None] * rng.uniform(0.6, 1, bands)).astype(np.uint8) for grey in greys]
    truth = mosaics.layout((side, side), CLASSES, rng)
    return np.ascontiguousarray(mosaics.compose(textures, truth, rng).transpose(2, 0, 1)), truth


def measure(work: Callable[[], object]) -> Array:
    """CPU seconds, those of finished child processes included, and seconds on the clock."""

    def now() -> Array:
        times = os.times()
        children = times.children_user + times.children_system
        return np.array([time.process_time() + children, time.perf_counter()])

    runs: list[Array] = []
    while len(runs) < 5 and sum(run[0] for run in runs) < ENOUGH_SECONDS:
        start = now()
        work()
        runs.append(now() - start)
    return np.min(runs, axis=0)


def baseline_seconds(pixels: Array) -> Array:
    part = pixels[:, : BASELINE_VALUES // pixels[:, 0].size]
    return measure(partial(baseline.segment, part, CLASSES)) * pixels.size / part.size


def mathematics(pixels: Array, method: str) -> Iterator[Work]:
    settings, valid = MethodSettings(method=method), np.ones(pixels.shape[1:], bool)
    model, _ = fit_and_label(Window(pixels, valid), settings)  # this run is the warm-up
    yield "fit and label", lambda: fit_and_label(Window(pixels, valid), settings)
    yield "label with a saved model", lambda: label_by_tile(model, Window(pixels, valid))


def shell(*words: object) -> None:
    command = [sys.executable, "-m", "texseg", *map(str, words)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def stages(images: list[Array], method: str, folder: Path) -> Iterator[Work]:
    """From files to a store by each way in, and from the store to each way out."""
    inputs, store = folder / "images", folder / "store.zarr"
    inputs.mkdir()
    for number, pixels in enumerate(images):
        layout = "separate" if len(pixels) > 1 else None
        colour = "rgb" if len(pixels) == 3 else "minisblack"
        tifffile.imwrite(inputs / f"{number}.tif", pixels, photometric=colour, planarconfig=layout)
    fresh = (folder / f"output-{number}" for number in count())
    archive = partial(texseg.segment_archive, inputs, method=method, workers=0)
    command = partial(shell, "segment", inputs, "--method", method, "-o")
    archive(store)
    yield "API: read", lambda: [texseg.open_image(path).load() for path in inputs.iterdir()]
    yield "API: fit", lambda: texseg.fit(inputs, method=method)
    yield "API: files to store", lambda: archive(next(fresh))
    yield "CLI: files to store", lambda: command(next(fresh))
    yield "CLI: tracked flow", lambda: command(next(fresh), "--track")
    for name in FORMATS:
        export = partial(shell, "export", store, "--format", name, "-o")
        yield f"CLI: export {name}", lambda export=export: export(next(fresh))
    yield "CLI: report", lambda: shell("report", store, "-o", next(fresh))


def bare_ffts(side: int) -> None:
    """The FFTs that labelling by `auto` makes, and nothing else."""
    for scale, depth in enumerate(subbands.DEPTHS):
        block = min(side >> scale, subbands.BLOCK)
        size = fft.next_fast_len(block + 2 * subbands.RADIUS, real=True)
        for _ in range(((side >> scale) // block) ** 2):
            spectrum = fft.rfft2(np.ones((size, size), np.float32))
            for _ in range(2**depth + 1):
                fft.irfft2(spectrum, (size, size))


def waits(folder: Path, rng: np.random.Generator) -> Iterator[Work]:
    """What a user waits for: a start, and a long run. Go by the clock for these."""
    tifffile.imwrite(folder / "small.tif", mosaic(512, 1, rng)[0][0])
    write_large(folder / "large.tif", LONG_MEGAPIXELS)
    fresh = (folder / f"output-{number}" for number in count())

    def segment(name: str, *options: object) -> None:
        shell("segment", folder / name, "-o", next(fresh), *options)

    def first_run() -> None:
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(next(fresh))):
            segment("small.tif")

    segment("small.tif")
    yield "--help", partial(shell, "--help")
    yield "one 512² image", partial(segment, "small.tif")
    yield "the same, compiling", first_run
    for workers in (1, 2):
        name = f"{LONG_MEGAPIXELS} Mpx, {workers} workers"
        yield name, partial(segment, "large.tif", "--workers", workers)


def show(subject: str, method: str, name: str, cpu: float, clock: float, reference: float) -> None:
    figures = f"{cpu:7.3f} | {clock:7.3f} | {reference / cpu:5.1f}"
    print(f"| {subject:16} | {method:8} | {name:24} | {figures} |", flush=True)


def report(subject: str, method: str, works: Iterator[Work], reference: float) -> None:
    for name, work in works:
        show(subject, method, name, *measure(work), reference)


def report_stages(subject: str, method: str, images: list[Array], reference: float) -> None:
    with TemporaryDirectory() as folder:
        report(subject, method, stages(images, method, Path(folder)), reference)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--methods", nargs="+", default=["auto", "hmt", "ns-nsct"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[256, 512, 4096])
    parser.add_argument("--bands", nargs="+", type=int, default=[1, 3, 13])
    parser.add_argument("--stages", action="store_true", help="add the pipeline, and an archive")
    parser.add_argument("--waits", action="store_true", help="add start-up, and two workers")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    print(f"seed {options.seed}\n")
    print(f"| {'image':16} | {'method':8} | {'work':24} |   CPU s | clock s | speed |")
    print(f"|{'-' * 18}|{'-' * 10}|{'-' * 26}|--------:|--------:|------:|")
    for bands, method in product(options.bands, options.methods):  # compile and import first
        warm = mosaic(256, bands, rng)[0]
        baseline.segment(warm, CLASSES)
        fit_and_label(Window(warm, warm[0] >= 0), MethodSettings(method=method))

    for side, bands in product(options.sizes, options.bands):
        pixels, truth = mosaic(side, bands, rng)
        subject, (reference, clock) = f"{side}² × {bands}", baseline_seconds(pixels)
        show(subject, "baseline", "fit and label", reference, clock, reference)
        for method in options.methods:
            report(subject, method, mathematics(pixels, method), reference)
            if method == "auto":
                report(
                    subject, method, iter([("its bare FFTs", partial(bare_ffts, side))]), reference
                )
            if options.stages:
                report_stages(subject, method, [pixels], reference)
        if options.stages:
            scoring = partial(texseg.evaluate, np.roll(truth, 3, axis=1), truth)
            report(subject, "any", iter([("API: all metrics", scoring)]), reference)
    for bands in options.bands if options.stages else ():
        images = [mosaic(ARCHIVE_SIDE, bands, rng)[0] for _ in range(ARCHIVE_IMAGES)]
        reference = len(images) * baseline_seconds(images[0])[0]
        for method in options.methods:
            report_stages(f"{len(images)} of {ARCHIVE_SIDE}² × {bands}", method, images, reference)
    if options.waits:
        with TemporaryDirectory() as folder:
            report("CLI", "auto", waits(Path(folder), rng), np.nan)


if __name__ == "__main__":
    os.environ |= {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    with threadpool_limits(1):
        main()
