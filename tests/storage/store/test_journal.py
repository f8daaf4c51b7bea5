import shutil
from pathlib import Path

import numpy as np
import pytest

import texseg
from texseg.storage.store import writer
from texseg.storage.store.bucket import Bucket, StoreError
from texseg.storage.store.journal import Record, read_state
from texseg.storage.store.writer import idle_state, writing

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"


def test_entries_are_compacted_during_a_long_run(store, monkeypatch):
    monkeypatch.setattr(writer, "_SNAPSHOT_EVERY", 4)
    bucket = Bucket.at(store)
    with writing(bucket, idle_state(bucket)) as run:
        for number in range(13):
            run.commit([Record(str(number % 10), "source", series=number)])
            assert read_state(bucket) == run.state
            assert len(bucket.sizes("catalog")) <= 5
    assert [record.series for record in run.state.records.values()] == [10, 11, 12, *range(3, 10)]


def test_an_overtaken_run_can_neither_commit_nor_delete_once_its_number_is_free_again(store):
    bucket = Bucket.at(store)
    with writing(bucket, idle_state(bucket)) as stale:
        with writing(bucket, read_state(bucket)) as fresh:
            bucket.put("results/new-one/zarr.json", b"{}")
            fresh.commit([Record("new", "source", status="done", group="results/new-one")])
            fresh.tidy()
        for action in (lambda: stale.commit([Record("old", "source")]), stale.tidy):
            with pytest.raises(StoreError, match="another run"):
                action()
    assert list(read_state(bucket).records) == ["new"] and (store / "results/new-one").exists()


def test_a_damaged_catalog_is_named(store):
    shutil.copytree(FORMAT_1 / "hmt.zarr", store)
    next((store / "catalog").iterdir()).write_text("{")
    with pytest.raises(texseg.TexsegError, match=r"catalog/.* is damaged"):
        texseg.open_catalog(store)


@pytest.mark.parametrize("method", sorted(path.stem for path in FORMAT_1.glob("*.npz")))
def test_stores_and_models_of_format_1_still_open_and_label_alike(method):
    store, model = FORMAT_1 / f"{method}.zarr", texseg.load_model(FORMAT_1 / f"{method}.npz")
    assert texseg.open_catalog(store).status.to_dict() == {
        "broken.png": "failed",
        "pair.png": "done",
    }
    result = texseg.open_result(store, "pair.png")
    assert [each["name"] for each in result.classes] == ["first", "class 2"]
    assert model.classes == texseg.load_model(store).classes
    again = texseg.segment(np.array(result.image[0]), model=model)
    assert (again.labels == result.labels).mean() > 0.99
