"""Generated scenes: flat and textured materials in patches, grains and lines, under uneven light.

They show the gates what real truth seldom does: that a gradient, a rim or a speck is no class.
"""

import numpy as np
from scipy import ndimage
from training_mosaics import cut
from training_textures import log_uniform

from texseg.mosaics import layout, smooth_noise


def random_scene(textures, rng):
    """An 8-bit image and its truth."""
    shape = tuple(rng.choice([256, 320, 384], 2))
    truth = _random_truth(shape, rng)
    bands = rng.choice([1, 3])
    levels = rng.permutation(np.linspace(40, 210, truth.max() + 1))
    image = np.zeros((*shape, bands), np.float32)
    for number in np.unique(truth):
        colour = levels[number] + rng.normal(0, 18, bands) * (bands > 1)
        image[truth == number] = (colour + _material(textures, shape, bands, rng))[truth == number]
    if rng.random() < 0.3:
        image *= 1 + rng.uniform(0.1, 0.6) * _gradient(shape, rng)
    image = ndimage.gaussian_filter(image, (sigma := log_uniform(rng, 0.3, 2), sigma, 0))
    image += log_uniform(rng, 0.5, 10) * rng.standard_normal(image.shape, np.float32)
    return image.round().clip(0, 255).astype(np.uint8).squeeze(), truth


def patched(first, second, rng):
    """One texture `(y, x, 1)` with soft patches or veins that are smoother, or are `second`."""
    shape, grain = first.shape[:2], log_uniform(rng, 40, 160)
    field = smooth_noise(shape, grain, rng)
    field = -np.abs(field) if rng.random() < 0.4 else field
    inside = field > np.quantile(field, rng.uniform(0.6, 0.88))
    share = ndimage.gaussian_filter(inside.astype(np.float32), log_uniform(rng, 1, 10))[..., None]
    if rng.random() < 0.6:
        second = ndimage.gaussian_filter(first, (sigma := log_uniform(rng, 1, 5), sigma, 0))
    contrast = first.std() * rng.uniform(0.15, 0.7) / (second.std() + 1e-3)
    second = (second - second.mean()) * contrast + first.mean() + rng.normal(0, 0.4) * first.std()
    return first + share * (second - first)


def _random_truth(shape, rng):
    truth = layout(shape, rng.choice([1, 1, 2, 2, 3]), rng, wiggle=log_uniform(rng, 2, 16))
    for _ in range(rng.choice([0, 1, 1, 2]) if truth.max() > 1 else rng.choice([0, 1, 1, 1, 2, 2])):
        truth[_scattered(shape, rng)] = truth.max() + 1
    return truth


def _scattered(shape, rng):
    """Winding lines, patches, or round things such as cells and pores."""
    field, kind = smooth_noise(shape, grain := log_uniform(rng, 10, 70), rng), rng.random()
    if kind < 0.2:
        return np.abs(field) < rng.uniform(2, 6) / grain
    if kind < 0.6:
        return field > rng.uniform(0.2, 1.5)
    radius = log_uniform(rng, 4, 20)
    centres = rng.random(shape) < rng.uniform(0.03, 0.2) / radius**2
    return ndimage.distance_transform_edt(~centres) < radius * (1 + 0.2 * field)


def _material(textures, shape, bands, rng):
    """Values about 0: nothing or a fine texture, now and then on a gradient."""
    values = np.zeros((*shape, 1), np.float32)
    if rng.random() < 0.55:
        texture = textures[rng.integers(len(textures))].convert("L").reduce(rng.choice([1, 2, 2]))
        part = cut(texture, texture.size[::-1], 1, 0, rng)
        part = np.pad(part, [(0, shape[0]), (0, shape[1]), (0, 0)], mode="symmetric")
        part = part[: shape[0], : shape[1]]
        part = part - ndimage.gaussian_filter(part, (6, 6, 0))
        values += part * log_uniform(rng, 6, 35) / (part.std() + 1e-3)
    if rng.random() < 0.35:
        values = values + rng.uniform(20, 70) * _gradient(shape, rng) * rng.lognormal(0, 0.3, bands)
    return values


def _gradient(shape, rng):
    """A smooth field `(y, x, 1)` with a range of 1."""
    field = smooth_noise(shape, max(shape) * rng.uniform(0.4, 1.5), rng)
    return ((field - field.mean()) / np.ptp(field))[..., None]
