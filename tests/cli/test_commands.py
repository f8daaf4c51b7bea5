import json
import subprocess
import sys

import pytest

import texseg


def test_help_imports_nothing_heavy():
    code = "import sys, texseg.cli; print({'numpy', 'dask', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_one_small_image_needs_no_cluster_and_no_prefect(archive, store):
    code = (
        "import sys, texseg; texseg.segment_archive(*sys.argv[1:], method='hmt');"
        "print({'distributed', 'prefect', 'xarray'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, archive / "a.png", store])
    assert printed.strip() == b"set()" and len(texseg.open_catalog(store)) == 1


def test_segment_and_status_report_failures_in_plain_text(cli, archive, store):
    (archive / "[bold]x.png").write_bytes(b"no picture")
    options = ["--method", "hmt", "--classes", "2-3", "--workers", 0, "--no-pixels"]
    status, output = cli("segment", archive, "-o", store, *options)
    assert status == 1 and "3 done, 1 failed" in output and "[bold]x.png: " in output
    assert "3 done, 1 failed, 0 pending" in cli("status", store)[1]
    found = json.loads(cli("status", store, "--json")[1])
    assert list(found["failures"]) == ["[bold]x.png"] and found["running"] is None
    assert found["settings"] == {"method": "hmt", "classes": [2, 3], "pixels": False}


def test_reset_drops_an_inherited_option(cli, archive, store):
    command = ["segment", archive / "a.png", "-o", store]
    assert cli(*command, "--method", "hmt", "--crop", "0,0,64,64")[0] == 0
    status, output = cli(*command, "--reset", "crop", "--overwrite", "--dry-run")
    assert status == 0 and "would process a.png (other settings)" in output
    assert cli(*command, "--reset", "crop", "--overwrite")[0] == 0
    assert texseg.open_catalog(store).width["a.png"] == 256


def test_fit_then_name_then_apply(cli, archive, store, tmp_path):
    model = tmp_path / "m.npz"
    fit = ["fit", archive, "-o", model, "--method", "hmt", "--classes", 3, "--workers", 0]
    assert cli(*fit)[0] == 0
    assert cli("classes", model, "--name", "1=open water", "--colour", "open water=navy")[0] == 0
    assert cli(*fit) == (2, f"{model.as_posix()} exists; pass --overwrite to replace it")
    assert cli("segment", archive, "-o", store, "--model", model, "--workers", 0)[0] == 0
    first = texseg.open_result(store, "b.png").classes[0]
    assert (first["name"], first["colour"]) == ("open water", "#000080")
    status, output = cli("classes", store, "--merge", "2,3", "--save", tmp_path / "two.npz")
    assert status == 0 and "open water" in output
    assert texseg.load_model(tmp_path / "two.npz").n_classes == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--classes", "0"], "classes='0'"),
        (["--method", "snake"], "'auto', 'hmt' or 'ns-nsct'"),
        (["--shared", "--model", "m.npz"], "cannot go with shared"),
        (["--model", "absent.npz"], "absent.npz does not exist"),
        (["--truth", "absent"], "absent does not exist"),
        (["--mask", "absent.tif"], "absent.tif"),
        (["--examples", "absent"], "absent"),
        (["--include", "*.tif"], "found no images"),
        (["absent.png"], "absent.png does not exist"),
        (["--workers", "1", "--scheduler", "x"], "give one of them"),
        (["--frobnicate"], "No such option"),
    ],
)
def test_a_wrong_call_exits_with_two_and_writes_nothing(cli, archive, store, options, message):
    status, output = cli("segment", archive, "-o", store, *options)
    assert status == 2 and message in output and not store.exists()


def test_an_existing_scheduler_is_used(cli, archive, store):
    from distributed import LocalCluster

    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **place) as cluster:
        options = ["--method", "hmt", "--shared", "--scheduler", cluster.scheduler_address]
        assert cli("segment", archive, "-o", store, *options)[0] == 0
        assert {"survey", "fit", "segment"} <= set(cluster.scheduler.task_prefixes)
    assert texseg.load_model(store).id == texseg.fit(archive, method="hmt").id


def test_every_real_file_goes_through(cli, data, store):
    status, output = cli("segment", data / "files", "-o", store, "--classes", 2, "--workers", 0)
    assert status == 0, output
    rows = (data / "files" / "SOURCES.tsv").read_text("utf-8").splitlines()[1:]
    listed = {row.partition("\t")[0] for row in rows}
    missing = listed - set(texseg.open_catalog(store).index)
    assert listed and all(name.endswith(".msk") for name in missing)
