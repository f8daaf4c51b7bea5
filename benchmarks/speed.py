"""Time texseg beside the scikit-image baseline, on one thread, warm, on mosaics from a fresh seed.

    python benchmarks/speed.py
    python benchmarks/speed.py --only methods --sizes 512 --bands 1 --archive 0

It prints a Markdown table for each of: the methods, the pipeline, the outputs, and the waits.
"""

import argparse
import os
import secrets
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from archives import write_large, write_small
from scipy import fft
from threadpoolctl import threadpool_limits
from workloads import Workload, measure

import texseg
from texseg.flows.server import local_server
from texseg.methods.auto import subbands

TABLES = ("methods", "pipeline", "outputs", "waits")
PRESETS = ("scene", "photo")
STAGES = ("ingest", "fit", "label", "measure", "write")
FORMATS = ("geotiff", "ome-zarr", "png", "gpkg", "geojson", "csv")
ARCHIVE_SIDE, LONG_SIDE = 256, 512
DRAWS, DRAWN_PIXELS = 5, 2**21  # the time of a fit varies with the mosaic, so small ones repeat
Row = dict[str, object]


def shell(*words: object, **environment: object) -> None:
    command = [sys.executable, "-m", "texseg", *map(str, words)]
    extra = {name: str(value) for name, value in environment.items()}
    subprocess.run(command, check=True, capture_output=True, env=os.environ | extra)


def in_memory(load: Workload, **options: object) -> float:
    """The CPU seconds of the mathematics alone: arrays in, and arrays out."""
    return measure(
        lambda: [texseg.segment(each, channel_axis=-1, **options) for each in load.images]
    ).cpu


def bare_ffts(load: Workload) -> None:
    """The FFTs alone that `auto`'s subbands would take, in blocks that fit the cache."""
    for _, (scale, depth) in product(load.images, enumerate(subbands.DEPTHS)):
        side = load.side >> scale
        size = min(side, subbands.BLOCK)
        block = np.ones((fft.next_fast_len(size + subbands.MARGIN, real=True),) * 2, np.float32)
        for _ in range((side // size) ** 2):
            spectrum = fft.rfft2(block)
            for _ in range(2**depth + 1):
                fft.irfft2(spectrum, block.shape)


def method_row(draws: list[Workload], methods: list[str]) -> Row:
    rows = [method_speeds(load, methods) for load in draws]
    return {"input": draws[0].name} | {key: median(row[key] for row in rows) for key in rows[0]}


def method_speeds(load: Workload, methods: list[str]) -> dict[str, float]:
    row = {"baseline, CPU s": load.baseline}
    for method in methods:
        model = texseg.fit(load.images, method=method, channel_axis=-1)
        labelling = in_memory(load, model=model)
        row[method] = load.baseline / in_memory(load, method=method)
        row[f"{method}, saved"] = load.baseline / labelling
        if method == "auto":
            row["its cost in FFTs"] = labelling / measure(partial(bare_ffts, load)).cpu
            row |= {name: load.baseline / in_memory(load, preset=name) for name in PRESETS}
    return row


def pipeline_row(load: Workload, method: str, api: str) -> Row:
    archive = partial(texseg.segment_archive, load.inputs, method=method, workers=0)
    command = partial(shell, "segment", load.inputs, "--method", method, "--workers", 0, "-o")
    archive(load.fresh())
    archive(store := load.fresh())
    stages: Counter[str] = Counter()
    for name in texseg.open_catalog(store).index:
        stages.update(texseg.open_result(store, name).attrs["timings"])
    alone, whole = in_memory(load, method=method), measure(lambda: archive(load.fresh())).cpu
    return {
        "input": load.name,
        "method": method,
        "baseline": load.baseline,
        "in memory": alone,
        **{stage: float(stages[stage]) for stage in STAGES},
        "API": whole,
        "CLI": measure(lambda: command(load.fresh())).cpu,
        "flow": measure(lambda: command(load.fresh(), PREFECT_API_URL=api)).cpu,
        "API against memory": f"{alone / whole:.0%}",
    }


def output_rows(load: Workload) -> Iterator[Row]:
    texseg.segment_archive(load.inputs, store := load.fresh(), workers=0)

    def rescore() -> None:
        for path in load.truth_folder.iterdir():
            path.touch()
        shell("segment", load.inputs, "-o", store, "--truth", load.truth_folder, "--workers", 0)

    labels = [texseg.segment(each, channel_axis=-1) for each in load.images]
    ways = {
        "API": (
            lambda: list(map(texseg.evaluate, labels, load.truths)),
            lambda name: texseg.export(store, load.fresh(), name),
            lambda: texseg.report(store, load.fresh()),
        ),
        "CLI": (
            rescore,
            lambda name: shell("export", store, "--format", name, "-o", load.fresh()),
            lambda: shell("report", store, "-o", load.fresh()),
        ),
    }
    for way, (score, export, report) in ways.items():
        works = {"metrics": score, **{n: partial(export, n) for n in FORMATS}, "report": report}
        seconds = {name: measure(work).cpu for name, work in works.items()}
        yield {"input": load.name, "through": way, "baseline": load.baseline, **seconds}


def wait_rows(load: Workload, megapixels: int) -> Iterator[Row]:
    """What a user waits for, by the clock: a start, and a long run."""

    def segment(inputs: Path, *options: object, **environment: object) -> float:
        return measure(
            lambda: shell("segment", inputs, "-o", load.fresh(), *options, **environment)
        ).clock

    segment(load.inputs)
    for name, seconds in {
        "`texseg --help`": measure(partial(shell, "--help")).clock,
        f"One image, {load.name}": segment(load.inputs),
        "The first run ever, which compiles": segment(load.inputs, NUMBA_CACHE_DIR=load.fresh()),
        "With `--track`, on a temporary server": segment(load.inputs, "--track"),
    }.items():
        yield {"from the shell": name, "seconds": seconds}
    images = round(megapixels * 1e6 / 4 / LONG_SIDE**2)  # each has a fit of its own
    write_large((large := load.fresh()) / "large.tif", megapixels)
    write_small(many := load.fresh(), images, LONG_SIDE)
    for name, inputs in ((f"{megapixels:,} megapixels", large), (f"{images} × {LONG_SIDE}²", many)):
        one, two = (segment(inputs, "--workers", workers) for workers in (1, 2))
        seconds = f"{one:.1f} and {two:.1f} ({one / two:.2f} times)"
        yield {"from the shell": f"{name}, on one worker and on two", "seconds": seconds}


def print_table(title: str, rows: Iterable[Row]) -> None:
    print(f"\n{title}\n")
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(map(cell, row.values()))} |", flush=True)


def cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.{0 if value >= 10 else 1 if value >= 1 else 2 if value >= 0.1 else 3}f}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--methods", nargs="+", default=["auto", "hmt", "ns-nsct"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[256, 512, 4096])
    parser.add_argument("--bands", nargs="+", type=int, default=[1, 3, 13])
    parser.add_argument("--archive", type=int, default=64, help="images in it; 0 for no archive")
    parser.add_argument("--long", type=int, default=1000, help="megapixels of a long run")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    return parser.parse_args()


