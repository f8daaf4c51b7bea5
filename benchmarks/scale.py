"""How time and memory grow with the size of an image, and with the number of images.

python benchmarks/scale.py large 27 270 1000    # megapixels
python benchmarks/scale.py many 1000 10000      # images
python benchmarks/scale.py fit 10 10000         # images
python benchmarks/scale.py tasks 2000           # empty tasks
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from archives import measure, write_large, write_small
from PIL import Image
from threadpoolctl import threadpool_limits

import texseg
from texseg.geometry import Window


def large(folder: Path, sizes: list[int], options: list[object]) -> None:
    print("megapixels  seconds  CPU s  CPU s/Mpx  driver MB  worker MB")
    for megapixels in sizes:
        write_large(folder / "large.tif", megapixels)
        used = measure("segment", folder / "large.tif", "-o", folder / "store", *options)
        shutil.rmtree(folder / "store")
        print(
            f"{megapixels:10}  {used.seconds:7.1f}  {used.cpu:5.1f}  {used.cpu / megapixels:9.3f}"
            f"  {used.driver:9.0f}  {used.worker:9.0f}",
            flush=True,
        )


def many(folder: Path, sizes: list[int], options: list[object], method: str, side: int) -> None:
    """With a shared model and the pixels left out. The overhead includes start-up and decoding."""
    write_small(folder / "sample", 200, side)
    model = texseg.fit(folder / "sample", method=method, classes=3)
    model.save(folder / "model.npz")
    images = [np.array(Image.open(path))[None] for path in (folder / "sample").rglob("*.png")]
    with threadpool_limits(1):
        began = time.process_time()
        for image in images:
            model.learnt.label(Window(image, np.ones((side, side), bool)))
    mathematics = (time.process_time() - began) / len(images)
    print(f"The mathematics takes {1000 * mathematics:.1f} ms an image of {side} x {side}.")
    print("images  seconds  overhead ms/image  driver MB  worker MB  nothing to do s  catalog s")
    open_catalog = texseg.open_catalog
    for count in sizes:
        archive, store = folder / f"images-{count}", folder / f"store-{count}"
        write_small(archive, count, side)
        command = ["segment", archive, "-o", store, "--model", folder / "model.npz", "--no-pixels"]
        used = measure(*command, *options)
        again = measure(*command, *options)
        began = time.perf_counter()
        assert (open_catalog(store).status == "done").sum() == count
        print(
            f"{count:6}  {used.seconds:7.1f}  {1000 * (used.cpu / count - mathematics):17.1f}"
            f"  {used.driver:9.0f}  {used.worker:9.0f}  {again.seconds:15.1f}"
            f"  {time.perf_counter() - began:9.2f}",
            flush=True,
        )


def fit(folder: Path, sizes: list[int], options: list[object], side: int) -> None:
    print("images  seconds  CPU s  driver MB  worker MB")
    for count in sizes:
        write_small(folder / f"{count}", count, side)
        used = measure("fit", folder / f"{count}", "-o", folder / f"{count}.npz", *options)
        print("{:6}  {:7.1f}  {:5.1f}  {:9.0f}  {:9.0f}".format(count, *used), flush=True)


def scheduler(counts: list[int]) -> None:
    """The CPU that a task costs the driver and the scheduler, which share a process here."""
    from texseg.settings import ClusterSettings
    from texseg.tasks.cluster.engine import Engine
    from texseg.tasks.cluster.places import open_cluster
    from texseg.tasks.scripts import Call

    with open_cluster(ClusterSettings(workers=2)) as cluster:
        for count in counts:
            began = time.process_time()
            Engine(cluster).map(Call("nothing", int) for _ in range(count))
            print(f"{count} tasks: {1000 * (time.process_time() - began) / count:.2f} ms a task")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["large", "many", "fit", "tasks"])
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--side", type=int, default=128, help="of each of many images")
    given = parser.parse_args()
    flags = ["--method", given.method, "--workers", given.workers]
    with tempfile.TemporaryDirectory() as scratch:
        if given.what == "large":
            large(Path(scratch), given.sizes, flags)
        elif given.what == "many":
            many(Path(scratch), given.sizes, flags, given.method, given.side)
        elif given.what == "fit":
            fit(Path(scratch), given.sizes, flags, given.side)
        else:
            scheduler(given.sizes)
