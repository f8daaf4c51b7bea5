"""A store with one model for all of its images."""

from functools import partial

import numpy as np
import pytest

import texseg
from texseg import TexsegError, methods
from texseg.methods.hmt import Model

run = partial(texseg.segment_archive, workers=0)


@pytest.fixture
def shared(archive, store):
    run(archive, store, method="hmt", classes=3, shared=True)
    return store


def numbers(store, name):
    """The classes of the image's left and right halves."""
    return texseg.open_result(store, name).labels.values[64, [30, 220]].tolist()


def test_numbers_mean_the_same_in_every_image_and_in_later_runs(
    shared, archive, stripes, save, monkeypatch
):
    (one, two), (also_two, three) = numbers(shared, "a.png"), numbers(shared, "b.png")
    assert two == also_two and numbers(shared, "sub/c.png") == [three, one]
    monkeypatch.delattr(methods, "fit")
    save(archive / "d.png", stripes((3, 5), seed=7)[0])
    summary = run(archive, shared)
    assert numbers(shared, "d.png")[0] == three
    assert summary.most_novel[0] == "d.png" and summary.most_novel[1] > 0.4
    assert set(texseg.open_catalog(shared).model) == {texseg.load_model(shared).id}


def test_a_refit_keeps_numbers_and_marks_what_it_has_not_relabelled(shared, archive, stripes, save):
    two, three = numbers(shared, "b.png")
    texseg.edit_classes(shared, names={three: "grit"})
    (archive / "a.png").unlink()
    save(archive / "0.png", stripes((4, 3), seed=7)[0])
    run(archive, shared, refit=True, classes=4, overwrite=True)
    assert numbers(shared, "b.png") == [two, three] and numbers(shared, "0.png") == [4, three]
    assert texseg.load_model(shared).legend.find(three).name == "grit"
    catalog = texseg.open_catalog(shared)
    assert list(catalog.index[catalog.outdated]) == ["a.png"]
    assert texseg.load_model(shared, "a.png").id == catalog.model["a.png"] != catalog.model["b.png"]
    assert run(archive, shared, refit=True).planned == {}


def test_a_saved_model_is_kept_in_the_store_and_refuses_unsuitable_images(
    archive, store, tmp_path, save, stripes
):
    model = texseg.fit(archive, method="hmt", classes=3)
    save(archive / "colour.png", np.dstack([stripes()[0]] * 3))
    summary = run(archive, store, model=model)
    assert summary.done == 3 and "has 3" in summary.failed["colour.png"]
    model.merge(1, 2).save(tmp_path / "m.npz")
    with pytest.raises(TexsegError, match="--overwrite to replace 3 results"):
        run(archive, store, model=tmp_path / "m.npz")
    (tmp_path / "m.npz").unlink()
    save(archive / "colour.png", stripes()[0], modified=5)
    assert run(archive, store).done == 1 and texseg.load_model(store).id == model.id


def test_classes_are_edited_without_labelling_again(shared, archive, monkeypatch):
    before = texseg.open_result(shared, "a.png").load()
    one, two = numbers(shared, "a.png")
    monkeypatch.delattr(Model, "label")
    texseg.edit_classes(shared, merge=[(two, one)], names={two: "cloth"}, colours={"cloth": "navy"})
    after = texseg.open_result(shared, "a.png")
    assert np.array_equal(after.labels, np.where(before.labels == one, two, before.labels))
    assert after.image.equals(before.image) and after.confidence.equals(before.confidence)
    (cloth,) = (each for each in after.classes if each["name"] == "cloth")
    assert (cloth["colour"], cloth["pixels"]) == ("#000080", (after.labels == two).sum().compute())
    assert run(archive, shared).planned == {}
    assert len(list(shared.glob("results/*/"))) == 3 and len(list(shared.glob("models/*"))) == 1


def test_one_images_own_classes_can_be_edited(archive, store):
    run(archive, store, method="hmt")
    with pytest.raises(TexsegError, match="no shared model"):
        texseg.edit_classes(store, names={1: "x"})
    texseg.edit_classes(store, merge=[(1, 2)], image="a.png")
    assert texseg.open_catalog(store).classes.tolist() == [1, 2, 2]
    assert texseg.load_model(store, "a.png").n_classes == 1


def test_a_run_can_be_taught(archive, store, save):
    marks = np.zeros((128, 256), np.uint8)
    marks[20:100, 20:60], marks[20:100, 180:220] = 40, 9
    save(archive / "strokes" / "a.png", marks)
    assert run(archive, store, method="hmt", examples=archive / "strokes").done == 3
    assert numbers(store, "a.png") == [40, 9] and numbers(store, "b.png")[0] == 9
