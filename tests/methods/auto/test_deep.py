"""Pretrained features. These tests run the real network, which is downloaded once."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from skimage import data

import texseg
from texseg.geometry import Window
from texseg.methods.auto import deep_features, pretrained

needs_torch = pytest.mark.skipif(
    not find_spec("transformers"), reason="texseg[deep] is not installed"
)


@pytest.fixture(scope="module")
def taught(lab):
    image, truth = lab.mosaic([0, 2, 3], (192, 192))
    return texseg.fit(
        image, examples=truth * (np.arange(192) % 48 == 24)[:, None], features="dinov2"
    )


@pytest.fixture
def tiny(tmp_path):
    """Saves a small network with random weights, of a kind that transformers has."""
    import torch
    import transformers

    def save(kind, seed=0):
        torch.manual_seed(seed)
        sizes = {
            "vit": {
                "hidden_size": 48,
                "num_hidden_layers": 1,
                "num_attention_heads": 2,
                "intermediate_size": 32,
            },
            "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16, 32], "depths": [1, 1, 1]},
        }
        config = transformers.AutoConfig.for_model(kind, **sizes[kind])
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path / kind)
        pretrained.find_weights.cache_clear()
        return tmp_path / kind

    return save


def test_the_default_imports_no_network():
    code = "import sys, texseg, skimage.data as d; texseg.segment(d.brick()[:64, :64]); "
    code += "assert not {'torch', 'transformers', 'huggingface_hub'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_missing_extra_is_one_line_before_any_work(cli, archive, store, monkeypatch):
    monkeypatch.setattr(pretrained, "find_spec", lambda name: None)
    pretrained.find_weights.cache_clear()
    status, output = cli("segment", archive, "-o", store, "--features", "dinov2")
    assert status == 2 and output == "the features dinov2 need PyTorch; install texseg[deep]"
    assert not store.exists()


@needs_torch
def test_a_taught_model_keeps_its_revision_and_its_tiles_agree(taught, lab, tmp_path):
    taught.save(tmp_path / "m.npz")
    model = texseg.load_model(tmp_path / "m.npz")
    assert len(model.revision) == 40 and model.settings.features == "dinov2"
    image, truth = (np.tile(each, (1, 6)) for each in lab.mosaic([0, 2, 3], (128, 224), seed=1))
    whole = texseg.segment(image, model=model).labels
    assert (whole == truth).mean() > 0.85
    assert (texseg.segment(image, model=model, tile=200).labels == whole).mean() >= 0.9999


@needs_torch
def test_no_edge_of_a_block_shows(taught):
    image = np.tile(data.gravel()[:160], (1, 2))
    window = Window(image[None], np.ones(image.shape, bool))
    cells = taught.learnt.deep.of(window, (10, 64), pretrained.TOKEN)
    steps = np.linalg.norm(np.diff(cells, axis=1), axis=-1).mean(axis=0)
    at_edges = steps[np.arange(128, 1024, deep_features.BLOCK) // pretrained.TOKEN - 1]
    assert at_edges.mean() < 1.15 * np.median(steps)


@needs_torch
def test_classes_are_found_in_a_store(archive, store):
    summary = texseg.segment_archive(
        archive, store, features="dinov2", truth=archive.parent / "truth", workers=0
    )
    assert summary.ways == {"scene": 3} and summary.scores["CO"] > 85
    assert texseg.load_model(store, "a.png").revision


@needs_torch
@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_a_folder_is_a_network_and_other_weights_in_it_are_refused(kind, tiny, stripes):
    image, truth = stripes()
    model = texseg.fit(
        image, examples=truth * (np.arange(128) % 40 == 20)[:, None], features=tiny(kind)
    )
    assert (texseg.segment(image, model=model).labels == truth).mean() > 0.95
    tiny(kind, seed=1)
    with pytest.raises(texseg.TexsegError, match=f"fitted with the weights {model.revision}"):
        texseg.segment(image, model=model)


@needs_torch
def test_pickled_weights_and_remote_code_are_not_loaded(tiny, stripes, tmp_path):
    folder, ran = tiny("vit"), tmp_path / "ran"
    pickled = shutil.copytree(folder, tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    (folder / "own.py").write_text(f"open({str(ran)!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(own))
    for place, message in ((pickled, "model.safetensors"), (folder, "without remote code")):
        with pytest.raises(texseg.TexsegError, match=message):
            texseg.segment(stripes()[0], features=place)
    assert not ran.exists()


@needs_torch
def test_a_network_that_is_not_here_says_where_to_put_it(stripes, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(texseg.TexsegError, match=r"cannot get lab/absent .* a folder with"):
        texseg.segment(stripes()[0], features="lab/absent")
