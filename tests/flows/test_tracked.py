"""The tracked flow, on a real Prefect server."""

import pytest

import texseg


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


def test_credentials_do_not_reach_the_parameters(prefect, archive, store):
    # The missing input stops the run before anything is fetched.
    with pytest.raises(texseg.TexsegError, match="does not exist"):
        texseg.segment_archive(
            [archive / "absent", "s3://me:hush@bucket/in"], store, truth="s3://me:hush@bucket/truth"
        )
    run = max(prefect.read_flow_runs(), key=lambda run: run.start_time)
    assert run.parameters["inputs"][1] == "s3://bucket/in"
    assert "hush" not in run.model_dump_json()
