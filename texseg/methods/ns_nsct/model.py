"""A fitted `ns-nsct` model, and how it labels a window."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from texseg.arrays import Array, Floats, Integers, Labels
from texseg.compiled import kernel
from texseg.geometry import Window
from texseg.methods.base import MethodModel
from texseg.methods.maps import pixel_maps
from texseg.methods.ns_nsct.channels import extract, reach
from texseg.methods.ns_nsct.reduction import true_subset
from texseg.models import neutrosophic, novelty
from texseg.models.components import FILL_REACH, Components
from texseg.models.grid import window_means
from texseg.transforms.dwt import BLOCK, whole_blocks

MEMO = "ns-nsct"  # holds the fit's spans, which identify it, then T and the descriptions
_TINY = 1e-12  # keeps the ratio of two distances finite


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(MethodModel):
    """Centres in the space of the true subsets, and every global quantity that leads there.

    Attributes:
        rgb: Whether the bands are RGB. Format 1 does not say, and takes any three for it.
        ranges, axes, fill: The `Components` that turn bands into planes.
        spans: `(channel, 2)`, the local means at which T is 0 and 1.
        etas: The threshold of each pass of indeterminacy reduction.
        centres: `(centre, channel)`.
        owners: The class of each centre, from 1. A taught class has several.
        pooling: The radius over which a pixel's distances to the classes are averaged.
        ellipsoids: What is not novel.
    """

    method: ClassVar[str] = "ns-nsct"
    as_published: bool
    rgb: bool | None = None
    ranges: Floats
    axes: Floats
    fill: Floats
    spans: Floats
    etas: Floats
    centres: Floats
    owners: Integers
    pooling: int
    ellipsoids: Floats

    @property
    def halo(self) -> int:
        labels = reach() + len(self.etas) * neutrosophic.RADIUS + self.pooling
        return whole_blocks(max(labels, FILL_REACH + novelty.REACH))

    @property
    def alignment(self) -> int:
        return BLOCK

    def label(self, window: Window) -> dict[str, Array]:
        spans, true, descriptions = window.memo.get(MEMO, (None,) * 3)
        if spans is not self.spans:
            components = Components(self.ranges, self.axes, self.fill)
            rgb = len(self.ranges) == 3 if self.rgb is None else self.rgb
            channels = extract(window, components, rgb, self.as_published)
            true = true_subset(channels, self.spans, self.etas, self.as_published)
            descriptions = channels.descriptions
        return pixel_maps(window, *self._nearest(true), novelty.flag(descriptions, self.ellipsoids))

    def _nearest(self, true: Floats) -> tuple[Labels, Floats]:
        """The nearest class, and by what share it is nearer than the next."""
        labels, distance = np.ones(true.shape[1:], np.uint8), np.empty(true.shape[1:], np.float32)
        best, second = np.full((2, *labels.shape), np.inf, np.float32)
        for number in range(1, self.n_classes + 1):
            _distance_to_nearest(true, self.centres[self.owners == number], distance)
            _rank(window_means(distance, self.pooling), number, labels, best, second)
        return labels, 1 - best / (second + _TINY)


@kernel
def _distance_to_nearest(true: Floats, centres: Floats, distance: Floats) -> None:
    squares = np.empty(true.shape[2], np.float32)
    for y in range(len(distance)):
        for centre in range(len(centres)):
            for x in range(len(squares)):
                squares[x] = 0
            for channel in range(len(true)):
                row, middle = true[channel, y], centres[centre, channel]
                for x in range(len(squares)):
                    squares[x] += (row[x] - middle) * (row[x] - middle)
            for x in range(len(squares)):
                found = np.sqrt(squares[x])
                distance[y, x] = found if centre == 0 or found < distance[y, x] else distance[y, x]


@kernel
def _rank(distance: Floats, number: int, labels: Labels, best: Floats, second: Floats) -> None:
    """Enter one class's `distance` into the running first and second places."""
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            here, first = distance[y, x], best[y, x]
            loser = first if here < first else here
            labels[y, x] = np.uint8(number) if here < first else labels[y, x]
            best[y, x] = here if here < first else first
            second[y, x] = loser if loser < second[y, x] else second[y, x]
