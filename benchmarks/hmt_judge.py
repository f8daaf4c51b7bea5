"""Fit the weights of the `hmt` method's judge on generated mosaics, and print them.

    python benchmarks/hmt_judge.py GREY_TEXTURES COLOUR_TEXTURES

The search is run with the truth in place of the judge: of the pairs that are one texture, the least
separated is joined. Every pair of classes that it meets on the way is an example for a logistic
regression. The result does not depend on the weights that the judge has now.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from texseg import mosaics
from texseg.arrays import Array
from texseg.geometry import Window
from texseg.methods.hmt import classes, judge
from texseg.methods.hmt.blocks import decompose, gather_blocks
from texseg.models.components import fit_components
from texseg.models.grid import block_means

EVEN_SHARE = 0.6  # of a folder's textures; the rest are too uneven to be one class
SAME_WEIGHT = 0.6  # a wrong merger cannot be undone, so pairs that differ count for more
EVIDENCE = 30  # the weight of the examples against the penalty on large weights
PATCH = 64  # the side of the squares between which unevenness is measured
MIXED_SHARE = 0.3  # a class with this much of a second texture is a border, and may join either
# How many samples, their windows, a window's side, and the most textures in a window and a sample.
KINDS = [(200, 1, 256, 5, 5), (24, 1, 512, 8, 8), (3, 1, 1024, 6, 6), (6, 20, 256, 3, 8)]


def unevenness(texture: Array) -> float:
    """How much brightness and contrast vary between patches."""
    height, width = (size - size % PATCH for size in texture.shape[:2])
    grey = np.atleast_3d(texture).mean(axis=2)[:height, :width]
    slopes = np.abs(np.gradient(grey))
    drift = np.log(block_means(slopes, PATCH) + 0.5).std(axis=(1, 2)).mean()
    return float(block_means(grey, PATCH).std() / grey.std() + 2 * drift)


def even_textures(folder: Path) -> list[Array]:
    textures = sorted((np.array(Image.open(p)) for p in sorted(folder.iterdir())), key=unevenness)
    return textures[: round(EVEN_SHARE * len(textures))]


def vary(texture: Array, rng: np.random.Generator) -> Array:
    """Turn a texture and perhaps rescale it, so that the judge meets more kinds."""
    image = Image.fromarray(np.rot90(texture, rng.integers(4)))
    zoom = rng.choice([1, rng.uniform(0.7, 1.15)])
    return np.array(image.resize((int(zoom * image.width), int(zoom * image.height))))


def samples(textures: list[Array], rng: np.random.Generator) -> Iterator[list[Window]]:
    """Samples of one mosaic or of many, whose marks are the truth."""
    for count, windows, side, most_shown, most in KINDS:
        for _ in range(count):
            picks = rng.choice(len(textures), rng.integers(1, most + 1), replace=False)
            chosen = [vary(textures[pick], rng) for pick in picks]
            sample = []
            for _ in range(windows):
                shown = rng.integers(1, most_shown + 1) if windows > 1 else most_shown
                numbers = rng.permutation(len(chosen))[:shown].astype(np.uint8) + 1
                patches = rng.choice([len(numbers), 14]) if side > 256 else None
                layout = mosaics.layout(
                    (side, side), len(numbers), rng, patches=patches, wiggle=rng.choice([0, 8])
                )
                truth = numbers[layout - 1]
                pixels = np.atleast_3d(mosaics.compose(chosen, truth, rng)).transpose(2, 0, 1)
                sample.append(Window(pixels, truth > 0, truth))
            yield sample


def examples(sample: list[Window], rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """At each step of the search, the statistics of each pair and whether the two differ."""
    components = fit_components([(window.pixels, window.valid) for window in sample])
    blocks = gather_blocks(sample, [decompose(window, components) for window in sample])
    partition = classes.start(blocks, 1, rng)
    while len(partition) > 1:
        areas = (partition.labels == np.arange(len(partition))[:, None]) @ blocks.marks.T
        holds = areas[:, areas.argmax(axis=1)] >= MIXED_SHARE * areas.max(axis=1, keepdims=True)
        differ = ~(holds | holds.T)
        pairs = np.triu_indices(len(partition), 1)
        statistics = judge.pair_statistics(blocks, partition)
        yield np.column_stack([statistics[name][pairs] for name in judge.WEIGHTS]), differ[pairs]
        if differ[pairs].all():
            return
        odds = np.where(differ, np.inf, statistics["separation"])
        np.fill_diagonal(odds, np.inf)
        partition = classes.join_closest(blocks, partition, odds, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each holds textures of one kind")
    rng = np.random.default_rng(0)
    steps = [
        step
        for folder in parser.parse_args().folders
        for sample in samples(even_textures(folder), rng)
        for step in examples(sample, rng)
    ]
    statistics, differ = map(np.concatenate, zip(*steps, strict=True))
    weights = np.concatenate([np.where(d, 1, SAME_WEIGHT) / np.sqrt(len(d)) for _, d in steps])
    fitted = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    fitted.fit(statistics.astype(float), differ, EVIDENCE * weights)
    print("WEIGHTS =", dict(zip(judge.WEIGHTS, fitted.coef_[0].round(2).tolist(), strict=True)))
    print(f"BIAS = {fitted.intercept_[0]:.2f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
