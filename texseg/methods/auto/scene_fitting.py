"""Make a `SceneModel` of a cut through a scene's tree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from texseg.geometry import Window
from texseg.methods.auto.grid import label_sizes
from texseg.methods.auto.novelty import REAL_SHARE, fit_norms
from texseg.methods.auto.refine import code_counts
from texseg.methods.auto.scene_model import SceneModel, word_tables
from texseg.methods.auto.scenes import SceneLevel
from texseg.methods.auto.tree import CRITERION, Cut

LEAST_SHARE = 2e-4  # of the sample's pixels, that a class must win


def scene_model(sample: Sequence[Window], found: Cut[SceneLevel]) -> SceneModel:
    """Its classes are numbered from the largest, and each has some pixels of the sample."""
    scene, cells, prototypes = found.level.scene, found.level.labels, found.level.prototypes
    count, phases = found.level.count, prototypes.phases
    labelled = zip(scene.encodings, (cells[box] for box in scene.sheet.boxes), strict=True)
    sizes = label_sizes(cells, scene.core, count) + 1e-3
    model = SceneModel(
        n_classes=int(found.owners.max()) + 1,
        curve=np.array(sorted(found.curve)).reshape(-1, 2),
        criterion=CRITERION,
        way="scene",
        features=scene.front_end.identity(),
        controls=scene.controls,
        front_end=scene.front_end,
        deep=scene.deep,
        sigma=scene.sigma,
        space=scene.space,
        prototypes=prototypes,
        owners=found.owners,
        shares=(sizes / np.bincount(phases, sizes)[phases]).astype(np.float32),
        tables=word_tables(code_counts(labelled, scene.controls.cell, count)[:, 0], phases),
        norms=fit_norms(scene.features, cells, scene.core, count, REAL_SHARE),
    )
    areas = np.zeros(model.n_classes + 1, int)
    for encoding, box, window in zip(scene.encodings, scene.sheet.boxes, sample, strict=True):
        maps = model.maps_of(window, encoding, scene.features[box])
        areas += np.bincount(maps["labels"].ravel(), minlength=len(areas))
    ranks = np.argsort(np.argsort(-areas[1:], kind="stable"))
    kept = areas[1:] > LEAST_SHARE * areas[1:].sum()
    if kept.all() and len(sample) == 1:
        maps["labels"] = np.append(0, ranks + 1).astype(np.uint8).take(maps["labels"])
        sample[0].memo[SceneModel.method] = model.tables, maps
    # The prototypes of a class that is dropped go to the class whose colours are most like theirs.
    living, words = kept[found.owners], np.exp(model.tables)
    gaps = np.abs(words[:, None] - words[living]).sum(axis=-1)
    owners = np.where(living, found.owners, found.owners[living][gaps.argmin(axis=1)])
    return replace(model, n_classes=int(kept.sum()), owners=ranks[owners])
