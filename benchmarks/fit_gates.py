"""Fit the three gates of `auto`, or check them on suites that they were not fitted on.

    python benchmarks/fit_gates.py DATA            # writes texseg/methods/auto/gates.json
    python benchmarks/fit_gates.py DATA --check    # scores each suite by gates fitted without it

DATA holds `real/` and `textures/`. The gate `scene` says which classes of a scene to join.
`single` and `mosaic` say whether an image is one even texture, or several, and not a scene.
"""

import argparse
import json
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import real
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from training_mosaics import (
    Studio,
    cut,
    degrade,
    random_layout,
    read_textures,
    retouch,
    window_layouts,
)
from training_real import as_sample, random_views
from training_scenes import patched, random_scene
from training_textures import log_uniform

from texseg.methods.auto import choosing, gates, scenes
from texseg.methods.auto.cell_fitting import Settled, SubbandSheet
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.regions import find_textures
from texseg.methods.auto.tree import climb
from texseg.settings import MethodSettings

VIEWS, SCENES, SINGLES, MOSAICS = 30, 400, 600, 900  # the first for each suite
FOLDS = 6
KINDS = (
    "mosaics",
    "more mosaics",
    "singles",
    "varied singles",
    "patched",
    "scenes",
)  # of generated image
GENERATED = ""  # in place of the name of a suite

# A join is right if it gains in ARI + NAMED × named IoU, with CLASS_COST for each class.
NAMED, CLASS_COST = 3.0, 0.5
CANDIDATES = 12  # the likeliest joins at each level are examples
GENERATED_WEIGHT = 0.9  # of all generated scenes together, where a suite has 1
CAUTION = 0.3  # taken from the log-odds of a join: a spare class is easier to mend than a lost one
FIRST_GUESS = {"slow gap": -0.5, "colour gap": -0.5, "mingling": 0.6, "step": -0.6}
# The share of generated singles and mosaics that may be taken for scenes.
MISSES = {"single": 0.05, "mosaic": 0.01}
UNEVENNESS, UNEVEN_SHARE = ["lightness at 5", "energy at 5"], 0.01  # of singles, above a ceiling


def real_cases(suite, views, rng):
    """Lists of images with their truths: single views, and archives."""
    images, truths = real.read_suite(suite)
    for part in (np.s_[:], np.s_[::2], np.s_[1::2]) if len(images) > 2 else ():
        yield images[part], truths[part]
    for image, truth in (*zip(images, truths, strict=True), *random_views(suite, views, rng)):
        if len(real.classes_over(truth, 0.1)) > 1:
            yield [image], [truth]


def merit(table):
    """Of a partition whose classes meet the true ones as `table` says."""
    if np.count_nonzero(table.sum(axis=0) > 0.01 * table.sum()) < 2:
        return 100 * ((table.sum(axis=1) / table.sum()) ** 2).sum()
    return real.adjusted_rand(table) + NAMED * real.named_iou(table)


