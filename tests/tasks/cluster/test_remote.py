"""Clusters that texseg did not start. Those on other hosts are in tests/deploy."""

import os
import socket
import time
from functools import partial

import dask.config
import pytest
from distributed import Client, LocalCluster

import texseg
from texseg.settings import ClusterSettings
from texseg.tasks.cluster import remote, worker
from texseg.tasks.cluster.engine import Engine
from texseg.tasks.cluster.places import open_cluster
from texseg.tasks.progress import Watcher
from texseg.tasks.scripts import Call

pytestmark = pytest.mark.servers

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_the_dashboard_shows_the_stages_and_the_time_in_each_activity(
    client, stripes, save, store, until
):
    image = save(store.parent / "big.png", stripes(shape=(520, 530))[0])
    texseg.segment_archive(image, store, client=client, method="hmt", tile=300, keep="features")
    scheduler = client.cluster.scheduler
    assert {"ingest", "fit", "label", "measure"} <= set(scheduler.task_prefixes)
    wanted = {("execute", "label", name, "seconds") for name in ("NSCT", "HMT", "I/O")}
    until(lambda: wanted <= set(scheduler.cumulative_worker_metrics), 60)


def test_a_worker_with_other_code_is_refused(client, archive, store, monkeypatch):
    monkeypatch.setattr(worker, "code_digest", lambda: "edited")
    with pytest.raises(texseg.TexsegError, match=r"worker tcp://\S+ has other texseg code"):
        texseg.segment_archive(archive, store, client=client)
    monkeypatch.setattr(remote, "check_workers", lambda *_: None)  # as if it had joined later
    with pytest.raises(texseg.TexsegError, match=r"worker tcp://\S+ has other texseg code"):
        texseg.segment_archive(archive, store, client=client)
    assert texseg.open_catalog(store).empty


@pytest.mark.parametrize(("version", "text"), [(None, "no texseg"), ("0.0.1", "texseg 0.0.1")])
def test_a_worker_with_another_version_is_named(client, archive, store, version, text):
    def report(dask_worker):
        dask_worker.handlers["versions"] = lambda packages: {"packages": {"texseg": version}}

    client.run(report)
    try:
        with pytest.raises(texseg.TexsegError, match=rf"worker tcp://\S+ has {text}; install"):
            texseg.segment_archive(archive, store, client=client)
    finally:
        client.run(lambda dask_worker: dask_worker.handlers.update(versions=dask_worker.versions))


@pytest.mark.parametrize(("protocol", "advice"), [("tcp", ""), ("tls", "ca-file")])
def test_a_scheduler_that_is_not_there(cli, archive, store, protocol, advice):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        ours.bind(("127.0.0.1", 0))
        address = f"{protocol}://127.0.0.1:{ours.getsockname()[1]}"
        status, output = cli("segment", archive, "-o", store, "--scheduler", address)
    assert status == 2 and f"cannot reach a Dask scheduler at {address}" in output
    assert advice in output


def test_a_scheduler_with_no_workers(cli, archive, store):
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        options = ["--scheduler", cluster.scheduler_address, "--worker-timeout", 0.5]
        status, output = cli("segment", archive, "-o", store, *options)
    assert status == 2 and "no workers for 0.5 s" in output


def test_a_run_ends_when_its_last_worker_has_left(archive, store):
    class Leaver(Watcher):
        def start(self, stage, images):
            cluster.scale(0)
            cluster.sync(cluster._correct_state)

    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        pytest.raises(texseg.TexsegError, match="no workers for 1 s"),
    ):
        place = {"scheduler": cluster.scheduler_address, "worker_timeout": 1}
        texseg.segment_archive(archive, store, watcher=Leaver(), **place)
    assert set(texseg.open_catalog(store).status) == {"pending"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cluster", "absent.Cluster", "--workers", 1], "cannot import the cluster manager"),
        (["--cluster", "distributed.LocalCluster"], "cluster needs workers"),
        (["--cluster-option", "cores=8"], "needs cluster"),
        (["--cluster", "a.B", "--workers", 1, "--cluster-option", "cores"], "NAME=VALUE"),
        (
            ["--cluster", "dask_jobqueue.SLURMCluster", "--workers", 1],
            "must specify how much cores",
        ),
    ],
)
def test_a_wrong_cluster_manager(cli, archive, store, options, message):
    status, output = cli("segment", archive, "-o", store, *options)
    assert status == 2 and message in output


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_a_client_that_cannot_connect_is_closed_at_once(protocol):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        ours.bind(("127.0.0.1", 0))
        with (
            pytest.raises(texseg.TexsegError) as refusal,
            remote.connect(f"{protocol}://127.0.0.1:{ours.getsockname()[1]}"),
        ):
            pass
    client = refusal.traceback[-1].locals["client"]
    assert client.status == "closed"


def test_an_adaptive_cluster_wakes_from_no_workers_and_grows():
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="200ms", wait_count=100)
        with open_cluster(ClusterSettings(), client) as place:
            calls = [Call("nap", partial(time.sleep, 0.5)) for _ in range(26)]
            assert Engine(place).map(calls) == [None] * 26
        assert len(cluster.worker_spec) == 2


def test_a_refused_job_ends_the_run_with_the_reason(shell, archive, store, tmp_path, monkeypatch):
    sbatch = tmp_path / "sbatch"
    sbatch.write_text("#!/bin/sh\necho 'sbatch: error: Invalid account' >&2\nexit 1\n")
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    options = ["cores=1", "memory=2GB", f"scheduler_options={LOOPBACK}"]
    manager = ["--cluster", "dask_jobqueue.SLURMCluster", "--workers", 2]
    process = shell(
        "segment", archive, "-o", store, *manager, *(f"--cluster-option={o}" for o in options)
    )
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 2 and "Invalid account" in output and "Traceback" not in output
