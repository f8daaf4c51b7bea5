"""Real processes, killed and stopped at scripted points."""

import json
import os
import signal
import sys
import time
from functools import partial

import numpy as np
import psutil
import pytest

import texseg
from texseg.storage.store import lock

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

run = partial(texseg.segment_archive, workers=0, method="hmt")
PATIENCE = 120  # seconds, for what takes one or two


@pytest.fixture
def mixed(archive, stripes, save):
    """The archive, with an image of nine tiles at `--tile 200`."""
    save(archive / "big.png", stripes((1, 2, 3), (520, 530))[0])
    return archive


def command(archive, store, *more):
    return "segment", archive, "-o", store, "--method", "hmt", "--tile", 200, *more


def finish(process):
    output, _ = process.communicate(timeout=PATIENCE)
    return process.returncode, output


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def results(store):
    catalog = texseg.open_catalog(store)
    names = catalog.index[catalog.status == "done"]
    return {name: texseg.open_result(store, name).load().labels.values for name in names}


def assert_finished(archive, store, **options):
    """The labels are those of an undisturbed run, and nothing else is left in the store."""
    found, catalog = results(store), texseg.open_catalog(store)
    assert len(found) == len(list(archive.rglob("*.png"))) and not catalog.outdated.any()
    for name, labels in found.items():
        whole = texseg.segment(archive / name, method="hmt", tile=200, **options)
        assert np.array_equal(labels, whole.labels)
    assert {f"results/{path.name}" for path in store.glob("results/*/")} == set(catalog.group)
    assert not [*store.glob("work/*"), *store.glob("locks/*"), *store.rglob("*#*")]
    assert len(list(store.glob("catalog/*"))) == 1


@pytest.mark.parametrize("point", [2, *np.random.default_rng(0).integers(3, 110, 3).tolist()])
def test_a_run_killed_at_any_write_is_finished_by_the_next(point, shell, mixed, store):
    assert finish(shell(*command(mixed, store, "--workers", 0), kill_at=point))[0] == -9
    results(store)  # whatever is done can be read in full
    run(mixed, store)
    assert_finished(mixed, store)


@pytest.mark.parametrize("point", [50, 104])
def test_old_results_stay_readable_until_they_are_replaced(point, shell, mixed, store):
    run(mixed, store, classes=1)
    again = command(mixed, store, "--workers", 0, "--classes", 2, "--overwrite")
    assert finish(shell(*again, kill_at=point))[0] == -9
    outdated = texseg.open_catalog(store).outdated
    found = results(store)
    assert {name: labels.max() for name, labels in found.items()} == (2 - outdated).to_dict()
    run(mixed, store)
    assert_finished(mixed, store, classes=2)


def test_a_large_image_resumes_at_its_unfinished_tiles_on_its_own_grid(shell, mixed, store):
    assert finish(shell(*command(mixed, store, "--workers", 0), kill_on="label-5"))[0] == -9
    first, last = (next(store.glob(f"results/*/labels/c.{at}")) for at in ("1.1", "1.2"))
    before = first.stat().st_ino, last.stat().st_ino
    run(mixed, store, tile=128)
    assert first.stat().st_ino == before[0] and last.stat().st_ino != before[1]
    assert_finished(mixed, store)


def test_a_lost_worker_costs_only_its_task_and_a_deadly_image_fails_alone(
    shell, mixed, store, tmp_path
):
    faults = {"die_on": "label-4", "flag": tmp_path / "died", "poison": "b.png"}
    status, output = finish(shell(*command(mixed, store, "--workers", 2), **faults))
    assert status == 1 and (tmp_path / "died").exists() and "Traceback" not in output
    assert "Dask dashboard: http://127.0.0.1:" in output
    catalog = texseg.open_catalog(store)
    assert catalog.status.tolist() == ["done", "failed", "done", "done"]
    assert "worker died" in catalog.error["b.png"]
    run(mixed, store)
    assert_finished(mixed, store)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_stopped_run(stop, shell, mixed, store, tmp_path):
    flag = tmp_path / "held"
    process = shell(*command(mixed, store, "--workers", 1), hold_on="label-3", flag=flag)
    wait_for(flag.exists)
    children = process.children(recursive=True)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C goes to them all
    status, output = finish(process)
    if stop == signal.SIGINT:
        assert status == 130 and "Traceback" not in output and "same command again" in output

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(has_ended, children)))
    run(mixed, store)
    assert_finished(mixed, store)


def test_a_second_run_is_refused_and_one_that_lost_its_lock_cannot_commit(
    shell, cli, mixed, store, tmp_path, monkeypatch
):
    flag = tmp_path / "held"
    first = shell(*command(mixed, store, "--workers", 0), hold_on="label-3", flag=flag, host="far")
    wait_for(flag.exists)
    with pytest.raises(texseg.TexsegError, match=rf"another run \(process {first.pid} on far\)"):
        run(mixed, store)
    status = json.loads(cli("status", store, "--json")[1])
    assert status["running"]["host"] == "far" and "big.png" in status["pending_images"]

    first.suspend()
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.5)
    run(mixed, store, tile=128)
    catalog = texseg.open_catalog(store)
    flag.unlink()
    first.resume()
    status, output = finish(first)
    assert status == 1 and "another run holds the lock" in output
    assert texseg.open_catalog(store).equals(catalog)
    run(mixed, store)
    assert_finished(mixed, store)
