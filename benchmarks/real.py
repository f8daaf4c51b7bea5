"""Score texseg, or a peer, on real images with no options, and draw the maps.

    python benchmarks/real.py REAL [--method baseline] [--only steel glas] [--sheets FOLDER]

REAL is a folder of suites, each with `images/` and `truth/`. docs/benchmarks.md defines the three
jobs and their scores.
"""

import argparse
import ast
import time
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import baseline
import numpy as np
import pandas as pd
import tifffile
from PIL import Image
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import texseg
from texseg.legend import ClassEntry

IMAGES, SIDE = 8, 512  # of a suite; one of a scene or two is cut to twice this side
STROKES, HALF_STROKE = 8, 40  # for each class; pixels
JOBS = ("alone", "legend", "taught")
THUMBNAIL = 256


def suites_in(folder):
    return sorted(each.parent for each in Path(folder).glob("*/truth"))


def read_pair(path):
    """An image, `(y, x)` or `(y, x, band)`, and its truth."""
    image = tifffile.imread(path) if path.suffix == ".tif" else np.asarray(Image.open(path))
    truth = np.asarray(Image.open(path.parents[1] / "truth" / f"{path.stem}.png"))
    return (image if image.shape[:2] == truth.shape else np.moveaxis(image, 0, -1)), truth


