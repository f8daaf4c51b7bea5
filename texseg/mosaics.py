"""Mosaics of textures with known truth, for the demo, for tests and for training."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from texseg.arrays import Array, Floats, Labels


def smooth_noise(shape: tuple[int, int], grain: float, rng: np.random.Generator) -> Floats:
    """A random field of about unit variance that changes over `grain` pixels."""
    field = rng.standard_normal([int(size / grain) + 4 for size in shape])
    for size in shape:
        knots = np.arange(len(field))
        weights = np.exp(-(((np.arange(size) / grain + 1.5)[:, None] - knots) ** 2) / 0.8)
        field = (weights / np.linalg.norm(weights, axis=1, keepdims=True) @ field).T
    return field


def layout(
    shape: tuple[int, int],
    classes: int,
    rng: np.random.Generator,
    *,
    patches: int | None = None,
    wiggle: float = 0,
) -> Labels:
    """Voronoi patches of classes 1 to `classes`.

    With more `patches` than classes, a class occurs in several places. `wiggle` bends the borders
    by about that many pixels.
    """
    sites = rng.random((1, 2)) * shape
    while len(sites) < (patches or classes):
        # The furthest of a few candidates, so that no patch is a sliver.
        candidates = rng.random((4, 2)) * shape
        gaps = np.linalg.norm(candidates[:, None] - sites, axis=2).min(axis=1)
        sites = np.vstack([sites, candidates[gaps.argmax()]])
    y, x = np.indices(shape, np.float32)
    if wiggle:
        y += wiggle * smooth_noise(shape, rng.uniform(3, 8) * wiggle, rng)
        x += wiggle * smooth_noise(shape, rng.uniform(3, 8) * wiggle, rng)
    truth = np.zeros(shape, np.uint8)
    best = np.full(shape, np.inf, np.float32)
    for number, (site_y, site_x) in zip(rng.permutation(len(sites)), sites.tolist(), strict=True):
        distance = (y - site_y) ** 2 + (x - site_x) ** 2
        truth[distance < best] = number % classes + 1
        np.minimum(best, distance, out=best)
    return truth


def compose(textures: Sequence[Array], truth: Labels, rng: np.random.Generator) -> Array:
    """Fill class `k` of `truth` from a random part of `textures[k - 1]`.

    Textures are `(y, x)` or `(y, x, band)`. One that is too small is mirrored.
    """
    image = np.zeros(truth.shape + textures[0].shape[2:], textures[0].dtype)
    for index, box in enumerate(ndimage.find_objects(truth)):
        if box is None:
            continue
        inside = truth[box] == index + 1
        part = textures[index]
        for axis, needed in enumerate(inside.shape):
            size = part.shape[axis]
            phase = (rng.integers(max(size - needed, 0) + 1) + np.arange(needed)) % (2 * size)
            part = part.take(np.minimum(phase, 2 * size - 1 - phase), axis)
        image[box][inside] = part[inside]
    return image
