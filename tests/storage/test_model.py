import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import texseg
from texseg import Model, TexsegError


@pytest.fixture(scope="module")
def model(stripes):
    return texseg.fit(stripes((1, 2, 3), (128, 384))[0], method="hmt", classes=3)


def rewritten(model, drop=None, **changes):
    arrays = dict(np.load(io.BytesIO(model.to_bytes())))
    plain = json.loads(arrays["texseg.json"].tobytes()) | changes
    arrays["texseg.json"] = np.frombuffer(json.dumps(plain).encode(), np.uint8)
    arrays.pop(drop, None)
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def test_edits_give_a_new_model_and_survive_a_save(model):
    edited = model.merge(3, 1).rename({3: "<b>é</b>"}).recolour({"<b>é</b>": "#ABC"})
    loaded = Model.from_bytes(edited.to_bytes(), "m")
    assert loaded.classes == (model.classes[1], (3, "<b>é</b>", "#aabbcc"))
    assert len(loaded.patches(3)) == len(model.patches(1)) + len(model.patches(3))
    assert model.n_classes == 3 and loaded.id == edited.id != model.id


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model: model.rename({9: "x"}), r"no class 9; choose from 1 \(class 1\)"),
        (lambda model: model.rename({1: "x", 2: "x"}), "merge them"),
        (lambda model: model.rename({1: " "}), "cannot be empty"),
        (lambda model: model.recolour({1: "bleu"}), "not a colour"),
        (lambda model: model.merge(1, 1), "two or more"),
    ],
)
def test_a_wrong_edit_is_refused(model, edit, message):
    with pytest.raises(TexsegError, match=message):
        edit(model)


def test_a_damaged_file_is_refused(model, tmp_path):
    whole = model.to_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    wrong_legend = rewritten(model, legend=model.legend.plain(2).to_json())
    incomplete = rewritten(model, drop="learnt.curve")
    for content in (
        b"",
        whole[:-40],
        flipped,
        pickle.dumps(model.classes),
        wrong_legend,
        incomplete,
    ):
        (tmp_path / "m.npz").write_bytes(content)
        with pytest.raises(TexsegError, match=r"m\.npz is damaged"):
            texseg.load_model(tmp_path / "m.npz")


def test_a_newer_file_asks_for_a_newer_texseg(model):
    with pytest.raises(TexsegError, match=r"format 3, but .* up to format 2"):
        Model.from_bytes(rewritten(model, format=3), "m")


@pytest.mark.parametrize("name", ["colour", "scene", "photo", "taught", "ns-nsct"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_released_model_gives_the_labels_that_it_gave_then(version, name):
    folder = Path(__file__).parents[1] / "fixtures" / f"format-{version}" / "models"
    labels = texseg.segment(folder / "image.png", model=folder / f"{name}.npz").labels
    expected = np.asarray(Image.open(folder / f"{name}.png"))
    assert len(np.unique(expected)) > 1
    assert (labels == expected).mean() >= 0.9999


def test_a_model_of_other_features_asks_for_a_newer_texseg(stripes):
    model = texseg.fit(stripes()[0], preset="scene")
    learnt = model.learnt.to_plain()[0] | {"features": "words 2"}
    with pytest.raises(TexsegError, match=r"m: .* 'words 2', but this texseg has 'words 1'"):
        Model.from_bytes(rewritten(model, learnt=learnt), "m")


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_result_opens_with_its_own_model(version):
    folder = Path(__file__).parents[1] / "fixtures" / f"format-{version}"
    store = folder / "own-models.zarr"
    image = np.asarray(Image.open(folder / "models" / "image.png"))[:64, 64:192]
    again = texseg.segment(image, model=texseg.load_model(store, "pair.png"))
    assert (again.labels.values == texseg.open_result(store, "pair.png").labels.values).all()
