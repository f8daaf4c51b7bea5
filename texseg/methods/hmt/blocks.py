"""Cut windows into the blocks that own one wavelet tree for each subband."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texseg.arrays import Floats, Integers, Labels
from texseg.compiled import kernel
from texseg.geometry import Window
from texseg.models import hmt
from texseg.models.components import Components
from texseg.models.grid import block_means
from texseg.models.mixture import BINS, quantise
from texseg.models.novelty import describe
from texseg.models.patterns import binary_patterns
from texseg.transforms.dwt import BLOCK, Trees, haar_trees, pad_to_blocks

ABOVE, LEFT, RIGHT, BELOW = 1, 3, 5, 7  # rows of `Blocks.around`
_MIN_COVER = 0.5  # a block with fewer valid pixels is mostly filling
_ITERATIONS = 10
_MAX_TRAINING_TREES = 256  # for a model of 15 numbers a subband, more add nothing


@dataclass(frozen=True, eq=False)
class Decomposition:
    """One window, padded to whole blocks.

    Attributes:
        trees: Its wavelet trees, in reading order.
        bins: `(plane, y, x)`, its quantised values, followed by its binary patterns.
        cover: `(row, column)`, the share of each block's pixels that are valid.
        descriptions: `(statistic, row, column)`, by which novelty is judged.
    """

    trees: Trees
    bins: Labels
    cover: Floats
    descriptions: Floats


def decompose(window: Window, components: Components) -> Decomposition:
    """Transform a window."""
    planes = pad_to_blocks(components.planes(window.pixels, window.valid))
    cover = block_means(pad_to_blocks(window.valid), BLOCK)
    bins = np.concatenate([quantise(planes), binary_patterns(planes[0])])
    return Decomposition(haar_trees(planes), bins, cover, describe(planes, cover))


@dataclass(frozen=True, eq=False)
class Blocks:
    """The blocks of a whole sample that hold data, in one list.

    Attributes:
        trees: Their wavelet trees.
        histograms: `(block, plane, bin)`, the counts of their values and patterns.
        around: `(9, block)`, each one's 3 × 3 neighbourhood in reading order. A missing neighbour
            is replaced by the block itself.
        marks: `(class, block)`, the number of marked pixels in each.
        descriptions: `(statistic, block)`, by which novelty is judged.
    """

    trees: Trees
    histograms: Floats
    around: Integers
    marks: Floats
    descriptions: Floats

    def __len__(self) -> int:
        return len(self.histograms)

    def smooth(self, values: Floats) -> Floats:
        """The float32 mean of `values (k, block)` over each block's neighbourhood."""
        means = np.empty(values.shape, np.float32)
        _neighbourhood_means(np.ascontiguousarray(values, np.float32), self.around, means)
        return means

    def count(self, chosen: Integers) -> Floats:
        """`(plane, bin)`, the histograms of the blocks at the indices `chosen`, added up."""
        total = np.zeros(self.histograms.shape[1:], np.float32)
        _add_rows(self.histograms.reshape(len(self), -1), chosen, total.reshape(-1))
        return total

    def train(
        self,
        chosen: Integers,
        iterations: int = _ITERATIONS,
        start: Floats | None = None,
        most: int = _MAX_TRAINING_TREES,
    ) -> Floats:
        """Fit a hidden Markov tree to the blocks at the indices `chosen`."""
        spread = np.linspace(0, len(chosen) - 1, min(len(chosen), most)).astype(int)
        return hmt.train(self.trees.take(chosen[spread], axis=-1), iterations, start)


def gather_blocks(sample: Sequence[Window], parts: Sequence[Decomposition]) -> Blocks:
    """Join the decompositions of a sample's windows."""
    n_marked = max(int(w.marks.max()) if w.marks is not None else 0 for w in sample)
    enough = min(_MIN_COVER, max(float(part.cover.max()) for part in parts))
    trees, histograms, around, marks, descriptions = [], [], [], [], []
    first = 0
    for window, part in zip(sample, parts, strict=True):
        marked = _count_marks(window, n_marked, part.cover.size)
        kept = np.flatnonzero((part.cover.ravel() >= enough) | marked.any(axis=1))
        trees.append(part.trees.take(kept, axis=-1))
        histograms.append(_histograms(part.bins, BINS)[kept])
        around.append(first + _neighbourhoods(kept, part.cover.shape))
        marks.append(marked[kept])
        descriptions.append(part.descriptions.reshape(-1, part.cover.size)[:, kept])
        first += len(kept)
    return Blocks(
        np.concatenate(trees, axis=-1),
        np.concatenate(histograms),
        np.concatenate(around, axis=1),
        np.concatenate(marks).T,
        np.concatenate(descriptions, axis=1),
    )


def _count_marks(window: Window, classes: int, blocks: int) -> Floats:
    if window.marks is None:
        return np.zeros((blocks, classes), np.float32)
    return _histograms(pad_to_blocks(window.marks * window.valid)[None], classes + 1)[:, 0, 1:]


def _histograms(values: Labels, length: int) -> Floats:
    """`(block, plane, length)`, from `values (plane, y, x)` of whole blocks."""
    planes, height, width = values.shape
    counts = np.zeros((height // BLOCK, width // BLOCK, planes, length), np.int16)
    _count_values(values, counts)
    return counts.reshape(-1, planes, length).astype(np.float32)


@kernel
def _count_values(values: Labels, counts: Integers) -> None:
    for plane in range(len(values)):
        for y in range(values.shape[1]):
            for x in range(values.shape[2]):
                counts[y // BLOCK, x // BLOCK, plane, values[plane, y, x]] += 1


@kernel
def _add_rows(rows: Floats, chosen: Integers, total: Floats) -> None:
    for index in chosen:
        for i in range(len(total)):
            total[i] += rows[index, i]


@kernel
def _neighbourhood_means(values: Floats, around: Integers, means: Floats) -> None:
    for k in range(len(values)):
        for block in range(values.shape[1]):
            total = np.float32(0)
            for place in range(9):
                total += values[k, np.uintp(around[place, block])]
            means[k, block] = total / np.float32(9)


def _neighbourhoods(kept: Integers, shape: tuple[int, ...]) -> Integers:
    rows, columns = np.divmod(kept, shape[1])
    numbers = np.full((shape[0] + 2, shape[1] + 2), -1)
    numbers[rows + 1, columns + 1] = own = np.arange(len(kept))
    around = np.array([numbers[rows + dy, columns + dx] for dy in range(3) for dx in range(3)])
    return np.where(around < 0, own, around)
