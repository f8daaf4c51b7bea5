"""Small fully connected networks: apply them, train them, and read the one that ships."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from texseg.arrays import Floats, Integers

Layers = list[tuple[Floats, Floats]]  # weights and biases, with a rectifier between layers

_BATCH = 256
_RATE, _WARM_UP = 3e-3, 100  # Adam's step, and the steps that it takes to get there
_JITTER_BATCHES = 64  # of noise, drawn once and used at random offsets


def apply(layers: Layers, rows: Floats) -> Floats:
    """The network's outputs for each row."""
    for weights, biases in layers[:-1]:
        rows = np.maximum(rows @ weights + biases, 0)
    outputs: Floats = (layers[-1][0].T @ rows.T).T  # so that each output is contiguous
    outputs += layers[-1][1]
    return outputs


def log_odds(layers: Layers, rows: Floats) -> Floats:
    """Of class 1, for a network of two classes."""
    return np.diff(apply(layers, rows), axis=1)[:, 0]


def averaged(members: list[Layers]) -> Layers:
    """One network whose output is the mean of those of `members`, which have hidden layers."""
    layers = [tuple(zip(*layer, strict=True)) for layer in zip(*members, strict=True)]
    (first_weights, first_biases), *middle, (last_weights, last_biases) = layers
    return [
        (np.hstack(first_weights), np.hstack(first_biases)),
        *((block_diag(*weights), np.hstack(biases)) for weights, biases in middle),
        (np.vstack(last_weights) / len(members), np.mean(last_biases, axis=0)),
    ]


def save(path: Path, layers: Layers, columns: Sequence[str]) -> None:
    """Write the names of the inputs, and then each layer's weights and biases in turn."""
    np.savez_compressed(path, np.array(columns), *(array for layer in layers for array in layer))


def read(path: Path) -> tuple[Layers, list[str]]:
    """The inverse of `save`."""
    with np.load(path) as stored:
        columns, *arrays = stored.values()
    return list(zip(arrays[::2], arrays[1::2], strict=True)), columns.tolist()


@cache
def shipped_judge() -> tuple[Layers, list[str]]:
    """The network that tells whether two regions are one texture, and the names of its inputs."""
    return read(Path(__file__).with_name("judge.npz"))


def train(
    rows: Floats,
    targets: Integers,
    weights: Floats,
    rng: np.random.Generator,
    *,
    hidden: tuple[int, ...],
    steps: int,
    noise: float,
    decay: float,
) -> Layers:
    """Layers whose outputs are the logits of the classes in `targets`, by AdamW.

    Rows are drawn in proportion to `weights`, and get `noise` standard deviations of noise.
    """
    mean, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float) + 0.01
    rows = (rows - mean.astype(np.float32)) / spread.astype(np.float32)
    parameters: list[Floats] = []
    for m, n in pairwise([rows.shape[1], *hidden, int(targets.max()) + 1]):
        parameters += [rng.standard_normal((m, n), np.float32) / m**0.5, np.zeros(n, np.float32)]
    first, second = ([np.zeros_like(p) for p in parameters] for _ in range(2))
    jitter = noise * rng.standard_normal((_JITTER_BATCHES * _BATCH, rows.shape[1]), np.float32)
    batches = rng.choice(len(rows), (steps, _BATCH), p=weights / weights.sum(dtype=float))
    for step, batch in enumerate(batches, 1):
        start = rng.integers(len(jitter) - _BATCH)
        gradients = _gradients(
            parameters, rows[batch] + jitter[start : start + _BATCH], targets[batch]
        )
        pace = _RATE * min(step / _WARM_UP, 1 - step / steps)
        for p, g, m1, m2 in zip(parameters, gradients, first, second, strict=True):
            g += np.float32(1e-12)  # keeps the moments of dead units out of the slow subnormals
            m1 += 0.1 * (g - m1)
            m2 += 0.01 * (g * g - m2)
            p -= pace * (m1 / (np.sqrt(m2) + 1e-8) + decay * p)
    parameters[0] = (parameters[0] / spread[:, None]).astype(np.float32)
    parameters[1] = (parameters[1] - mean @ parameters[0]).astype(np.float32)
    return list(zip(parameters[::2], parameters[1::2], strict=True))


def _gradients(parameters: list[Floats], inputs: Floats, targets: Integers) -> list[Floats]:
    """Of the mean cross-entropy."""
    layers = [inputs]
    for matrix, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        layers.append(np.maximum(layers[-1] @ matrix + bias, 0))
    error = softmax(layers[-1] @ parameters[-2] + parameters[-1], axis=1)
    error[np.arange(len(targets)), targets] -= 1
    error /= len(targets)
    gradients: list[Floats] = []
    for matrix, layer in zip(parameters[-2::-2], layers[::-1], strict=True):
        gradients = [layer.T @ error, error.sum(axis=0), *gradients]
        if layer is not inputs:
            error = (error @ matrix.T) * (layer > 0)
    return gradients
