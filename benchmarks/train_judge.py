"""Train the judge that tells `auto` which regions are one texture.

    python benchmarks/train_judge.py TEXTURES -o texseg/methods/auto/judge.npz

Regions are merged as the truth allows, in the order that a first, rough judge prefers, and every
pair that comes up on the way is an example. So the judge trains on what it will meet.
"""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from training_mosaics import Studio, random_layout, read_textures, window_layouts

from texseg.geometry import Window
from texseg.limits import MAX_CLASSES
from texseg.methods.auto import network
from texseg.methods.auto.cell_fitting import SubbandSheet
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.evidence import as_table, column_names
from texseg.methods.auto.regions import merge_regions
from texseg.methods.auto.subband_features import FINE
from texseg.mosaics import smooth_noise

PROCEDURAL = 240  # textures
ROUGH_SHARE = 0.05  # of the mosaics, for the first judge
COLLAR_SHARE = 0.08  # of the mosaics, that have pixels with no data
MEMBERS = 4  # networks whose log-odds are averaged
PAIRS_A_ROUND = 10  # about this many are kept
COLUMNS = []  # the names of the evidence, once some has been seen
EASY = 6  # log-odds; most pairs that the rough judge gets right by this much are left out


def with_collar(shape, rng):
    """Where there is data: all but one side of a slanting line, or all but some clouds."""
    if rng.random() < 0.5:
        return smooth_noise(shape, 50, rng) < 1
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
    angle = rng.uniform(0, 2 * np.pi)
    return np.abs(x * np.cos(angle) + y * np.sin(angle)) < rng.uniform(0.25, 0.5)


def random_sheet(studio, rng):
    """The encoded windows of one random fit, and the truth of their cells."""
    truths = window_layouts(rng) if rng.random() < 0.04 else [random_layout(rng)]
    controls = Controls(rng.choice([32, 16, 64], p=[0.9, 0.05, 0.05]), 0, rng.random() < 0.1)
    images = studio.mosaics(truths, any_angle=controls.rotation_invariant)
    if rng.random() < COLLAR_SHARE:
        truths = [truth * with_collar(truth.shape, rng) for truth in truths]
    windows = [
        Window(np.atleast_3d(image).transpose(2, 0, 1), truth > 0)
        for image, truth in zip(images, truths, strict=True)
    ]
    sheet = SubbandSheet(windows, controls, rng)
    centres = slice(controls.cell // 2, None, controls.cell)
    return sheet, sheet.lay_out(truth[centres, centres] for truth in truths)


def examples(sheet, truth, rough, rng):
    """Evidence, answers and weights, from merging one sheet."""
    found = []

    def teacher(grid, labels, pairs, named):
        evidence = as_table(named.values())
        COLUMNS[:] = column_names(named)
        overlap = np.zeros((labels.max() + 1, truth.max() + 1))
        np.add.at(overlap, (labels[labels >= 0], truth[grid.box][labels >= 0]), 1)
        sizes = overlap.sum(axis=1)
        same = np.equal(*overlap[:, 1:].argmax(axis=1)[pairs.T])
        odds = network.log_odds(rough, evidence) if rough else rng.uniform(1, 5, len(pairs))
        # A pair counts for more where it is large, and where its regions are not mixtures.
        purity = np.clip(2 * overlap[:, 1:].max(axis=1) / sizes - 1, 0.05, 1)
        weight = np.minimum(sizes[pairs[:, 0]], 600) ** 0.4 * purity[pairs].prod(axis=1)
        share = min(1, PAIRS_A_ROUND / len(pairs)) ** 0.7
        if grid.weight.size < truth.size:  # one window of many
            share *= 0.3
        chance = np.minimum(1, share * np.where(np.where(same, odds, -odds) > EASY, 0.25, 2))
        kept = rng.random(len(pairs)) < chance
        found.append((evidence[kept], same[kept].astype(int), (weight * share / chance)[kept]))
        return np.where(same, np.maximum(odds, 0.5), -1)

    merge_regions(sheet.grid([FINE]), sheet.boxes, teacher, (1, MAX_CLASSES))
    return found


def gather(studio, count, rough, rng):
    found = [row for _ in range(count) for row in examples(*random_sheet(studio, rng), rough, rng)]
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("textures", type=Path, help="a folder of PNG textures, 512 pixels or more")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--mosaics", type=int, default=6500)
    parser.add_argument("--hold-out", action="store_true", help="leave every fourth texture out")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    rng = np.random.default_rng(arguments.seed)
    textures = read_textures(arguments.textures, "kept" if arguments.hold_out else "all")
    studio = Studio(textures, min(PROCEDURAL, arguments.mosaics // 10), rng)
    recipe = {"hidden": (80, 40), "noise": 0.15, "decay": 0.25}
    first = gather(studio, max(int(ROUGH_SHARE * arguments.mosaics), 2), None, rng)
    rough = network.train(*first, rng, steps=arguments.mosaics // 2, **recipe)
    pairs = gather(studio, arguments.mosaics, rough, rng)
    members = [
        network.train(*pairs, rng, steps=3 * arguments.mosaics, **recipe) for _ in range(MEMBERS)
    ]
    judge = network.averaged(members)
    wrong = (network.log_odds(judge, pairs[0]) > 0) != pairs[1]
    print(f"{len(wrong)} pairs, {np.average(wrong, weights=pairs[2]):.2%} judged wrongly")
    network.save(arguments.output, judge, COLUMNS)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
