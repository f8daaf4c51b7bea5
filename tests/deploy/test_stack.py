"""The compose file's own commands, each on a host that shares no folder of data with another."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import texseg

pytestmark = pytest.mark.servers

SCHEDULER = ["--scheduler", "tls://dask-scheduler:8786"]
UPLOAD = """
import pathlib, sys
from texseg.storage.store.bucket import Bucket
for path in pathlib.Path(sys.argv[2]).glob("*.png"):
    Bucket.at(sys.argv[1]).put(path.name, path.read_bytes())
"""
DOWNLOAD = """
import numpy, sys, texseg
names = texseg.open_catalog(sys.argv[1]).index
numpy.savez(sys.argv[2], **{name: texseg.open_result(sys.argv[1], name).labels for name in names})
"""


@pytest.fixture(scope="module")
def laptop(stack):
    """A user's machine, with the keys to S3, Dask and Prefect."""
    stack.start("s3")
    stack.up("dask-scheduler"), stack.up("s3")
    return stack.host_like("prefect-worker", "laptop")


def segment(*arguments):
    return "env", "--unset=PREFECT_API_URL", "texseg", "segment", *arguments, *SCHEDULER


def status_of(host, url):
    return re.search(r"HTTP/\S+ (\d+)|refused", host.run("wget", "-S", "-t1", "-O-", url)[1])[1]


def test_labels_from_remote_workers_equal_local_ones_though_one_is_killed(
    stack, laptop, archive, stripes, save, until, tmp_path
):
    save(archive / "big.png", stripes((1, 2, 3), (700, 720))[0])
    laptop.check("python", "-c", UPLOAD, "s3://texseg/scans", archive)
    faults = [str(Path(__file__).parents[1] / "faults"), os.environ.get("PYTHONPATH", "")]
    held = {"FAULT_HOLD_ON": "/labels/c", "FAULT_FLAG": "/srv/held"}
    doomed = stack.start("dask-worker", PYTHONPATH=os.pathsep.join(faults), **held)
    assert not doomed.path(archive).exists()

    options = ["-o", "s3://texseg/scans.zarr", "--tile", 256]
    run = laptop.start(*segment("s3://texseg/scans/big.png", *options), stdout=subprocess.PIPE)
    until(lambda: doomed.path("/srv/held").exists() or run.poll() is not None)
    late = stack.start("dask-worker")  # it joins while the first is in the middle of a tile
    until(lambda: "Registered to" in late.log.read_text())
    assert run.poll() is None, run.communicate()[0]
    doomed.kill()
    output = run.communicate(timeout=300)[0]
    assert run.returncode == 0, output

    laptop.check("python", "-c", DOWNLOAD, "s3://texseg/scans.zarr", tmp_path / "labels.npz")
    local = texseg.segment(archive / "big.png", tile=256).labels
    assert np.array_equal(np.load(tmp_path / "labels.npz")["big.png"], local)
    assert len(np.unique(local)) > 1


def test_workers_that_cannot_reach_the_input_or_the_store_are_named(stack, laptop, archive, store):
    stack.up("dask-worker")
    laptop.check("python", "-c", UPLOAD, "s3://texseg/few", archive)
    status, output = laptop.run(*segment(archive, "-o", "s3://texseg/few.zarr"))
    assert status == 2 and re.search(r"worker tls://\S+ cannot read the input .*a\.png", output)
    status, output = laptop.run(*segment("s3://texseg/few", "-o", store))
    assert status == 2 and f"does not see the store {store}" in output


def test_a_stranger_gets_into_neither_dask_nor_s3(stack, laptop, archive):
    stranger = stack.network.host("stranger", {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"})
    stranger.check("sh", "certificates.sh", "/srv/tls")
    stranger.path("/srv/tls/ca.crt").write_bytes(laptop.path("/srv/tls/ca.crt").read_bytes())
    stranger.path("/srv/a.png").write_bytes((archive / "a.png").read_bytes())
    status, output = stranger.run(*segment("/srv/a.png", "-o", "/srv/out"))
    assert status == 2 and "cannot reach a Dask scheduler" in output
    assert status_of(stranger, "http://s3:8333/texseg/") == "403"
    assert status_of(stranger, "http://s3:8888/") is None  # the filer, which asks for no key


def test_the_deployment_runs_from_the_work_pool(stack, laptop, archive, until):
    stack.up("prefect-worker"), stack.up("dask-worker")
    metrics = stack.up("metrics")
    laptop.check("python", "-c", UPLOAD, "s3://texseg/images", archive)
    assert status_of(laptop, "http://prefect-server:4200/api/admin/version") == "401"
    user, password = laptop.environment["PREFECT_API_AUTH_STRING"].split(":")

    def api(path, *more):
        login = ["--auth-no-challenge", f"--user={user}", f"--password={password}"]
        url = f"{laptop.environment['PREFECT_API_URL']}/{path}"
        return json.loads(laptop.check("wget", "-qO-", *login, *more, url))

    deployment = api("deployments/name/texseg-segment/nightly")
    form = deployment["parameter_openapi_schema"]["definitions"]["Settings"]["properties"]
    assert form["method"]["enum"] == ["auto", "hmt", "ns-nsct"] and "default" not in form["method"]
    assert deployment["concurrency_options"]["collision_strategy"] == "CANCEL_NEW"
    post = "--post-data={}", "--header=Content-Type: application/json"
    run = "flow_runs/" + api(f"deployments/{deployment['id']}/create_flow_run", *post)["id"]
    until(lambda: api(run)["end_time"])
    assert api(run)["state_name"] == "Completed", stack.running["prefect-worker"][0].log.read_text()
    assert 'status="done",store="s3://texseg/results.zarr"} 2' in metrics.check(
        "wget", "-qO-", "http://127.0.0.1:9464/metrics"
    )


def test_the_slurm_example_runs_its_jobs(network, archive):
    """dask-jobqueue is real. The stand-in for sbatch runs a job's script on the same host."""
    node = network.host(
        "node", {"TEXSEG_WORKERS": "1", "TEXSEG_CORES": "1"}, [(archive, "/srv/in", "ro")]
    )
    del node.environment["DASK_CONFIG"]
    node.environment["PATH"] = f"/srv/home:{node.environment['PATH']}"
    for name, script in {
        "sbatch": 'cp "$1" job; setsid sh job >job.log 2>&1 & echo Submitted batch job $!',
        "scancel": 'kill -- "-$1"',
    }.items():
        node.path(f"/srv/home/{name}").write_text(f"#!/bin/bash\n{script}\n")
        node.path(f"/srv/home/{name}").chmod(0o755)
    command = "cd /srv/home; sh ../deploy/slurm.sh /srv/in -o out --method hmt --worker-timeout 200"
    assert "3 done" in node.check("sh", "-c", command)
    job = node.path("/srv/home/job").read_text()
    assert "#SBATCH -t 24:00:00" in job and "tls://" in job
