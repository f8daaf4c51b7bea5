"""Procedural textures, on a scale of 0 to 255, to widen what the judge of `auto` has seen."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import fft, ndimage

from texseg.mosaics import smooth_noise

SIDE = 512


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def spectral_texture(rng):
    """Noise with a random spectrum: a slope, and perhaps peaks, which make stripes and weaves."""
    fy, fx = np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE)
    angle, stretch = rng.uniform(0, np.pi), log_uniform(rng, 1, 6) if rng.random() < 0.5 else 1
    along, across = fx * np.cos(angle) + fy * np.sin(angle), fy * np.cos(angle) - fx * np.sin(angle)
    gain = (np.hypot(along * stretch, across) + log_uniform(rng, 0.01, 0.2)) ** -rng.uniform(0, 2.5)
    gain /= np.linalg.norm(gain)
    for _ in range(rng.integers(4)):
        frequency, width = log_uniform(rng, 0.03, 0.35), log_uniform(rng, 0.002, 0.03)
        angle += rng.choice([np.pi / 2, rng.uniform(0, np.pi)])
        py, px = frequency * np.sin(angle), frequency * np.cos(angle)
        peak = sum(np.exp(-((fy - s * py) ** 2 + (fx - s * px) ** 2) / width**2) for s in (1, -1))
        gain += log_uniform(rng, 0.4, 5) * peak / np.linalg.norm(peak)
    field = fft.irfft2(fft.rfft2(rng.standard_normal((SIDE, SIDE))) * gain)
    field /= field.std()
    if rng.random() < 0.4:
        field = np.tanh((field - rng.uniform(-1, 1)) * log_uniform(rng, 1, 6))
    return np.clip(128 + 45 * (field - field.mean()) / field.std(), 0, 255)


def leaves_texture(rng, textures):
    """Overlapping shapes of random tone, shaded and with a grain: stones, leaves, cells, fibres."""
    canvas = Image.new("L", (2 * SIDE, 2 * SIDE), int(rng.integers(256)))
    size, thin = log_uniform(rng, 5, 45), log_uniform(rng, 0.1, 1)
    tone, variety, heading = rng.uniform(60, 200), rng.uniform(5, 60), rng.choice([0.15, 3])
    corners = np.exp(2j * np.pi * np.arange(n := rng.choice([3, 4, 12])) / n)
    draw, outline = ImageDraw.Draw(canvas), rng.choice([None, 20, 230])
    for _ in range(min(int(log_uniform(rng, 0.3, 3) * SIDE**2 / (size**2 * thin)), 6000)):
        points = (corners.real + 1j * thin * corners.imag) * size * rng.lognormal(0, 0.3)
        points = points * np.exp(1j * heading * rng.normal()) + 2 * SIDE * complex(*rng.random(2))
        fill = int(np.clip(rng.normal(tone, variety), 0, 255))
        draw.polygon([(p.real, p.imag) for p in points], fill, outline)
    grain = np.asarray(
        textures[rng.integers(len(textures))].convert("L").resize((SIDE, SIDE)), float
    )
    field = ndimage.gaussian_filter(np.asarray(canvas.reduce(2), float), rng.uniform(0, 1.2))
    field *= 1 + rng.uniform(0, 0.15) * smooth_noise((SIDE, SIDE), size, rng)
    return np.clip(field + rng.uniform(0, 0.4) * (grain - grain.mean()), 0, 255)


def procedural_textures(count, textures, rng):
    fields = (
        spectral_texture(rng) if i % 2 else leaves_texture(rng, textures) for i in range(count)
    )
    return [Image.fromarray(field.astype(np.uint8)) for field in fields]


def drawn_texture(shape, rng):
    """A flawless texture, as in a chart or a test pattern, of zero mean and about unit range."""
    y, x = np.indices(shape, np.float32)
    angle = rng.integers(4) * np.pi / 4 if rng.random() < 0.6 else rng.uniform(0, np.pi)
    period = rng.choice([4, 6, 8, 12, 16]) if rng.random() < 0.5 else log_uniform(rng, 3, 28)
    along, across = (
        np.sin(2 * np.pi / period * (x * np.cos(turn) + y * np.sin(turn)) + 0.1)
        for turn in (angle, angle + np.pi / 2)
    )
    kind = rng.choice(["stripes", "checks", "dots", "noise"], p=[0.35, 0.15, 0.1, 0.4])
    if kind == "noise":
        sigma = rng.choice([0, 0.7, 1, 2, 3]) if rng.random() < 0.6 else rng.permutation([0.6, 3])
        field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), sigma)
    else:
        field = {"stripes": along, "checks": along * across, "dots": along + across - 0.9}[kind]
    field = np.sign(field) if rng.random() < 0.3 else field
    return (field - field.mean()) / (1.5 * field.std() + 1e-6)


def drawn_mosaic(truth, rng):
    """Classes that differ in as little as one thing: pattern, contrast, brightness or colour."""
    bands = rng.choice([1, 3, 6], p=[0.6, 0.3, 0.1])
    differ = rng.random(3) < (0.7, 0.3, 0.4)
    differ[rng.choice([0, 0, 2])] = True
    flat = rng.random() < 0.15
    count = int(truth.max())
    # Steps that are plain to see, in a random order.
    contrasts = rng.uniform(25, 60) * (
        0.5 ** (rng.permutation(count) % 4) if differ[1] else np.ones(count)
    )
    tones = np.column_stack(
        [rng.permutation(np.linspace(50, 200, max(count, 3)))[:count] for _ in range(bands)]
    )
    tones = tones if differ[2] or flat else np.full((count, bands), 128)
    gains = np.ones(bands) if rng.random() < 0.6 else rng.permutation(np.eye(bands))[0]
    image = np.zeros((*truth.shape, bands), np.float32)
    field = drawn_texture(truth.shape, rng)
    for number in range(count):
        field = drawn_texture(truth.shape, rng) if differ[0] else field
        contrast = 0 if flat or rng.random() < 0.08 else contrasts[number]
        inside = truth == number + 1
        image[inside] = tones[number] + contrast * field[inside, None] * gains
    if rng.random() < 0.6:
        image += log_uniform(rng, 1, 20) * rng.standard_normal(image.shape, np.float32)
    return np.clip(image.round(), 0, 255).astype(np.uint8)
