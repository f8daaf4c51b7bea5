"""Score a method on a folder of suites, and print a table.

    python benchmarks/accuracy.py SUITES --method hmt --only brodatz outex

A suite is a folder that holds `images/` and `truth/`. Class 0 of the truth is left out.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import baseline
import numpy as np
from threadpoolctl import threadpool_limits

from texseg import methods
from texseg.arrays import Array
from texseg.geometry import Tile, Window
from texseg.methods.base import MethodModel
from texseg.methods.sampling import sample_image
from texseg.metrics import evaluate
from texseg.settings import MethodSettings
from texseg.storage.annotations.finding import Annotations
from texseg.storage.annotations.maps import read_map
from texseg.storage.readers import ImageInfo, Location, open_source
from texseg.storage.readers.finding import Finder
from texseg.tasks.tiling import Grid

DECIMALS = {"CO": 1, "CS": 1, "count": 0, "ARI": 1, "covering": 3, "PRI": 3, "VI": 2}
BOUNDARY_DECIMALS = {"F": 3, "FOM": 3}


class InMemory:
    """A window as a raster that the sampling can read."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.shape: tuple[int, int] = window.valid.shape

    def read(self, rows: slice, columns: slice) -> Window:
        return Window(self.window.pixels[:, rows, columns], self.window.valid[rows, columns])


def read_suite(suite: Path) -> Iterator[tuple[Window, Array]]:
    """Each image that has a truth, with that truth as `(labeller, y, x)`."""
    truths = Annotations(Location.parse(suite / "truth"))
    for file in Finder().find(Location.parse(suite / "images")):
        if truth := truths.find(file.name):
            with open_source(file) as source:
                plane = next(source.info.each_plane())
                yield source.read(plane, slice(None), slice(None)), read_map(truth)


def fit_and_label(window: Window, settings: MethodSettings) -> tuple[MethodModel, Array]:
    """The mathematics of one image, without the pipeline."""
    sample = sample_image(InMemory(window))
    model = methods.fit(sample, settings)
    if sample[0].valid.shape == window.valid.shape:
        return model, model.label(sample[0])["labels"]
    return model, label_by_tile(model, window)


def label_by_tile(model: MethodModel, window: Window) -> Array:
    """Label an image in the pipeline's tiles, halo included."""
    raster, labels = InMemory(window), np.empty(window.valid.shape, np.uint8)
    info = ImageInfo(*raster.shape, ("",) * len(window.pixels), window.pixels.dtype.name)
    side = Grid.over(info).side
    for top, left in product(range(0, info.height, side), range(0, info.width, side)):
        rows, columns = (
            slice(top, min(top + side, info.height)),
            slice(left, min(left + side, info.width)),
        )
        outer, inner = Tile((), rows, columns).with_halo(model.halo, model.alignment, info.shape)
        labels[rows, columns] = model.label(raster.read(outer.rows, outer.columns))["labels"][inner]
    return labels


def segment(window: Window, classes: int, options: argparse.Namespace) -> Array:
    if options.method == "baseline":
        return baseline.segment(window.pixels, classes, options.seed)
    settings = MethodSettings(
        method=options.method,
        preset=options.preset,
        classes=classes if options.given else None,
        as_published=options.as_published,
        seed=options.seed,
    )
    return fit_and_label(window, settings)[1]


def score_suite(suite: Path, options: argparse.Namespace) -> Iterator[dict[str, float]]:
    for window, truth in read_suite(suite):
        counts = [np.count_nonzero(np.unique(one.compressed())) for one in truth]
        start = time.process_time()
        labels = segment(window, round(float(np.median(counts))), options)
        seconds = time.process_time() - start
        scores = evaluate(labels, truth, ignore=0, unlabelled=0, boundaries=options.boundaries)
        right = scores["classes"] == scores["true_classes"]
        yield scores | {"count": 100 * right, "s/MP": seconds * 1e6 / labels.size}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", type=Path, help="a folder of suites, or one suite")
    parser.add_argument("--only", nargs="+", metavar="SUITE", help="the suites to score")
    parser.add_argument("--method", default="auto", choices=["auto", "hmt", "ns-nsct", "baseline"])
    parser.add_argument("--preset", default="auto", choices=["auto", "texture", "scene", "photo"])
    parser.add_argument(
        "--given", action="store_true", help="tell it the count, as the baseline is"
    )
    parser.add_argument("--as-published", action="store_true", help="follow the printed steps")
    parser.add_argument("--boundaries", action="store_true", help="add F and FOM")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    found = [*options.suites.glob("truth"), *options.suites.glob("*/truth")]
    suites = {truth.parent.name: truth.parent for truth in sorted(found)}
    if not suites or not set(options.only or ()) <= set(suites):
        parser.error(f"{options.suites} has these suites: {', '.join(suites) or 'none'}")

    columns = DECIMALS | (BOUNDARY_DECIMALS if options.boundaries else {})
    print(f"| {'suite':14} | images |", *(f"{name:>8} |" for name in [*columns, "CPU s/MP"]))
    print(f"|{'-' * 16}|-------:|" + "---------:|" * (len(columns) + 1))
    for name in options.only or suites:
        rows = list(score_suite(suites[name], options))
        means = [
            f"{np.mean([row.get(key, np.nan) for row in rows]):8.{decimals}f} |"
            for key, decimals in columns.items()
        ]
        speed = np.median([row["s/MP"] for row in rows])  # the first image pays for compiling
        print(f"| {name:14} | {len(rows):6} |", *means, f"{speed:8.2f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
