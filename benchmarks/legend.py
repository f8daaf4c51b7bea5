"""Score one legend for many images: learnt alone, taught, and shown something new.

python benchmarks/legend.py DATA [--only mosaics novelty samples aerial steel sar]

DATA holds `textures/brodatz/` and `suites/`. Aerial and steel images are cut to their top-left
512 x 512, and all pixels are scored together under one matching.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import texseg
from texseg.mosaics import compose, layout

CORNER = np.s_[:512, :512]
MARKS = 2000
FOREST_STEP = 11  # the forest is scored on one pixel in this many


def joined(maps):
    return np.concatenate([np.ravel(each) for each in maps])[None]


def labelled(model, images, name="labels"):
    return joined(texseg.segment(image, model=model)[name] for image in images)


def class_scores(labels, truths):
    options = {"unlabelled": 0, "regions": False, "boundaries": False}
    return texseg.evaluate(labels, joined(truths), ignore=0, **options)


def textures_of(data, count, rng):
    paths = sorted((data / "textures" / "brodatz").iterdir())
    return [
        np.array(Image.open(paths[k]).convert("L")) for k in rng.permutation(len(paths))[:count]
    ]


def mosaics_of(textures, count, rng, side=512):
    """Images that each show 2 to 4 of the textures, and their truth."""
    pairs = []
    for _ in range(count):
        chosen = rng.permutation(len(textures))[: rng.integers(2, 5)]
        truth = np.array([0, *chosen + 1], np.uint8)[layout((side, side), len(chosen), rng)]
        pairs.append((compose(textures, truth, rng), truth))
    return zip(*pairs, strict=True)


def mosaics(data, method, rng):
    images, truths = mosaics_of(textures_of(data, 8, rng), 40, rng)
    model = texseg.fit(images, method=method)
    score = class_scores(labelled(model, images), truths)["CO"]
    return f"{model.n_classes} of 8 classes, CO {score:.1f}"


def novelty(data, method, rng):
    textures = textures_of(data, 9, rng)
    model = texseg.fit(next(mosaics_of(textures[:5], 12, rng)), method=method, classes=5)
    images, truths = mosaics_of(textures, 16, rng)
    novel, unseen = labelled(model, images, "novel"), joined(truths) > 5
    return f"{novel[unseen].mean():.1%} of unseen and {novel[~unseen].mean():.1%} of known flagged"


def samples(data, method, rng):
    """Supervised HMTseg, whatever `method` is: trained on one crop, and tested on another."""
    wrong = []
    for _ in range(20):
        textures = textures_of(data, rng.integers(2, 6), rng)
        crops = {number: each[-256:, -256:] for number, each in enumerate(textures, 1)}
        truth = layout((256, 256), len(textures), rng)
        image = compose([each[:256, :256] for each in textures], truth, rng)
        wrong.append((texseg.segment(image, method="hmt", examples=crops).labels != truth).mean())
    return f"hmt: {np.mean(wrong):.1%} of pixels wrong"


def suite(folder, method, rng, corner=CORNER):
    paths = sorted((folder / "images").iterdir())
    images = [np.array(Image.open(path))[corner] for path in paths]
    truths = [np.array(Image.open(folder / "truth" / f"{each.stem}.png"))[corner] for each in paths]
    truth = joined(truths)[0]
    model = texseg.fit(images, classes=len(np.unique(truth[truth > 0])), method=method)
    alone = class_scores(labelled(model, images), truths)

    marks = np.zeros_like(truth)
    chosen = rng.choice(np.flatnonzero(truth), MARKS, replace=False)
    marks[chosen] = truth[chosen]
    maps = np.split(marks, np.cumsum([each.size for each in truths])[:-1])
    maps = [each.reshape(own.shape) for each, own in zip(maps, truths, strict=True)]
    taught = labelled(texseg.fit(images, examples=maps, method=method), images)[0]
    wrong = (taught != truth)[truth > 0].mean()
    return (
        f"ARI {alone['ARI']:.1f}, CO {alone['CO']:.1f}; taught, {wrong:.1%} "
        f"wrong, and the forest {forest_error(images, truths, maps):.1%}"
    )


def forest_error(images, truths, maps):
    """The share of wrong pixels of scikit-image's features with a random forest."""
    train, test = [], []
    for image, marks in zip(images, maps, strict=True):
        axis = -1 if image.ndim == 3 else None
        features = multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=axis)
        train.append(features[marks > 0])
        test.append(features.reshape(marks.size, -1)[::FOREST_STEP].copy())
    forest = RandomForestClassifier(random_state=0)
    forest.fit(np.concatenate(train), joined(each[each > 0] for each in maps)[0])
    truth = joined(each.ravel()[::FOREST_STEP] for each in truths)[0]
    return (forest.predict(np.concatenate(test)) != truth)[truth > 0].mean()


PARTS = {
    "mosaics": mosaics,
    "novelty": novelty,
    "samples": samples,
    "aerial": lambda data, *rest: suite(data / "suites" / "aerial", *rest),
    "steel": lambda data, *rest: suite(data / "suites" / "steel", *rest),
    "sar": lambda data, *rest: suite(data / "suites" / "sar", *rest, np.s_[:, :]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--method", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for part in given.only:
        outcome = PARTS[part](given.data, given.method, np.random.default_rng(given.seed))
        print(f"{part}: {outcome}", flush=True)
