"""Cut windows into the blocks that own one wavelet tree for each subband."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from texseg.arrays import Floats, Integers, Labels
from texseg.methods.base import Window
from texseg.models import hmt
from texseg.models.components import Components
from texseg.models.grid import block_means
from texseg.models.mixture import BINS, quantise
from texseg.models.novelty import describe
from texseg.models.patterns import binary_patterns
from texseg.transforms.dwt import BLOCK, Trees, haar_trees, pad_to_blocks, take_trees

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

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        weights = np.full(self.around.size, 1 / 9, np.float32)
        return sparse.csr_array((weights, self.around.T.ravel(), 9 * np.arange(len(self) + 1)))

    def smooth(self, values: Floats) -> Floats:
        """The mean of `values (k, block)` over each block's neighbourhood."""
        return np.ascontiguousarray((self._averaging @ values.T).T)

    def train(
        self,
        chosen: Integers,
        iterations: int = _ITERATIONS,
        start: Floats | None = None,
        most: int = _MAX_TRAINING_TREES,
    ) -> Floats:
        """Fit a hidden Markov tree to the blocks at the indices `chosen`."""
        spread = np.linspace(0, len(chosen) - 1, min(len(chosen), most)).astype(int)
        return hmt.train(take_trees(self.trees, chosen[spread]), iterations, start)


def gather_blocks(sample: Sequence[Window], parts: Sequence[Decomposition]) -> Blocks:
    """Join the decompositions of a sample's windows."""
    n_marked = max(int(w.marks.max()) if w.marks is not None else 0 for w in sample)
    enough = min(_MIN_COVER, max(float(part.cover.max()) for part in parts))
    trees, histograms, around, marks, descriptions = [], [], [], [], []
    first = 0
    for window, part in zip(sample, parts, strict=True):
        marked = _count_marks(window, n_marked, part.cover.size)
        kept = np.flatnonzero((part.cover.ravel() >= enough) | marked.any(axis=1))
        whole = len(kept) == part.cover.size
        trees.append(part.trees if whole else take_trees(part.trees, kept))
        histograms.append(np.stack([_count(plane, BINS)[kept] for plane in part.bins], axis=1))
        around.append(first + _neighbourhoods(kept, part.cover.shape))
        marks.append(marked[kept])
        descriptions.append(part.descriptions.reshape(-1, part.cover.size)[:, kept])
        first += len(kept)
    return Blocks(
        [np.concatenate(level, axis=-1) for level in zip(*trees, strict=True)],
        np.concatenate(histograms),
        np.concatenate(around, axis=1),
        np.concatenate(marks).T,
        np.concatenate(descriptions, axis=1),
    )


def _count_marks(window: Window, classes: int, blocks: int) -> Floats:
    if window.marks is None:
        return np.zeros((blocks, classes), np.float32)
    return _count(pad_to_blocks(window.marks * window.valid), classes + 1)[:, 1:]


def _count(values: Labels, length: int) -> Floats:
    """The histogram `(block, length)` of each block."""
    rows, columns = values.shape[0] // BLOCK, values.shape[1] // BLOCK
    starts = length * np.arange(rows * columns).reshape(rows, 1, columns, 1)
    places = values.reshape(rows, BLOCK, columns, BLOCK) + starts
    counts = np.bincount(places.ravel(), minlength=rows * columns * length)
    return counts.reshape(-1, length).astype(np.float32)


def _neighbourhoods(kept: Integers, shape: tuple[int, ...]) -> Integers:
    rows, columns = np.divmod(kept, shape[1])
    numbers = np.full((shape[0] + 2, shape[1] + 2), -1)
    numbers[rows + 1, columns + 1] = own = np.arange(len(kept))
    around = np.array([numbers[rows + dy, columns + dx] for dy in range(3) for dx in range(3)])
    return np.where(around < 0, own, around)
