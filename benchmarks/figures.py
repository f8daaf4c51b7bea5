"""Draw the pictures in the README and in docs/methods.md, from scikit-image's images.

python benchmarks/figures.py docs/images
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image
from skimage import data
from skimage.segmentation import find_boundaries

import texseg
from texseg import methods
from texseg.geometry import Window
from texseg.methods.auto import regions
from texseg.methods.auto.cell_fitting import SubbandSheet
from texseg.methods.auto.classifier import cell_labels
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.subband_features import FINE
from texseg.models.grid import enlarge
from texseg.settings import MethodSettings
from texseg.storage.demo import write_demo_archive


def tinted(image, labels, colours="tab10"):
    palette = colormaps[colours]
    picture = 0.6 * np.atleast_3d(image) / 255 + 0.4 * palette(labels % palette.N)[..., :3]
    picture[find_boundaries(labels)] = 1
    return picture


def stages(image):
    """A picture of each stage of `auto`, by title."""
    window = Window(np.atleast_3d(image).transpose(2, 0, 1), np.ones(image.shape[:2], bool))
    settings = MethodSettings()
    sheet = SubbandSheet([window], Controls.of(settings, "texture"), np.random.default_rng(0))
    grid, cell = sheet.grid([FINE]), sheet.front_end.cell
    leading = grid.features @ np.linalg.eigh(grid.scatter)[1][:, :-4:-1]
    model = methods.fit([window], settings)
    cells = cell_labels(model.classifier.probabilities(grid.features + grid.centre), grid.weight, 1)
    result = model.label(window)
    return {
        "image": image,
        "1. features": np.clip(0.5 + leading / (5 * leading.std(axis=(0, 1))), 0, 1),
        "2. first regions": tinted(image, enlarge(regions._oversegment(grid, 1), cell), "tab20"),
        "3. merged, by cell": tinted(image, enlarge(cells, cell)),
        "4. labels": tinted(image, result["labels"] - 1),
        "5. confidence": result["confidence"],
    }


def draw(panels, columns, path):
    rows = len(panels) // columns
    figure = Figure((2.4 * columns, 2.6 * rows), layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(rows, columns).flat, panels, strict=True):
        axes.imshow(picture, cmap="gray", vmin=0)
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path, dpi=100, pil_kwargs={"quality": 85})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with TemporaryDirectory() as scratch:
        images, _ = write_demo_archive(Path(scratch))
        mosaic = np.array(Image.open(images / "repeated-patches.png"))
    draw(list(stages(mosaic).items()), 3, folder / "stages.jpg")
    shown = {
        "slide": data.immunohistochemistry(),
        "mosaic": mosaic,
    }
    results = [(each, texseg.segment(each)) for each in shown.values()]
    maps = [(f"found as {r.way}", tinted(each, r.labels.values - 1)) for each, r in results]
    pairs = zip(shown.items(), maps, strict=True)
    draw([panel for pair in pairs for panel in pair], 4, folder / "result.jpg")
