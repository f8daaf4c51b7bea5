"""Load a pretrained vision network, and run it. Only this module imports PyTorch."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import file_digest, sha256
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from texseg.arrays import Floats
from texseg.errors import TexsegError

TOKEN = 16  # pixels of the image to each vector of features
_ALIASES = {"dinov2": "facebook/dinov2-small"}
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.*"]
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_STRIDES = (8, 16)  # of the layers that a convolutional network gives; a transformer gives its last
_loading = Lock()


@dataclass(frozen=True, eq=False)
class Network:
    """A model of the transformers library.

    Attributes:
        revision: Its commit on the hub or, for a folder, a digest of its weights.
        levels: `(2, 3, 1, 1)`, the mean and the deviation that it expects of each colour.
    """

    name: str
    revision: str
    module: Any
    levels: Any

    def features(self, rgb: Floats) -> Floats:
        """`(y, x, d)` for each `TOKEN` of `(3, y, x)`, which runs from 0 to 1."""
        import torch
        from torch.nn.functional import adaptive_avg_pool2d, interpolate, layer_norm

        rows, columns = (size // TOKEN for size in rgb.shape[1:])
        config = self.module.config
        is_transformer = hasattr(config, "num_attention_heads") and hasattr(config, "patch_size")
        with torch.inference_mode():
            pixels = torch.from_numpy(np.ascontiguousarray(rgb))[None].to(self.module.device)
            options = {}
            if is_transformer:
                size = rows * config.patch_size, columns * config.patch_size
                pixels = interpolate(pixels, size, mode="bilinear", antialias=True)
            if "interpolate_pos_encoding" in signature(self.module.forward).parameters:
                options["interpolate_pos_encoding"] = True
            pixels = (pixels - self.levels[0]) / self.levels[1]
            output = self.module(
                pixel_values=pixels, output_hidden_states=not is_transformer, **options
            )
            if is_transformer:  # tokens that stand for no place come first
                tokens = output.last_hidden_state[0, -rows * columns :].reshape(rows, columns, -1)
            else:
                by_stride = {
                    round(pixels.shape[-1] / each.shape[-1]): each for each in output.hidden_states
                }
                pooled = (
                    adaptive_avg_pool2d(by_stride[step], (rows, columns)) for step in _STRIDES
                )
                parts = [each[0].permute(1, 2, 0) for each in pooled]
                tokens = torch.cat([layer_norm(each, each.shape[-1:]) for each in parts], dim=-1)
            return np.asarray(tokens.float().cpu().numpy())


def load_network(name: str, revision: str | None = None) -> Network:
    """Once for each process. Without a `revision`, the one on this machine, or else the latest."""
    with _loading:
        folder, found = find_weights(name, revision)
        return _network(name, folder, found)


@lru_cache(maxsize=4)
def find_weights(name: str, revision: str | None) -> tuple[Path, str]:
    """The folder that holds a network, and its revision."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if not all(map(find_spec, ("torch", "transformers"))):
        raise TexsegError(f"the features {name} need PyTorch; install texseg[deep]")
    if not Path(name).is_absolute():
        folder = _from_hub(_ALIASES.get(name, name), revision)
        return folder, folder.name
    if not (files := sorted(Path(name).glob("*.safetensors"))):
        raise TexsegError(
            f"{name} holds no network; put its config.json and model.safetensors there"
        )
    digest = sha256()
    for file in files:
        with file.open("rb") as stream:
            digest.update(file_digest(stream, sha256).digest())
    if revision not in (None, found := digest.hexdigest()[:40]):
        raise TexsegError(
            f"the model was fitted with the weights {revision}, but {name} now holds {found}; "
            "put those back, or fit the model again"
        )
    return Path(name), found


def _from_hub(name: str, revision: str | None) -> Path:
    """The hub is asked only for what this machine lacks."""
    import httpx
    from huggingface_hub import constants, snapshot_download

    for is_local in (True, False):
        with suppress(OSError, ValueError, httpx.HTTPError):
            folder = Path(
                snapshot_download(
                    name, revision=revision, allow_patterns=_FILES, local_files_only=is_local
                )
            )
            if any(folder.glob("*.safetensors")) and (folder / "config.json").exists():
                return folder
    raise TexsegError(
        f"cannot get {name}{f' at {revision}' if revision else ''} with safetensors weights from "
        f"Hugging Face; copy it into {constants.HF_HUB_CACHE} with `hf download`, or give "
        "--features a folder with its config.json and model.safetensors"
    )


@lru_cache(maxsize=1)
def _network(name: str, folder: Path, revision: str) -> Network:
    import torch
    from transformers import AutoModel
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    try:
        safely = {"use_safetensors": True, "trust_remote_code": False, "local_files_only": True}
        module, loaded = AutoModel.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, **safely
        )
        if missing := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its weights lack {missing[0]}")
        module = getattr(module, "vision_model", module).eval().to(device)
        stated = folder / "preprocessor_config.json"
        levels = _IMAGENET | (json.loads(stated.read_bytes()) if stated.exists() else {})
        tensor = torch.tensor([levels[key] for key in _IMAGENET], device=device)[..., None, None]
        network = Network(name, revision, module, tensor)
        network.features(np.zeros((3, 2 * TOKEN, 4 * TOKEN), np.float32))
    except Exception as error:  # the library raises many kinds, for as many kinds of model
        cause = str(error).strip().partition("\n")[0]
        raise TexsegError(
            f"{name} is not a vision transformer or convolutional network that transformers "
            f"loads without remote code: {cause}"
        ) from error
    return network
