"""Time and peak memory of each export and of the report, as an image and an archive grow.

python benchmarks/outputs.py FOLDER [--megapixels 27 270] [--images 10000]

Inputs and stores are kept in FOLDER, so a second run only measures.
"""

import argparse
import shutil
from pathlib import Path

from archives import Usage, measure, write_large, write_small

FORMATS = ("geotiff", "ome-zarr", "png", "gpkg", "geojson", "csv")


def segmented(images: Path, model: Path) -> Path:
    store = images.with_suffix(".zarr")
    measure("segment", images, "-o", store, "--model", model, "--workers", 0)
    return store


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def cell(usage: Usage) -> str:
    return f"{usage.cpu:.1f} s, {usage.driver:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megapixels", type=int, nargs="+", default=[27, 270])
    parser.add_argument("--images", type=int, default=10_000)
    arguments = parser.parse_args()
    folder, model = arguments.folder, arguments.folder / "model"
    if not model.exists():
        write_small(folder / "sample", 4, 512)
        measure("fit", folder / "sample", "-o", model, "--classes", 3, "--workers", 0)

    stores = []
    for megapixels in arguments.megapixels:
        images = folder / f"large-{megapixels}"
        if not images.exists():
            write_large(images / "large.tif", megapixels)
        stores.append(segmented(images, model))
    print("| output |", " | ".join(f"{size} megapixels" for size in arguments.megapixels), "|")
    print("|---" * (len(stores) + 1) + "|")
    for output in (*FORMATS, "report"):
        command = ["report"] if output == "report" else ["export", "--format", output]
        usages = [measure(*command, store, "-o", fresh(folder / "out")) for store in stores]
        print(f"| {output} |", " | ".join(map(cell, usages)), "|", flush=True)

    images = folder / f"small-{arguments.images}"
    if not images.exists():
        write_small(images, arguments.images, 64)
    store, report = segmented(images, model), fresh(folder / "report")
    for title in ("first", "repeated"):
        usage = measure("report", store, "-o", report)
        print(f"{title} report of {arguments.images:,} images: {cell(usage)}")
    print(f"index.html: {(report / 'index.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