def main(options: argparse.Namespace, folder: Path) -> None:
    print(f"Seed {options.seed}")
    rng, methods = np.random.default_rng(options.seed), options.methods

    def workload(side: int, images: int, bands: int) -> Workload:
        return Workload(side, bands, images, rng, folder / secrets.token_hex(4))

    def draws(first: Workload) -> list[Workload]:
        shape = first.side, len(first.images), first.bands
        count = min(DRAWS, DRAWN_PIXELS // (first.side**2 * len(first.images)))
        return [first, *(workload(*shape) for _ in range(count - 1))]

    for bands in options.bands:  # compile and import first
        method_speeds(workload(ARCHIVE_SIDE, 1, bands), methods)
    shapes = [(side, 1) for side in options.sizes] + [(ARCHIVE_SIDE, options.archive)]
    loads = [workload(*shape, bands) for shape in shapes if shape[1] for bands in options.bands]
    if "methods" in options.only:
        rows = (method_row(draws(load), methods) for load in loads)
        print_table("Times the baseline's speed: fit and label, and label with a saved model", rows)
    if "pipeline" in options.only:
        with local_server(Path(os.environ["PREFECT_HOME"]), 0) as server:
            rows = (pipeline_row(*pair, f"{server}/api") for pair in product(loads, methods))
            print_table("CPU seconds from files to a store", rows)
    if "outputs" in options.only:
        print_table("CPU seconds of each output", (r for each in loads for r in output_rows(each)))
    if "waits" in options.only:
        print_table("Waits", wait_rows(workload(LONG_SIDE, 1, 1), options.long))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        os.environ.pop("PREFECT_API_URL", None)  # nothing is reported to the user's own server
        os.environ["PREFECT_HOME"] = str(Path(scratch, "prefect"))
        main(parse_options(), Path(scratch))
