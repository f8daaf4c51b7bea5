"""The demo's archive: a slide that scikit-image ships, and mosaics of its textures with truth."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from texseg.errors import TexsegError
from texseg.mosaics import compose, layout

_MARKER = ".texseg-demo"
_SIDE = 512
_EARTH = (0.95, 0.82, 0.62)  # one tint for all, so that colour alone cannot tell them apart


def write_demo_archive(folder: Path) -> tuple[Path, Path]:
    """Write the images and their truth, and return the two folders."""
    if (
        folder.exists()
        and not (folder / _MARKER).exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise TexsegError(f"{folder} holds something other than the demo; choose another with -o")
    images, truths = folder / "images", folder / "truth"
    try:
        for each in (images, truths):
            each.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).touch()
    except OSError as error:
        raise TexsegError(
            f"cannot write to {folder}: {error.strerror}; choose another with -o"
        ) from None
    brick, grass, gravel = data.brick(), data.grass(), data.gravel()
    tinted = [(grey[..., None] * _EARTH).astype(np.uint8) for grey in (brick, grass, gravel)]
    stain = data.immunohistochemistry()[:256, :256]
    mosaics = {
        "two-textures": ([brick, grass], 2),
        "three-textures": ([brick, grass, gravel], 3),
        "repeated-patches": ([brick, grass, gravel], 7),
        "one-texture": ([gravel], 1),
        "colour": ([*tinted, stain], 4),
    }
    for seed, (name, (textures, patches)) in enumerate(mosaics.items()):
        rng = np.random.default_rng(seed)
        truth = layout((_SIDE, _SIDE), len(textures), rng, patches=patches, wiggle=12)
        Image.fromarray(compose(textures, truth, rng)).save(images / f"{name}.png")
        Image.fromarray(truth).save(truths / f"{name}.png")
    Image.fromarray(data.immunohistochemistry()).save(images / "slide.png")
    return images, truths
