"""Find the classes of a real scene, where one kind of ground varies widely and recurs everywhere.

Each phase that is wide enough to have a texture is cut into many small classes. A linear gate
says which of them are one, and after each round of joins discriminants label every cell again.
Large classes have the better prior, so they take in their fringes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from texseg.arrays import Floats, Integers, Labels
from texseg.clustering.kmeans import divisive_centres, nearest_centre
from texseg.geometry import Window
from texseg.methods.auto import gates
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.deep_features import fit_deep
from texseg.methods.auto.grid import label_moments, relabelled, with_ridge
from texseg.methods.auto.scene_cells import Prototypes, fit_slow_space
from texseg.methods.auto.scene_evidence import Cells, pair_evidence
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.tree import Verdicts
from texseg.methods.auto.words import WordEncoding, fit_words

SIGMA = 0.7  # cells
FIRST_CLASSES, CELLS_A_CLASS = 20, 12  # at the foot of the tree; the least for each
WIDE_SHARE, WIDE_CORE = 0.05, 0.45  # a phase is divided if it has this much of all, and of core
GRAIN_WORDS = 0.6  # their weight beside the colour words
# Of the discriminants: a factor on their scores, the share of the mean variance that is added to
# their scatter, and the power of a class's size in its prior.
SHARPNESS, RIDGE, PRIOR = 4 / 3, 0.05, 2.8
# With a pretrained network: the weight of its features in the slow space, where the means and the
# words each have 1; their gain as further axes of the discriminants; and the prior's power.
DEEP_SCALE, DEEP_GAIN, DEEP_PRIOR = 0.12, 3.0, 1.5
DEEP_GAP = 0.37  # two classes whose means are this far apart there, squared, keep the gate's odds
ACROSS_PHASES = -100.0  # the log-odds of a join that only a count can force
DETAIL_RANGE = 2.0  # the threshold of the cut at `detail=1`
_POINTS = 5000  # that the first classes are found on
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread most evenly over 0..1

Judge = Callable[[gates.Evidence], Floats]


class Scene:
    """A sample, ready for its classes to be found. Its arrays are `(y, x, ...)` over one sheet.

    Attributes:
        core: The weight of each cell, cut down near another phase.
        points, slow: Its features in the slow space, and the leading ones of those.
        steady: How flat those are around it, from 0 to 1.
        say: How much it counts when discriminants are learnt.
        deep: The features of the pretrained `network`, if one is named. They come last.
    """

    def __init__(
        self,
        sample: Sequence[Window],
        controls: Controls,
        asked: int = 1,
        network: str | None = None,
    ):
        self.controls = controls
        self.sigma = max(SIGMA * controls.stretch, 0.4)
        self.front_end, encodings = fit_words(sample, controls, self.sigma, asked)
        self.encodings: list[WordEncoding] = encodings
        self.sheet = sheet = Sheet(self.front_end, encodings, controls)
        self.phases: Labels = sheet.lay_out(each.phases for each in encodings)
        self.core: Floats = sheet.lay_out(each.core for each in encodings)
        self.features = sheet.features([self.sigma])
        scales = self._scales()
        self.deep = deep = fit_deep(sample, network) if network else None
        if deep:
            shapes = (encoding.weight.shape for encoding in encodings)
            cells = sheet.lay_out(map(deep.of, sample, shapes, repeat(controls.cell)))
            self.features = np.concatenate([self.features, cells], axis=-1)
            scales = np.append(scales, np.full(cells.shape[-1], DEEP_SCALE, np.float32))
        self.space = fit_slow_space(
            self.features, self.core, self.phases, scales, self.front_end.phases.count
        )
        if deep:
            self.space = self.space.with_last(DEEP_GAIN, cells[self.core > 0].mean(axis=0))
        self.points = self.space.points(self.features, self.phases)
        self.steady = self.space.steadiness(self.points, self.core, self.phases)
        self.say = self.steady * self.core
        rows = self.points.reshape(self.say.size, -1)
        self.scatter = np.asarray((rows.T * self.say.ravel()) @ rows, float)
        self.slow = self.space.leading(self.points)
        self.cells = self._cells([window.image for window in sample])

    def _cells(self, images: list[int]) -> Cells:
        colours, energies, roots = (
            self.features[..., self.front_end.groups[name]]
            for name in ("colour", "energy", "colour words")
        )
        own = self.sheet.lay_out(self.front_end.tones(each, 0.5) for each in self.encodings)
        numbers = np.zeros((len(self.core), 1), int)
        for (rows, _), number in zip(
            self.sheet.boxes, np.unique(images, return_inverse=True)[1], strict=True
        ):
            numbers[rows] = number
        return Cells.of([colours, energies, self.slow, roots**2], own, numbers, self.core)

    def _scales(self) -> Floats:
        """A factor for each feature, by which the means and the words vary equally in all."""
        words = self.front_end.gains({"colour words": 1, "grain words": GRAIN_WORDS**0.5})
        means = (words == 0).astype(np.float32)
        rows = self.features[self.core > 0]
        variances = rows[:: len(rows) // _POINTS + 1].var(axis=0)
        scales = sum(part / np.sqrt(variances @ part**2 + 0.01) for part in (words, means))
        # The finer the scale, the less a class can be told by what surrounds a pixel.
        colours = self.front_end.gains({"colour": 1, "colour words": 1})
        return np.asarray(
            scales * np.maximum(colours, min(self.controls.scale / 16, 1)), np.float32
        )

    def first_level(self, fewest: int, judge: Judge = gates.scene_judge) -> "SceneLevel":
        labels, phases = self._first_classes(max(FIRST_CLASSES, 2 * fewest), fewest)
        level = SceneLevel.learnt(self, judge, labels, phases, DEEP_PRIOR if self.deep else PRIOR)
        return level if level.count >= fewest else SceneLevel.learnt(self, judge, labels, phases, 0)

    def _first_classes(self, count: int, fewest: int) -> tuple[Integers, Integers]:
        """Labels, and the phase of each. Every phase has a class, even if it fills no cell."""
        labels, phases = np.full(self.core.shape, -1, np.int32), list[int]()
        weight, total = self.sheet.weight, self.front_end.phases.count
        areas, cores = (
            np.bincount(self.phases.ravel(), w.ravel(), total) for w in (weight, self.core)
        )
        wide = (areas > WIDE_SHARE * areas.sum()) & (cores > WIDE_CORE * areas)
        wide[areas.argmax()] |= fewest > total
        for phase in range(total):
            inside = (self.phases == phase) & (weight > 0)
            labels[inside], pieces = len(phases), 1
            if wide[phase]:
                points, say = self.slow[inside], self.say[inside]
                # Each cell is drawn by its say, against a number of its own and not a random one.
                drawn = np.flatnonzero(inside) * _GOLDEN % 1 < say * min(_POINTS / say.sum(), 1)
                drawn[say.argmax()] = True
                wanted = count * (areas[phase] / areas[wide].sum()) ** 0.5
                wanted = min(wanted, max(cores[phase] / CELLS_A_CLASS, fewest))
                centres = divisive_centres(points[drawn], round(wanted))
                labels[inside] += nearest_centre(points.T, centres)
                pieces = len(centres)
            phases += [phase] * pieces
        return labels, np.array(phases)


@dataclass(frozen=True, eq=False)
class SceneLevel:
    """Prototypes, and the labels that they give to the cells."""

    scene: Scene
    judge: Judge
    prototypes: Prototypes
    labels: Integers
    prior: float

    @classmethod
    def learnt(
        cls, scene: Scene, judge: Judge, labels: Integers, phases: Integers, prior: float
    ) -> Self:
        """Fit discriminants to `labels`, and keep those that then win some ground."""
        sizes, means, _ = label_moments(scene.points, labels, scene.say, len(phases))
        within = (scene.scatter - (means.T * sizes.astype(float)) @ means) / (sizes.sum() + 1e-9)
        within = with_ridge(within, RIDGE, 1e-3)
        slopes = (SHARPNESS * np.linalg.solve(within, means.T).T).astype(np.float32)
        offsets = prior * np.log(sizes + 1e-6) - 0.5 * (slopes * means).sum(axis=1)
        fitted = Prototypes(slopes, offsets.astype(np.float32), phases)
        chances = fitted.probabilities(scene.points, scene.phases)
        labels = fitted.labels(
            chances, scene.steady, scene.core, scene.phases, scene.controls.stretch
        )
        kept = np.bincount(labels.ravel() + 1, minlength=len(phases) + 1)[1:] > 0
        for phase in np.setdiff1d(phases, phases[kept]):
            kept[np.argmax(phases == phase)] = True
        fitted = Prototypes(slopes[kept], fitted.offsets[kept], phases[kept])
        return cls(scene, judge, fitted, relabelled(labels, np.cumsum(kept) - 1), prior)

    @property
    def count(self) -> int:
        return len(self.prototypes.phases)

    @cached_property
    def evidence(self) -> tuple[Integers, gates.Evidence, Floats]:
        return pair_evidence(self.scene.cells, self.labels, self.prototypes.phases)

    @cached_property
    def verdicts(self) -> Verdicts:
        pairs, evidence, blemishes = self.evidence
        odds = self.judge(evidence) + blemishes
        if deep := self.scene.deep:
            cells = np.ascontiguousarray(self.scene.features[..., -len(deep.centre) :])
            means = label_moments(cells, self.labels, self.scene.core, self.count)[1][pairs]
            odds -= np.log((((means[:, 0] - means[:, 1]) ** 2).sum(axis=1) + 0.02) / DEEP_GAP)
        first, second = self.prototypes.phases[pairs.T]
        levels = self.scene.front_end.phase_colours
        # Across phases, the order is Ward's.
        gaps = ((levels[first] - levels[second]) ** 2).sum(axis=1)
        costs = np.log1p(gaps * np.exp(evidence["smaller size"]))
        odds = np.where(first == second, odds, ACROSS_PHASES - costs)
        return Verdicts.ranked(
            pairs, odds, ACROSS_PHASES / 2, max((self.count - 4) // 3, 1), np.inf
        )

    def joined(self, owners: Integers) -> Self:
        phases = np.empty(owners.max() + 1, int)
        phases[owners] = self.prototypes.phases
        labels = relabelled(self.labels, owners)
        return self.learnt(self.scene, self.judge, labels, phases, self.prior)
