"""What each part of `auto` is worth, and how `auto` stands up to damage and to new textures.

    python benchmarks/ablation.py DATA [--only parts damage confidence held-out large]

DATA holds `suites/` and `textures/`. In `parts`, regions are merged as the truth says, because the
judge was trained with every part present and would be unfair to a variant.
"""

import argparse
import io
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy import fit_and_label, read_suite
from PIL import Image
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_limits
from training_mosaics import Studio, random_layout, read_textures

from texseg import methods
from texseg.geometry import Window
from texseg.methods.auto import (
    cell_model,
    classifier,
    network,
    patterns,
    refine,
    regions,
    subband_features,
)
from texseg.methods.hmt.blocks import decompose, gather_blocks
from texseg.methods.hmt.likelihoods import tree_likelihoods
from texseg.metrics import evaluate
from texseg.models.components import fit_components
from texseg.models.grid import block_means, enlarge
from texseg.models.neutrosophic import indeterminacy
from texseg.mosaics import compose, layout
from texseg.settings import MethodSettings

MOSAICS = ["outex", "prague-colour", "prague-grey", "brodatz", "vistex", "repeats"]
TEXTURES = MethodSettings(preset="texture")
CELL = 8
HMT_WEIGHT = 0.1  # of its log-likelihood, beside the discriminant's log-probability


def whole(image):
    pixels = np.atleast_3d(image).transpose(2, 0, 1)
    return Window(pixels, np.ones(pixels.shape[1:], bool))


def suite(data, name):
    return [(window, truth[0].filled(0)) for window, truth in read_suite(data / "suites" / name)]


def scores(labels, truth):
    return evaluate(labels, truth, ignore=0, unlabelled=0, regions=False, boundaries=False)


def summary(pairs, preset="auto"):
    """The mean CO, and the share of right counts."""
    settings = MethodSettings(preset=preset)
    rows = [scores(fit_and_label(window, settings)[1], truth) for window, truth in pairs]
    right = np.mean([row["classes"] == row["true_classes"] for row in rows])
    return f"{np.mean([row['CO'] for row in rows]):.1f} ({right:.0%})"


def overlap(labels, truth):
    table = np.zeros((int(labels.max()) + 1, int(truth.max()) + 1))
    np.add.at(table, (labels, truth), 1)
    return table


