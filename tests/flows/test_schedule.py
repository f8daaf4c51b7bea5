"""`texseg serve`, with the Prefect server that it starts."""

import json
import re
import signal
from threading import Thread

import httpx
import psutil
import pytest

import texseg


@pytest.mark.servers
def test_a_served_folder(archive, store, stripes, save, shell, until, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    held, lines = tmp_path / "held", []
    options = ["--method", "hmt", "--tile", 300, "--workers", 1, "--port", 0, "--metrics-port", 0]
    serve = shell(
        "serve", archive, "-o", store, "--every", 5, *options, hold_on="label-1", flag=held
    )
    reader = Thread(target=lambda: lines.extend(serve.stdout), daemon=True)
    reader.start()

    def printed(label):
        assert serve.poll() is None, "".join(lines)
        return re.search(rf"{label}: (\S+)", "".join(lines))

    address = until(lambda: printed("Prefect UI"))[1]

    def api(path, **body):
        return httpx.post(f"{address}/api/{path}", json=body, timeout=60).raise_for_status().json()

    def runs(state):
        return api("flow_runs/filter", flow_runs={"state": {"type": {"any_": [state]}}})

    def run_that_did(count):
        for table in api("artifacts/filter", artifacts={"key": {"any_": ["summary"]}}):
            if {"figure": "images done", "value": count} in json.loads(table["data"]):
                return table["flow_run_id"]

    assert "<html" in httpx.get(address, follow_redirects=True, timeout=60).text
    stranger = httpx.get(f"{address}/api/health", headers={"Origin": "http://a.test"}, timeout=60)
    assert "access-control-allow-origin" not in stranger.headers

    # The next run takes a new image, and that alone.
    first = until(lambda: run_that_did(3))
    before = texseg.open_catalog(store).group
    save(tmp_path / "new.png", stripes(seed=9)[0]).rename(archive / "new.png")
    until(lambda: run_that_did(1))
    assert texseg.open_catalog(store).group.drop("new.png").equals(before)
    stages = api("task_runs/filter", flow_runs={"id": {"any_": [first]}})
    assert {stage["name"] for stage in stages} == {"discover", "process", "summarise"}
    metrics = httpx.get(printed("Metrics")[1], timeout=60).text
    assert re.search(r'texseg_images{status="done",.*} 4', metrics)

    # While one run is held at a tile, those that fall due are dropped.
    save(tmp_path / "big.png", stripes(shape=(520, 530))[0]).rename(archive / "big.png")
    until(held.exists)
    dropped = len(runs("CANCELLED"))
    until(lambda: len(runs("CANCELLED")) > dropped)
    (run,) = runs("RUNNING")
    links = api("artifacts/filter", flow_runs={"id": {"any_": [run["id"]]}})
    (link,) = (each["data"] for each in links if each["key"] == "dashboard")
    dashboard = re.search(r"\((.*)/status\)", link)[1]
    assert "bokeh" in httpx.get(f"{dashboard}/status", timeout=60).text
    assert "texseg_pixels_per_second" in httpx.get(f"{dashboard}/metrics", timeout=60).text

    # Cancelling it ends its workers.
    api(f"deployments/{run['deployment_id']}/pause_deployment")
    workers = [each for each in serve.children(True) if "--multiprocessing-fork" in arguments(each)]
    api(f"flow_runs/{run['id']}/set_state", state={"type": "CANCELLING"})
    until(lambda: run["id"] in [each["id"] for each in runs("CANCELLED")])
    assert workers and until(lambda: not any(map(arguments, workers)))
    assert texseg.open_catalog(store).status["big.png"] == "pending"

    family = serve.children(recursive=True)
    serve.send_signal(signal.SIGINT)
    assert serve.wait(120) == 130 and until(lambda: not any(map(arguments, family)))
    reader.join()
    assert "Traceback" not in "".join(lines)


def arguments(process):
    """Empty once it has ended."""
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "say when to run"),
        (["--cron", "0 2 * * *", "--every", 5], "say when to run"),
        (["--cron", "nightly"], "not a cron expression"),
        (["--every", 5, "--truth", "absent"], "absent"),
        (["--every", 5, "--overwrite"], "No such option"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_starts(cli, archive, store, options, message):
    status, output = cli("serve", archive, "-o", store, *options)
    assert status == 2 and message in output
