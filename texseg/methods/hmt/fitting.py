"""Fit an `hmt` model: choose each class's training blocks, then train on them."""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.geometry import Window
from texseg.methods.hmt import classes, published
from texseg.methods.hmt.blocks import Blocks, decompose, gather_blocks
from texseg.methods.hmt.context import learn_tables
from texseg.methods.hmt.likelihoods import pixel_tables, published_likelihoods
from texseg.methods.hmt.model import MEMO, Fusion, Model
from texseg.models.components import MAX_PLANES, fit_components
from texseg.models.mixture import gaussian_mixture
from texseg.models.novelty import learn_ellipsoids
from texseg.settings import MethodSettings
from texseg.transforms.dwt import pad_to_blocks


def fit(sample: Sequence[Window], settings: MethodSettings) -> Model:
    """Learn the classes of `sample`, from its marks if it has any."""
    rng = np.random.default_rng(settings.seed)
    images = [(window.pixels, window.valid) for window in sample]
    components = fit_components(images, 1 if settings.as_published else MAX_PLANES)
    parts = [decompose(window, components) for window in sample]
    if len(sample) == 1:
        sample[0].memo[MEMO] = components.ranges, parts[0]
    blocks = gather_blocks(sample, parts)

    taught = len(blocks.marks) > 0
    if taught:
        members, curve, criterion = _marked_blocks(blocks), np.empty((0, 2)), "taught"
    else:
        search = published if settings.as_published else classes
        members, curve = search.find_classes(blocks, settings.class_range(search.COUNTS), rng)
        criterion = search.CRITERION
    trees = np.stack([blocks.train(chosen) for chosen in members])
    counts = np.stack([blocks.count(chosen) for chosen in members])

    fusion: Fusion = "fixed"
    contexts: Floats = np.empty(0, np.float32)
    if settings.as_published:
        fusion, mixtures = "original" if taught else "adaptive", gaussian_mixture(counts[:, :1])
        levels = [published_likelihoods(part, trees, mixtures) for part in parts]
        contexts = learn_tables(levels, [pad_to_blocks(w.valid) for w in sample], not taught)
    else:
        mixtures = pixel_tables(counts)
    return Model(
        n_classes=len(members),
        curve=curve,
        criterion=criterion,
        **components._asdict(),
        trees=trees,
        mixtures=mixtures,
        fusion=fusion,
        contexts=contexts,
        ellipsoids=learn_ellipsoids([blocks.descriptions[:, chosen] for chosen in members]),
    )


def _marked_blocks(blocks: Blocks) -> list[Integers]:
    """The purest blocks of each class: as a rule, those that hold no other class's marks."""
    shares = blocks.marks / np.maximum(blocks.marks.sum(axis=0), 1)
    return [np.flatnonzero(row == row.max()) for row in shares]
