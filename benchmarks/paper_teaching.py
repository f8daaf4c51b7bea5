"""Measure supervised segmentation and novelty on mosaics of grey textures.

    python benchmarks/paper_teaching.py TEXTURES

Each model is taught with one corner of each texture. The mosaic is cut from the opposite corner.
"""

import argparse
from pathlib import Path

import numpy as np
from hmt_judge import even_textures

from texseg import methods, mosaics
from texseg.arrays import Array
from texseg.geometry import Window
from texseg.settings import MethodSettings

MOSAICS = 80
SIDE = 256


def window(grey: Array, number: int = 0) -> Window:
    marks = np.full(grey.shape, number, np.uint8) if number else None
    return Window(grey[None], np.ones(grey.shape, bool), marks)


def trial(textures: list[Array], settings: MethodSettings, rng: np.random.Generator) -> list[float]:
    """Teach all but the last texture. The shares wrong, then flagged of it and of the rest."""
    half = min(min(texture.shape) for texture in textures) // 2
    known = len(textures) - 1
    lessons = [window(t[:half, :half], number) for number, t in enumerate(textures[:-1], 1)]
    model = methods.fit(lessons, settings)
    corners = [texture[half:, half:] for texture in textures]
    truth, wider = (mosaics.layout((SIDE, SIDE), count, rng) for count in (known, known + 1))
    labels = model.label(window(mosaics.compose(corners, truth, rng)))["labels"]
    novel = model.label(window(mosaics.compose(corners, wider, rng)))["novel"]
    return [np.mean(labels != truth), novel[wider > known].mean(), novel[wider <= known].mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    textures = even_textures(parser.parse_args().folder)
    print("| mean / median % | pixels wrong | unseen flagged | known flagged |\n|---|---|---|---|")
    for method, published in (("hmt", False), ("hmt", True), ("ns-nsct", False)):
        rng = np.random.default_rng(0)
        settings = MethodSettings(method=method, as_published=published)
        picks = (rng.choice(len(textures), 3 + n % 4, replace=False) for n in range(MOSAICS))
        shares = 100 * np.array([trial([textures[i] for i in p], settings, rng) for p in picks])
        cells = (f"{column.mean():.1f} / {np.median(column):.1f} |" for column in shares.T)
        print(f"| {method}{', as published' * published} |", *cells, flush=True)


if __name__ == "__main__":
    main()
