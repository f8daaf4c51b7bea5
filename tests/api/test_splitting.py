import shutil
from pathlib import Path

import numpy as np
import pytest

import texseg


def only_this_class_changed(before, after, number, new):
    return ((before == after) | ((before == number) & (after == new))).all() and (
        after == new
    ).any()


@pytest.mark.parametrize("how", ["auto", "scene", "taught", "hmt", "ns-nsct"])
def test_a_split_parts_what_was_lumped_and_changes_nothing_else(how, stripes, tmp_path):
    image, truth = stripes((1, 2, 3), (256, 576))
    marks = np.minimum(truth, 2) * (np.arange(256) % 64 == 32)[:, None]
    options = {"auto": {}, "scene": {"preset": how}, "taught": {"examples": marks}}
    model = texseg.fit(image, classes=2, **options.get(how, {"method": how}))
    before = texseg.segment(image, model=model).labels.values
    number = int(np.bincount(before.ravel()).argmax())
    model.rename({number: "both"}).split("both").save(tmp_path / "m.npz")
    split = texseg.load_model(tmp_path / "m.npz")
    after = texseg.segment(image, model=split).labels.values
    assert (
        only_this_class_changed(before, after, number, 3)
        and texseg.evaluate(after, truth)["CO"] > 90
    )
    assert split.legend.find("both").number == number and len(split.patches(3))
    assert list(split.shares.values()) == pytest.approx([1 / 3] * 3, abs=0.1)
    assert (texseg.segment(image, model=split, tile=128).labels == after).mean() > 0.9999


def test_a_split_can_be_repeated_and_undoes_a_merge(stripes):
    image, truth = stripes((1, 2, 3), (256, 576))
    model = texseg.fit(image, classes=1).split(1)
    model = model.split(max(model.shares, key=model.shares.get))
    labels = texseg.segment(image, model=model).labels.values
    assert texseg.evaluate(labels, truth)["CO"] > 90
    again = texseg.segment(image, model=model.merge(1, 3).split(1)).labels.values
    assert set(np.unique(again)) == {1, 2, 4} and texseg.evaluate(again, labels)["CO"] == 100


def test_a_flat_class_is_refused():
    with pytest.raises(texseg.TexsegError, match="too even"):
        texseg.fit(np.full((64, 64), 7, np.uint8)).split(1)


@pytest.mark.parametrize(
    "options", [{"shared": True}, {"shared": True, "pixels": False, "tile": 100}, {}]
)
def test_a_split_in_a_store_reaches_every_result(options, archive, store, cli):
    texseg.segment_archive(archive, store, classes=1, workers=0, **options)
    names, own = (["a.png", "b.png"], []) if options else (["a.png"], ["--image", "a.png"])
    status, output = cli("classes", store, "--split", 1, "--name", "2=new", *own)
    assert status == 0 and "new" in output and "%" in output
    model = texseg.load_model(store, "a.png")
    for name in names:
        result, direct = (
            texseg.open_result(store, name),
            texseg.segment(archive / name, model=model),
        )
        assert (result.labels.values == direct.labels.values).mean() > 0.9999
        assert [c["pixels"] for c in result.classes] == np.bincount(
            result.labels.values.ravel(), minlength=3
        )[1:].tolist()
    assert texseg.check(store).is_sound
    assert texseg.segment_archive(archive, store, workers=0).done == 0


def test_a_released_model_is_split_by_the_results_that_it_has_labelled(tmp_path, store):
    folder = Path(__file__).parents[1] / "fixtures" / "format-1" / "models"
    with pytest.raises(texseg.TexsegError, match="in a store"):
        texseg.load_model(folder / "colour.npz").split(1)
    image = shutil.copy2(folder / "image.png", tmp_path)
    texseg.segment_archive(image, store, model=folder / "colour.npz")
    before = texseg.open_result(store, "image.png").labels.values
    texseg.edit_classes(store, split=[1])
    assert only_this_class_changed(
        before, texseg.open_result(store, "image.png").labels.values, 1, 4
    )


def test_shares_are_those_of_the_archive_and_not_of_the_marks(stripes):
    images = [
        stripes(kinds, (256, 256), seed)[0] for seed, kinds in enumerate([(1, 2), (1,), (1,), (1,)])
    ]
    marks = stripes((1, 2), (256, 256))[1] * (np.arange(256) % 64 == 32)[:, None]
    shares = texseg.fit(images, examples=[marks, None, None, None]).shares
    assert shares == pytest.approx({1: 7 / 8, 2: 1 / 8}, abs=0.01)
