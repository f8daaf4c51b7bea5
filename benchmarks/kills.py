"""Kill a run again and again at seeded moments, and check the store after each kill.

python benchmarks/kills.py --kills 100

Whenever a run gets to its end, the labels are compared with an undisturbed run's, and the next
round replaces them with those of other settings. Needs POSIX signals.
"""

import argparse
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import psutil
from archives import measure, start, write_large, write_small

import texseg

CLASSES = (2, 3)


def read(store: Path) -> dict[str, tuple[int, np.ndarray]]:
    """For each image that is done, the count that it was asked for and its labels."""
    catalog = texseg.open_catalog(store)
    assert "failed" not in set(catalog.status), catalog.error.dropna()
    results = {
        name: texseg.open_result(store, name).load() for name in catalog.group.dropna().index
    }
    return {name: (each.settings["classes"], each.labels.values) for name, each in results.items()}


def main(folder: Path, kills: int, method: str, workers: int, seed: int) -> None:
    images, store = folder / "images", folder / "store"
    write_small(images, 30, 192, seed)
    write_large(images / "large.tif", 4, seed)
    options = ["--method", method, "--workers", workers, "--tile", 256, "--overwrite", "--classes"]
    expected = {}
    for count in CLASSES:
        longest = measure("segment", images, "-o", folder / f"{count}", *options, count).seconds
        expected[count] = read(folder / f"{count}")

    rng, killed, rounds, readable = np.random.default_rng(seed), 0, 0, set()
    while True:
        count = CLASSES[rounds % len(CLASSES)]
        process = start("segment", images, "-o", store, *options, count)
        try:
            status = process.wait(rng.uniform(0.1, 0.8) * longest if killed < kills else None)
        except (psutil.TimeoutExpired, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            status, killed = process.wait(), killed + 1
        assert status in (0, -signal.SIGKILL), status
        if not (store / "zarr.json").exists():
            continue
        found = read(store)
        assert readable <= set(found), "a result was lost"
        readable = set(found)
        for name, (asked, labels) in found.items():
            assert np.array_equal(labels, expected[asked][name][1]), name
        if status == 0:
            assert [asked for asked, _ in found.values()] == [count] * len(expected[count])
            assert len(list(store.glob("results/*/"))) == len(found), "debris was left"
            assert not [*store.glob("work/*"), *store.glob("locks/*"), *store.rglob("*#*")]
            rounds += 1
            if killed >= kills:
                break
    print(f"{killed} kills over {rounds} rounds: every result was complete and as undisturbed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
