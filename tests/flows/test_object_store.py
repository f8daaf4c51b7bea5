"""Inputs and store on S3, served by seaweedfs on loopback."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import numpy as np
import obstore
import pytest

import texseg
from texseg.storage.bucket import Bucket
from texseg.storage.writer import idle_state, writing

KEY, SECRET = "tester", "hush/4f1c+9e"
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """The URL of an empty bucket, with its credentials inside."""
    if not shutil.which("weed"):
        pytest.skip("seaweedfs is not installed")
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    identities = {"identities": [identity | {"actions": ["Admin", "Read", "Write", "List"]}]}
    (folder / "s3.json").write_text(json.dumps(identities))
    ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    flags += ["-s3", "-s3.config=s3.json", "-dir=.", "-master.volumeSizeLimitMB=64"]
    flags += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock", "-volume.max=32"]
    flags += ["-master.raftHashicorp", "-master.electionTimeout=1s", "-volume.minFreeSpace=0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(["weed", "server", *flags], cwd=folder, **quiet) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            endpoint = f"http://127.0.0.1:{ports['s3.port']}"
            patch.setenv("AWS_ENDPOINT_URL", endpoint)
            patch.setenv("AWS_ACCESS_KEY_ID", "nobody")
            patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
            # An administrator's first put makes the bucket.
            url, deadline = f"s3://{KEY}:{SECRET}@images", time.monotonic() + 120
            while True:
                assert server.poll() is None and time.monotonic() < deadline
                with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                    break
                time.sleep(0.1)
            Bucket.at(url).put("ready", b"yes")
            yield url
        finally:
            server.kill()


def test_a_run_from_s3_to_s3_survives_a_kill_and_keeps_no_secret(
    bucket, archive, stripes, save, shell, cli
):
    save(archive / "big.png", stripes((1, 2, 3), (520, 530))[0])
    for path in archive.parent.rglob("*.png"):
        Bucket.at(bucket).put(path.relative_to(archive.parent).as_posix(), path.read_bytes())
    store = f"{bucket}/out.zarr"
    command = ["segment", f"{bucket}/images", "-o", store, "--truth", f"{bucket}/truth"]
    command += ["--method", "hmt", "--tile", 300, "--shared", "--classes", 3]
    printed = shell(*command, "--workers", 0, kill_on="label-2").communicate(timeout=120)[0]
    second = shell(*command, "--workers", 1)
    printed += second.communicate(timeout=120)[0]
    assert second.returncode == 0 and "resuming after 2 of 4 tiles" in printed

    catalog, model = texseg.open_catalog(store), texseg.load_model(store)
    assert catalog.source["a.png"] == "s3://images/images/a.png" and catalog.CO["a.png"] > 95
    for name in catalog.index:
        local = texseg.segment(archive / name, model=model, tile=300)
        assert np.array_equal(texseg.open_result(store, name).labels, local.labels)
    assert "4 skipped: up to date" in cli(*command)[1]
    assert cli("classes", store, "--merge", "1,2")[0] == 0
    assert 2 not in texseg.open_result(store, "big.png").labels.values

    objects = Bucket.at(store)
    keys = objects.sizes("")
    assert {key.split("/")[0] for key in keys} == {"zarr.json", "catalog", "models", "results"}
    everything = printed.encode() + b"".join(map(objects.get, keys))
    assert KEY.encode() not in everything and b"hush" not in everything


def test_only_one_of_two_runs_that_start_together_gets_the_lock(bucket):
    store = Bucket.at(f"{bucket}/contested")
    first, second = idle_state(store), idle_state(store)
    with writing(store, first), pytest.raises(texseg.TexsegError, match="another run holds"):
        ExitStack().enter_context(writing(store, second))


def test_wrong_credentials_are_a_clear_error_that_does_not_repeat_them(bucket, archive, cli):
    status, output = cli("segment", archive, "-o", f"s3://{KEY}:guess@images/other")
    assert status and "cannot use the store s3://images/other" in output and "guess" not in output
    assert not obstore.list(Bucket.at(bucket).store, "other").collect()