def middle(image, truth, side):
    tops = [max(size - side, 0) // 2 for size in truth.shape]
    box = tuple(slice(top, top + side) for top in tops)
    return np.ascontiguousarray(image[box]), truth[box]


def read_suite(suite):
    """The middles of evenly spaced images, and of their truths."""
    paths = sorted((suite / "images").iterdir())
    chosen = sorted({round(at) for at in np.linspace(0, len(paths) - 1, IMAGES)})
    side = SIDE * (1 if len(paths) > 2 else 2)
    return list(zip(*(middle(*read_pair(paths[n]), side) for n in chosen), strict=True))


def flat(maps):
    return np.concatenate([each.ravel() for each in maps])


def classes_over(truth, share):
    """The true classes that have more than this share of the labelled pixels."""
    numbers, sizes = np.unique(truth[truth > 0], return_counts=True)
    return numbers[sizes > share * sizes.sum()]


def confusion(labels, truth):
    """Labelled pixels by found class (rows, from 0) and true class (columns, from 0)."""
    shape = int(labels.max()) + 1, int(truth.max()) + 1
    pairs = np.ravel_multi_index((labels[truth > 0], truth[truth > 0]), shape)
    return np.bincount(pairs, minlength=np.prod(shape)).reshape(shape).astype(float)


def mean_iou(table, names):
    """Over the true classes above 1%, when found class `k` is called `names[k]`."""
    areas = table.sum(axis=0)
    named = (names == np.arange(len(areas))[:, None]) @ table
    shared = named.diagonal()
    ious = shared / np.maximum(named.sum(axis=1) + areas - shared, 1)
    return 100 * ious[areas > 0.01 * areas.sum()].mean()


def adjusted_rand(table):
    def pairs(counts):
        return (counts * (counts - 1)).sum()

    found, true = pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    chance = found * true / pairs(table.sum())
    room = (found + true) / 2 - chance
    return 100 * (pairs(table) - chance) / room if room else 100.0


def named_iou(table):
    """As if a user named the largest found classes, each by the true class that it meets most."""
    areas, names = table.sum(axis=0), table.argmax(axis=1)
    nameable = 2 * np.count_nonzero(areas > 0.01 * areas.sum()) + 2
    names[np.argsort(-table.sum(axis=1))[nameable:]] = 0
    return mean_iou(table, names)


def scores_alone(labels, truth):
    table = confusion(labels, truth)
    sizes = table.sum(axis=1)
    return {
        "ARI": adjusted_rand(table),
        "named": named_iou(table),
        "classes": np.count_nonzero(sizes),
        "lumped": 100.0 * (sizes.max() > 0.95 * sizes.sum()),
    }


def paint_strokes(truths, seed=0):
    """Straight strokes three pixels wide, inside their class, on every second image."""
    rng, marks = np.random.default_rng(seed), [np.zeros_like(truth) for truth in truths]
    along = np.arange(-HALF_STROKE, HALF_STROKE + 1)
    for number in classes_over(flat(truths), 0.01):
        shown = [n for n, truth in enumerate(truths) if np.count_nonzero(truth == number) > 200]
        for n in np.resize([n for n in shown if n % 2 == 0] or shown[:1], STROKES):
            region = truths[n] == number
            region = core if (core := ndimage.binary_erosion(region)).any() else region
            angle = rng.uniform(0, np.pi)
            y, x = rng.choice(np.argwhere(region))
            line = np.zeros(region.shape, bool)
            rows = np.rint(y + along * np.sin(angle)).clip(0, len(line) - 1).astype(int)
            columns = np.rint(x + along * np.cos(angle)).clip(0, line.shape[1] - 1).astype(int)
            line[rows, columns] = True
            marks[n][ndimage.binary_dilation(line) & region] = number
    return marks


def by_texseg(images, count, marks, **options):
    """Label maps under one legend. Only peers may use the `count`."""
    if len(images) == 1 and marks is None:
        return [texseg.segment(images[0], channel_axis=_band_axis(images), **options).labels.values]
    reading = {"channel_axis": _band_axis(images)}
    model = texseg.fit(list(images), examples=marks, **reading, **options)
    return [texseg.segment(image, model=model, **reading).labels.values for image in images]


def _band_axis(images):
    return -1 if images[0].ndim == 3 else None


def by_peer(features, images, count, marks):
    """k-means on standardised features, or a random forest if there are marks."""
    rows = [features(np.atleast_3d(image).astype(np.float32)) for image in images]
    rows = [each.reshape(-1, each.shape[-1]) for each in rows]
    drawn = np.concatenate([each[:: 17 * len(images) | 1] for each in rows])
    rows = [(each - drawn.mean(axis=0)) / (drawn.std(axis=0) + 1e-12) for each in rows]
    if marks is None:
        drawn = np.concatenate([each[:: 17 * len(images) | 1] for each in rows])
        learner = KMeans(count, n_init=1, random_state=0).fit(drawn)
    else:
        known = [each[m.ravel() > 0] for each, m in zip(rows, marks, strict=True)]
        learner = RandomForestClassifier(50, max_depth=10, random_state=0)
        learner.fit(np.concatenate(known), flat([m[m > 0] for m in marks]))
    shapes = (image.shape[:2] for image in images)
    return [
        learner.predict(each).reshape(shape) + (marks is None)
        for each, shape in zip(rows, shapes, strict=True)
    ]


def _multiscale(image):
    """Of at most six bands, evenly spaced."""
    bands = np.unique(np.linspace(0, image.shape[-1] - 1, 6).round().astype(int))
    return baseline.features(np.moveaxis(image[..., bands], -1, 0))


METHODS = {
    "texseg": by_texseg,
    "colours": partial(by_peer, np.asarray),
    "baseline": partial(by_peer, _multiscale),
}


def score_suite(method, jobs, sheets, suite):
    images, truths = read_suite(suite)
    whole, scores, drawn = flat(truths), {}, {}
    if "alone" in jobs:
        method(images[:1], 2, None)  # so that compiling is not timed
        start = time.process_time()
        drawn["alone"] = [
            method([image], len(classes_over(truth, 0.01)), None)[0]
            for image, truth in zip(images, truths, strict=True)
        ]
        seconds = (time.process_time() - start) * 1e6 / len(whole)
        rows = [
            scores_alone(labels, truth)
            for labels, truth in zip(drawn["alone"], truths, strict=True)
            if len(classes_over(truth, 0.1)) > 1
        ]
        scores |= pd.DataFrame(rows).mean().add_prefix("alone ").to_dict()
        # The time of a tiny image is all fixed cost.
        scores["CPU s/Mpx"] = seconds if len(whole) >= SIDE**2 else np.nan
    if "legend" in jobs:
        drawn["legend"] = method(images, len(classes_over(whole, 0.01)), None)
        own = scores_alone(flat(drawn["legend"]), whole)
        scores |= {f"legend {key}": own[key] for key in ("ARI", "named", "classes")}
    if "taught" in jobs:
        drawn["taught"] = method(images, None, paint_strokes(truths))
        table = confusion(flat(drawn["taught"]), whole)
        scores["taught IoU"] = mean_iou(table, np.arange(len(table)))
    if sheets:
        contact_sheet(images, [truths, *drawn.values()]).save(sheets / f"{suite.name}.png")
    return scores


def contact_sheet(images, rows):
    """The images, and below them each row of maps."""
    colours = [ClassEntry.numbered(number).colour[1:] for number in range(1, 256)]
    palette = np.array([(0, 0, 0), *(tuple(bytes.fromhex(each)) for each in colours)], np.uint8)
    pictures = [[_picture(image) for image in images], *([palette[m] for m in row] for row in rows)]
    step = THUMBNAIL + 2
    sheet = Image.new("RGB", (step * len(images), step * len(pictures)), "white")
    for y, row in enumerate(pictures):
        for x, pixels in enumerate(row):
            (picture := Image.fromarray(pixels)).thumbnail((THUMBNAIL, THUMBNAIL))
            sheet.paste(picture, (x * step, y * step))
    return sheet


def _picture(image):
    image = np.atleast_3d(image)
    image = image[..., np.linspace(0, image.shape[-1] - 1, 3).round().astype(int)]
    low, high = np.percentile(image, [0.5, 99.5])
    return np.interp(image, (low, high), (0, 255)).astype(np.uint8)


def score(method, suites, jobs=JOBS, sheets=None):
    """A row for each suite, and their mean."""
    with Pool(2, threadpool_limits, (1,)) as pool:
        rows = pool.map(partial(score_suite, method, jobs, sheets), suites, chunksize=1)
    return with_mean(rows, [suite.name for suite in suites])


def with_mean(rows, names):
    table = pd.DataFrame(rows, names, dtype=float)
    table.loc["mean"] = table.mean()
    return table.round({name: 2 if "CPU" in name else 1 for name in table})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("real", type=Path)
    parser.add_argument("--method", default="texseg", choices=METHODS)
    parser.add_argument("--only", nargs="+", metavar="SUITE")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--options", type=ast.literal_eval, default={}, help="as {'detail': 0.5}")
    parser.add_argument("--sheets", type=Path, help="a folder for a contact sheet of each suite")
    given = parser.parse_args()
    suites = [each for each in suites_in(given.real) if each.name in (given.only or [each.name])]
    if not suites:
        parser.error(f"{given.real} has no such suites")
    if given.sheets:
        given.sheets.mkdir(parents=True, exist_ok=True)
    method = partial(METHODS[given.method], **given.options)
    print(score(method, suites, given.jobs, given.sheets).to_string())


if __name__ == "__main__":
    main()