def by_truth(truth):
    """Stand in for the merging: join the first regions by their true class."""
    merge = regions.merge_regions

    def judge(real, grid, labels, pairs, evidence):
        real(grid, labels, pairs, evidence)  # the fit's confidence needs its verdicts
        owner = overlap(labels, truth[CELL // 2 :: CELL, CELL // 2 :: CELL]).argmax(axis=1)
        return np.where(np.equal(*owner[pairs.T]), 1.0, -1.0)

    return patch.object(
        regions, "merge_regions", lambda g, boxes, real, n: merge(g, boxes, partial(judge, real), n)
    )


def by_judge(truth):
    return ExitStack()


def after(module, name, change):
    """Pass the result of a function through `change`."""
    function = getattr(module, name)
    return patch.object(module, name, lambda *a: change(function(*a)))


def with_hmt(window):
    """Train an HMT for each class, and add its likelihood to each cell's evidence."""
    part = decompose(window, fit_components([(window.pixels, window.valid)], most=1))
    blocks = gather_blocks([window], [part])

    def cell_labels(probabilities, weight, stretch):
        owner = classifier.cell_labels(probabilities, weight, stretch)[::2, ::2].ravel()
        own = [np.flatnonzero(owner == k) for k in range(len(probabilities))]
        trees = np.array([blocks.train(each if len(each) else np.arange(4)) for each in own])
        likelihood = tree_likelihoods(part, trees, 2)[1]
        joint = classifier.TEMPERATURE * (np.log(probabilities) + HMT_WEIGHT * likelihood)
        return classifier.cell_labels(classifier.soften(joint), weight, stretch)

    return patch.object(cell_model, "cell_labels", cell_labels)


def with_indeterminacy(window):
    """In refinement, let a cell count for less the more indeterminate it is."""
    grey = window.pixels.mean(axis=0, keepdims=True, dtype=np.float32)
    trust = 1 - block_means(indeterminacy((grey - grey.min()) / np.ptp(grey), 16)[0], CELL)
    function = refine.refine
    weight = (trust / trust.mean()).astype(np.float32)
    return patch.object(
        refine, "refine", lambda e, *rest: function(replace(e, weight=weight), *rest)
    )


def cells_only(encoding, cells, tables, cell):
    labels = enlarge(cells.astype(np.uint8), cell)
    return labels, np.ones(labels.shape, np.float32)


VARIANTS = {
    "all of `auto`": lambda window: ExitStack(),
    "without colour": lambda window: ExitStack(),
    "without NSCT": lambda window: after(
        subband_features, "subband_energies", lambda r: (0 * r[0], r[1])
    ),
    "without patterns": lambda window: patch.object(
        patterns, "match", lambda p, s, codes: codes.fill(0)
    ),
    "without self-training": lambda window: patch.object(
        regions, "_self_train", lambda grid, labels, _: labels
    ),
    "without cell smoothing": lambda window: patch.object(classifier, "SWEEPS", 0),
    "without pixel refinement": lambda window: patch.object(refine, "refine", cells_only),
    "without edges in it": lambda window: after(refine, "local_mean", lambda mean: mean + 1e9),
    "with HMT likelihoods": with_hmt,
    "with indeterminacy": with_indeterminacy,
}


def parts(data):
    suites = {
        name: suite(data, name)[:20] for name in ["outex", "prague-grey", "brodatz", "vistex"]
    }
    print("| CO |", *(f"{name} |" for name in suites))
    runs = [(variant, by_truth) for variant in VARIANTS]
    runs += [(variant, by_judge) for variant in ("all of `auto`", "without self-training")]
    for variant, merging in runs:
        means = []
        for pairs in suites.values():
            found = []
            for window, truth in pairs:
                if variant == "without colour":
                    window = whole(window.pixels.mean(axis=0))
                with merging(truth), VARIANTS[variant](window):
                    found.append(scores(fit_and_label(window, TEXTURES)[1], truth)["CO"])
            means.append(f"{np.mean(found):.1f} |")
        print(f"| {variant}, {merging.__name__.replace('_', ' the ')} |", *means, flush=True)


def compressed(image, rng):
    Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=50)
    return np.asarray(Image.open(buffer))


DAMAGE = {
    "clean": lambda image, rng: image,
    "noise of σ = 10": lambda image, rng: image + rng.normal(0, 10, image.shape),
    "JPEG quality 50": compressed,
    "a ±20% ramp": lambda image, rng: image * np.linspace(0.8, 1.2, image.shape[1]),
}


def damage(data):
    rng, pairs = np.random.default_rng(0), suite(data, "brodatz")
    for name, harm in DAMAGE.items():
        harmed = [
            (whole(harm(w.pixels[0], rng).clip(0, 255).astype(np.uint8)), t) for w, t in pairs
        ]
        print(f"brodatz, {name}: {summary(harmed)}", flush=True)


def confidence(data):
    sure, wrong = [], []
    for window, truth in (pair for name in [*MOSAICS, "single"] for pair in suite(data, name)):
        result = methods.fit([window], MethodSettings()).label(window)
        labels, known = result["labels"][truth > 0], truth[truth > 0]
        meaning = np.zeros(256, int)
        found, true = linear_sum_assignment(overlap(labels, known), maximize=True)
        meaning[found] = true
        sure.append(result["confidence"][truth > 0][::7])
        wrong.append((meaning[labels] != known)[::7])
    wrong = np.concatenate(wrong)[np.argsort(np.concatenate(sure), kind="stable")]
    share = wrong[: len(wrong) // 10].sum() / wrong.sum()
    print(f"the least confident tenth holds {share:.0%} of errors")


def held_out(data):
    """Fair only with a judge from `train_judge.py --hold-out`."""
    rng = np.random.default_rng(1)
    studio = Studio(read_textures(data / "textures", "held"), 0, rng)
    greys = zip(studio.textures, studio.evenness, strict=True)
    even = [np.asarray(each) for each, evenness in greys if each.mode == "L" and evenness > 0.4]
    pairs = []
    for count in [2, 3, 4, 5] * 15:
        truth = layout((256, 256), count, rng, wiggle=rng.choice([0, 6]))
        chosen = [even[k] for k in rng.permutation(len(even))]
        pairs.append((whole(compose(chosen, truth, rng)), truth))
    print(f"held-out textures, even: {summary(pairs, 'texture')}", flush=True)
    for style in ("plain", "alike", "coarse"):
        truths = [random_layout(rng) for _ in range(60)]
        pairs = [(whole(studio.mosaics([truth], style)[0]), truth) for truth in truths]
        print(f"held-out textures, {style}: {summary(pairs, 'texture')}", flush=True)


def large(data, side=16384):
    """Five large patches, and one of 0.5% of the area, from mirrored copies of even textures."""
    rng = np.random.default_rng(0)
    studio = Studio(read_textures(data / "textures" / "brodatz"), 0, rng)
    even = [np.asarray(studio.textures[k]) for k in np.flatnonzero(studio.evenness > 0.8)]
    y, x = np.ogrid[: side // 8, : side // 8]
    truth = (1 + (3 * x + y) * 5 // (side // 2)).astype(np.uint8)
    truth[np.hypot(y - 700, x - 1300) < side / 8 * np.sqrt(0.005 / np.pi)] = 6
    truth = enlarge(truth, 8)
    for _ in range(3):
        image = compose([even[k] for k in rng.permutation(len(even))[:6]], truth, rng)
        fitted, labels = fit_and_label(whole(image), MethodSettings())
        score = scores(labels[::5, ::5], truth[::5, ::5])
        print(
            f"{side}²: {fitted.n_classes} classes, CO {score['CO']:.1f}, CS {score['CS']:.0f}",
            flush=True,
        )


PARTS = {
    "parts": parts,
    "damage": damage,
    "confidence": confidence,
    "held-out": held_out,
    "large": large,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--judge", type=Path, help="weights to use in place of the shipped ones")
    given = parser.parse_args()
    if given.judge:
        patch.object(network, "shipped_judge", partial(tuple, network.read(given.judge))).start()
    with threadpool_limits(1):
        for name in given.only:
            PARTS[name](given.data)