def joins_of(images, truths, weights, class_cost):
    """The evidence and the gain of the likeliest joins, on the way that `weights` lead."""
    sample, truths = as_sample(images, truths)
    scene = scenes.Scene(sample, Controls.of(MethodSettings(), "scene"))
    cell, step = scene.controls.cell, scene.front_end.alignment
    padded = (np.pad(each, [(0, -size % step) for size in each.shape]) for each in truths)
    truth = scene.sheet.lay_out(each[cell // 2 :: cell, cell // 2 :: cell] for each in padded)

    def judge(evidence):
        return sum(weight * evidence.get(name, 1) for name, weight in weights.items())

    rows = []
    for level in climb(scene.first_level(1, judge)):
        table = real.confusion(np.maximum(level.labels, 0), truth)
        table = np.pad(table, [(0, level.count - len(table)), (0, 0)])
        pairs, evidence, blemishes = level.evidence
        possible = np.flatnonzero(np.equal(*level.prototypes.phases[pairs.T]))
        chosen = possible[np.argsort(-(judge(evidence) + blemishes)[possible])][:CANDIDATES]
        for row in chosen:
            (a, b), joined = pairs[row], table.copy()
            joined[b], joined[a] = table[a] + table[b], 0
            gain = merit(joined) - merit(table) + class_cost
            own = {name: values[row] for name, values in evidence.items()}
            rows.append(own | {"right": gain > 0, "weight": abs(gain) / len(chosen) ** 0.5})
    return rows


def scene_examples(data, weights, seed, suite):
    rng = np.random.default_rng(seed)
    if suite == GENERATED:
        textures = read_textures(data / "textures")
        cases = [zip(random_scene(textures, rng), strict=True) for _ in range(SCENES // 4)]
    else:
        cases = list(real_cases(data / "real" / suite, VIEWS // 3, rng))
    cost, share = (3 * CLASS_COST, GENERATED_WEIGHT) if suite == GENERATED else (CLASS_COST, 1)
    table = pd.DataFrame(row for case in cases for row in joins_of(*case, weights, cost))
    return table.assign(weight=table.weight * share / len(cases), suite=suite)


def way_example(images, is_mosaic):
    sample, _ = as_sample(images, [np.atleast_3d(image)[..., 0] for image in images])
    controls = Controls.of(MethodSettings(), "texture")
    sheet = SubbandSheet(sample, controls, np.random.default_rng(0))
    gate, evidence = choosing.evidence_of(Settled.of(sheet, find_textures(sheet, (1, 255))))
    # Colour pictures of one even texture are rarer among users' files than among the textures.
    rare = is_mosaic and gate == "single" and sample[0].is_rgb
    weight = 0.25 if rare else 3.0 if len(images) > 1 else 1.0
    return evidence | {"gate": gate, "right": is_mosaic, "weight": weight}


def single_crop(studio, shape):
    odds, rng = studio.evenness + 0.1, studio.rng
    number = rng.choice(len(odds), p=odds / odds.sum())
    return cut(studio.textures[number], shape, 1, rng.integers(4) * np.pi / 2, rng)


def way_examples(data, source):
    """From a suite, or from one kind of generated image."""
    rng = np.random.default_rng(list(source.encode()))
    if source not in KINDS:
        cases = [images for images, _ in real_cases(data / "real" / source, VIEWS, rng)]
        rows = [way_example(images, False) for images in cases]
        # One band of a colour image, so that colour alone does not tell a scene.
        greys = (
            [image[..., -1] for image in images]
            for images in cases[::2]
            if images[0].shape[2:] > (1,)
        )
        rows += [way_example(images, False) | {"weight": 0.3} for images in greys]
        return pd.DataFrame(rows).assign(suite=source)
    textures = read_textures(data / "textures")
    studio, rows = Studio(textures, min(40, MOSAICS), rng), []
    for n in range(
        {"scenes": SCENES, "singles": SINGLES, "patched": SCENES}.get(source, MOSAICS // 2)
    ):
        shape = rng.choice([256, 256, 320, 448], 2)
        if source == "scenes":
            image, truth = random_scene(textures, rng)
            row, intricate = way_example([image], False), (truth[1:] != truth[:-1]).mean() > 0.015
            lumped = row["gate"] == "single" and len(real.classes_over(truth, 0.1)) > 1
            rows += [row] * bool(intricate or lumped)
        elif source == "singles":
            rows.append(way_example([degrade(single_crop(studio, shape), rng)], True))
        elif source == "varied singles":
            texture = textures[rng.choice(len(textures), p=studio.evenness / studio.evenness.sum())]
            zoom, angle = log_uniform(rng, 0.75, 1.4), rng.uniform(0, 2 * np.pi)
            crop = cut(texture.convert("L"), (256, 256), zoom, angle, rng)
            crop = retouch(crop.reshape(-1, 1), "varied", False, rng).reshape(crop.shape)
            rows.append(way_example([degrade(crop, rng)], True) | {"weight": 0.5})
        elif source == "patched":
            first, second = (single_crop(studio, shape).mean(-1, keepdims=True) for _ in range(2))
            row = way_example([degrade(patched(first, second, rng), rng)], False)
            rows += [row] * (row["gate"] == "single")
        else:
            truths = window_layouts(rng) if n % 20 == 0 else [random_layout(rng)]
            row = way_example(studio.mosaics(truths, "coarse" if n % 4 == 1 else None), True)
            rows += [row] * (row["gate"] == "mosaic")
    return pd.DataFrame(rows).assign(suite=GENERATED)


def regression(table):
    """The weights of a logistic regression of `right` on the evidence."""
    rows = table.drop(columns=["right", "weight", "suite", "gate"], errors="ignore").dropna(axis=1)
    mean, spread = rows.mean(), rows.std() + 1e-9
    weight = 1000 * table.weight / table.weight.sum()
    fitted = LogisticRegression(C=3, max_iter=1000).fit((rows - mean) / spread, table.right, weight)
    slopes = fitted.coef_[0] / spread
    return {**slopes.to_dict(), "bias": fitted.intercept_[0] - slopes @ mean}


def fit_gates(joins, ways, without=()):
    fitted = {"scene": regression(joins[~joins.suite.isin(without)])}
    fitted["scene"]["bias"] -= CAUTION
    singles = ways[(ways.gate == "single") & ways.right]
    ceilings = fitted["ceilings"] = singles[UNEVENNESS].quantile(1 - UNEVEN_SHARE).to_dict()
    ways = ways[(ways.gate == "mosaic") | ~choosing.is_uneven(ways, ceilings)]
    for gate, share in MISSES.items():
        table = ways[(ways.gate == gate) & ~ways.suite.isin(without)]
        weights = fitted[gate] = regression(table)
        wanted = table[table.right & (table.weight >= 1)]
        odds = gates.log_odds(weights, {name: wanted[name] for name in weights if name != "bias"})
        weights["bias"] -= np.quantile(odds, share)
    return {
        gate: {name: round(float(value), 3) for name, value in weights.items()}
        for gate, weights in fitted.items()
    }


def by_gates(fitted, *arguments):
    with patch.object(gates, "shipped", lambda: fitted):
        return real.by_texseg(*arguments)


def score_left_out(joins, ways, suites, suite):
    without = [each.name for each in suites[suites.index(suite) % FOLDS :: FOLDS]]
    method = partial(by_gates, fit_gates(joins, ways, without))
    return real.score_suite(method, ("alone", "legend"), None, suite)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--check", action="store_true")
    given = parser.parse_args()
    suites = real.suites_in(given.data / "real")
    names = [each.name for each in suites]
    with Pool(2, threadpool_limits, (1,)) as pool:
        sources = [*KINDS, *names]
        ways = pd.concat(pool.map(partial(way_examples, given.data), sources, 1))
        # The second round sees the joins that the gate of the first one leads to.
        rounds, weights = [], FIRST_GUESS
        for seed in range(2):
            gather = partial(scene_examples, given.data, weights, seed)
            rounds += pool.map(gather, [GENERATED, *names], 1)
            weights = regression(joins := pd.concat(rounds))
        if given.check:
            rows = pool.map(partial(score_left_out, joins, ways, suites), suites, 1)
            print(real.with_mean(rows, names).to_string())
        else:
            gates.WEIGHTS.write_text(json.dumps(fit_gates(joins, ways), indent=2) + "\n")


if __name__ == "__main__":
    main()
