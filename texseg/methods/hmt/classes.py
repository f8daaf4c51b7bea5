"""Find the classes of a sample: split it too finely, then join what is one texture."""

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.limits import MAX_CLASSES
from texseg.methods.hmt import judge
from texseg.methods.hmt.blocks import Blocks
from texseg.methods.hmt.partition import Partition, in_core, relabel, retrain
from texseg.methods.hmt.seeding import first_partition

CRITERION = "log-odds that the two most alike classes differ (the first above 0 wins)"
COUNTS = (1, MAX_CLASSES)
# The search starts from 12 classes for the 256 blocks of 256², 15 for 512², and 26 for an archive.
_START_CLASSES, _START_BLOCKS, _START_GROWTH = 12, 256, 1 / 6
_SPARE_CLASSES = 4  # above the fewest that were asked for
_SLIVER_CORE = 2  # a class with fewer core blocks lies along a border


def find_classes(
    blocks: Blocks, counts: tuple[int, int], rng: np.random.Generator
) -> tuple[list[Integers], Floats]:
    """The training blocks of each class, and the curve of the criterion."""
    fewest, most = counts
    partition, curve = start(blocks, fewest, rng), []
    while len(partition) > 1:
        odds = judge.log_odds(blocks, partition)
        if odds.min() > 0 and _core_sizes(blocks, partition.labels).min() < _SLIVER_CORE:
            tidier = _tidy(blocks, partition, fewest)  # nothing is left to join, but slivers are
            if len(tidier) < len(partition):
                partition = tidier
                continue
        curve.append((len(partition), float(odds.min())))
        if len(partition) <= (most if odds.min() > 0 else fewest):
            break
        partition = join_closest(blocks, partition, odds, fewest)
    return [np.flatnonzero(row) for row in partition.samples], np.reshape(curve[::-1], (-1, 2))


def start(blocks: Blocks, fewest: int, rng: np.random.Generator) -> Partition:
    """More classes than the sample is likely to hold."""
    usual = round(_START_CLASSES * (len(blocks) / _START_BLOCKS) ** _START_GROWTH)
    partition = first_partition(blocks, max(usual, fewest + _SPARE_CLASSES), rng)
    return _tidy(blocks, _tidy(blocks, partition, fewest), fewest)


def join_closest(blocks: Blocks, partition: Partition, odds: Floats, fewest: int) -> Partition:
    """Join the two classes with the lowest `odds` of differing."""
    pair = np.unravel_index(odds.argmin(), odds.shape)
    smaller, larger = sorted(pair, key=lambda k: np.count_nonzero(partition.samples[k]))
    joined = np.where(partition.labels == smaller, larger, partition.labels)
    return _tidy(blocks, retrain(blocks, joined, partition), fewest)


def _tidy(blocks: Blocks, partition: Partition, fewest: int) -> Partition:
    """Relabel the blocks and retrain, without the weakest class if it is a mere sliver.

    Slivers go one at a time, since a small texture may be made of nothing else.
    """
    labels = relabel(blocks, partition, np.arange(len(partition)))
    sizes = np.bincount(labels)
    present = np.flatnonzero(sizes)
    if len(present) < fewest:
        return partition
    cores = _core_sizes(blocks, labels)
    weakest = min(present, key=lambda k: (cores[k], sizes[k]))
    if cores[weakest] < _SLIVER_CORE and len(present) > fewest:
        others = relabel(blocks, partition, present[present != weakest])
        labels = np.where(labels == weakest, others, labels)
    return retrain(blocks, labels, partition)


def _core_sizes(blocks: Blocks, labels: Integers) -> Integers:
    return np.bincount(labels[in_core(blocks, labels)], minlength=labels.max() + 1)
