"""A store that the default of format 1 made."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import texseg
from texseg.storage.readers.finding import locate
from texseg.storage.readers.location import Location
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import read_state
from texseg.storage.store.writer import writing

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def restored(name, folder, store, save):
    """The fixture's store, with its image in `folder` as if that had always been its source."""
    shutil.copytree(FORMAT_1 / name, store)
    image = np.asarray(Image.open(FORMAT_1 / "models" / "image.png"))
    path = save(folder / "pair.png", image[:64, 64:192])
    file, bucket = locate(Location.parse(path)), Bucket.at(store)
    state = read_state(bucket)
    record = state.records["pair.png"]._replace(source=file.uri, fingerprint=file.fingerprint)
    with writing(bucket, state) as writer:
        writer.commit([record])
    return record.group


@pytest.mark.parametrize(
    ("name", "remedy"), [("own-models.zarr", "--overwrite"), ("auto.zarr", "--refit")]
)
def test_results_are_kept_until_their_renewal_is_asked_for(
    name, remedy, tmp_path, store, save, cli
):
    group = restored(name, tmp_path / "images", store, save)
    run = "segment", tmp_path / "images", "-o", store, "--workers", 0
    assert "1 skipped: up to date" in cli(*run)[1]
    assert texseg.open_catalog(store).group["pair.png"] == group
    assert texseg.open_result(store, "pair.png").labels.all()
    text = cli("status", store)[1]
    assert "1 made by the older default" in text and remedy in text

    assert "1 done" in cli(*run, remedy)[1]
    text = cli("status", store)[1]
    assert "older default" not in text and "Found as" in text


def test_the_preset_that_was_the_default_can_still_be_named(tmp_path, store, save, cli):
    group = restored("own-models.zarr", tmp_path / "images", store, save)
    for _ in range(2):
        status, text = cli("segment", tmp_path / "images", "-o", store, "--preset", "texture")
        assert status == 0 and "1 skipped: up to date" in text
    catalog = texseg.open_catalog(store)
    assert catalog.group["pair.png"] == group and not catalog.outdated.any()


def test_a_model_of_format_1_keeps_its_id():
    store = FORMAT_1 / "auto.zarr"
    model = texseg.load_model(store)
    assert model.id == texseg.open_catalog(store).model["pair.png"]
    assert texseg.Model.from_bytes(model.to_bytes(), "copy").id == model.id
