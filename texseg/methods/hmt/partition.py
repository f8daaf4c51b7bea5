"""A division of a sample's blocks into classes, each with a model trained on its own blocks."""

from dataclasses import dataclass

import numpy as np

from texseg.arrays import Floats, Integers, Mask
from texseg.methods.hmt import fusion
from texseg.methods.hmt.blocks import ABOVE, BELOW, LEFT, RIGHT, Blocks
from texseg.methods.hmt.likelihoods import pixel_tables
from texseg.models import hmt

_MIN_CORE = 4  # a class with fewer core blocks is trained on all of its blocks
_RETRAIN_SHARE = 0.5  # a tree is retrained once this share of its blocks has changed
_ITERATIONS, _TRAINING_TREES = 2, 48  # few, since each tree starts from the one before


@dataclass(frozen=True, eq=False)
class Tree:
    """A hidden Markov tree, the blocks it was trained on, and its log-likelihood of every block."""

    model: Floats
    trained_on: Mask
    likelihoods: Floats


@dataclass(frozen=True, eq=False)
class Partition:
    """Classes and what their models say of each block.

    Attributes:
        labels: Each block's class, from 0.
        samples: `(class, block)`, the blocks that each class is trained on.
        trees: Each class's tree.
        pixel_likelihoods: `(class, block)`, of the blocks' values and patterns.
    """

    labels: Integers
    samples: Mask
    trees: list[Tree]
    pixel_likelihoods: Floats

    def __len__(self) -> int:
        return len(self.trees)

    @property
    def tree_likelihoods(self) -> Floats:
        return np.stack([tree.likelihoods for tree in self.trees])


def pixel_likelihoods(blocks: Blocks, samples: Mask) -> Floats:
    """`(class, block)`, under the densities of values and patterns in each class's `samples`."""
    flat = blocks.histograms.reshape(len(blocks), -1)
    counts = np.stack([blocks.count(np.flatnonzero(sample)) for sample in samples])
    return (flat @ pixel_tables(counts).reshape(len(samples), -1).T).T


def retrain(blocks: Blocks, labels: Integers, before: Partition) -> Partition:
    """Train on the cores of new `labels`. Classes that have no blocks left are dropped."""
    kept, labels = np.unique(labels, return_inverse=True)
    members = labels == np.arange(len(kept))[:, None]
    cores = members & in_core(blocks, labels)
    samples = np.where(cores.sum(axis=1, keepdims=True) >= _MIN_CORE, cores, members)
    trees = [
        _train_tree(blocks, one, before.trees[k]) for one, k in zip(samples, kept, strict=True)
    ]
    return Partition(labels, samples, trees, pixel_likelihoods(blocks, samples))


def relabel(blocks: Blocks, partition: Partition, allowed: Integers) -> Integers:
    """The best of the `allowed` classes for each block, by the fusion's rule for whole blocks."""
    likelihoods = (partition.tree_likelihoods + partition.pixel_likelihoods)[allowed]
    return allowed[
        fusion.settle(fusion.temper(likelihoods, 0), None, 0, blocks.smooth).argmax(axis=0)
    ]


def in_core(blocks: Blocks, labels: Integers) -> Mask:
    """Whether each block has the label of the four beside it."""
    core: Mask = (labels[blocks.around[[ABOVE, LEFT, RIGHT, BELOW]]] == labels).all(axis=0)
    return core


def _train_tree(blocks: Blocks, sample: Mask, before: Tree) -> Tree:
    if np.count_nonzero(sample ^ before.trained_on) <= _RETRAIN_SHARE * sample.sum():
        return before
    model = blocks.train(np.flatnonzero(sample), _ITERATIONS, before.model, _TRAINING_TREES)
    return Tree(model, sample, hmt.log_likelihoods(blocks.trees, model)[0].sum(axis=(0, 1)))
