"""The tracked flow, on a real Prefect server."""

import json
import time

import pytest

import texseg
from texseg.tasks.progress import Watcher


@pytest.fixture(scope="module")
def prefect():
    from prefect.client.orchestration import get_client
    from prefect.testing.utilities import prefect_test_harness

    import texseg.flows.tracked  # noqa: F401

    with prefect_test_harness(server_startup_timeout=120), get_client(sync_client=True) as client:
        yield client


def test_a_run_is_recorded_and_does_not_look_green_if_an_image_failed(prefect, archive, store):
    texseg.segment_archive(archive, store, method="hmt", workers=0, classes=2)
    (archive / "empty.png").touch()
    summary = texseg.segment_archive(archive, store, workers=0)
    assert list(summary.failed) == ["empty.png"] and summary.skipped == {"up to date": 3}
    runs = sorted(prefect.read_flow_runs(), key=lambda run: run.start_time)
    assert [run.state_name for run in runs] == ["Completed", "Failed"]
    assert runs[0].parameters["settings"]["classes"] == 2
    first, second = (
        {each.key: each.data for each in prefect.read_artifacts() if each.flow_run_id == run.id}
        for run in runs
    )
    assert first["progress-segment"] == 100 and first["overlay"].startswith("data:image/jpeg")
    assert {"figure": "images done", "value": 3} in json.loads(first["summary"])
    (failure,) = json.loads(second["failures"])
    assert failure["image"] == "empty.png" and "0 bytes" in failure["cause"]


def test_cancelling_in_prefect_stops_a_run_that_a_user_started(prefect, stripes, save, store):
    from prefect.runtime import flow_run
    from prefect.states import Cancelling

    class Canceller(Watcher):
        def start(self, stage, images):
            self.run = flow_run.id
            prefect.set_flow_run_state(self.run, Cancelling())

        def advance(self, images, pixels=0, more=0):
            time.sleep(0.3)  # so that the 289 tiles would take far longer than the news does

    image, watcher = save(store.parent / "big.png", stripes(shape=(520, 520))[0]), Canceller()
    with pytest.raises(texseg.TexsegError, match="cancelled"):
        texseg.segment_archive(image, store, method="hmt", tile=32, workers=0, watcher=watcher)
    assert prefect.read_flow_run(watcher.run).state_name == "Cancelled"
    assert list(texseg.open_catalog(store).status) == ["pending"]


def test_credentials_do_not_reach_the_parameters(prefect, archive, store):
    # The missing input stops the run before anything is fetched.
    with pytest.raises(texseg.TexsegError, match="does not exist"):
        texseg.segment_archive(
            [archive / "absent", "s3://me:hush@bucket/in"], store, truth="s3://me:hush@bucket/truth"
        )
    run = max(prefect.read_flow_runs(), key=lambda run: run.start_time)
    assert run.parameters["inputs"][1] == "s3://bucket/in"
    assert "hush" not in run.model_dump_json()


def test_a_scheduled_run_waits_for_a_first_image_but_fails_once_all_are_gone(
    prefect, stripes, save, store, tmp_path
):
    from texseg.flows.tracked import segment_flow

    (folder := tmp_path / "in").mkdir()

    def state():
        settings = {"method": "hmt", "workers": 0}
        return segment_flow([str(folder)], str(store), settings, return_state=True).name

    assert state() == "Completed" and not store.exists()
    image = save(folder / "a.png", stripes()[0])
    assert state() == "Completed"
    image.unlink()
    assert state() == "Failed"
