"""Random mosaics of altered and procedural textures, to train and to check the judge of `auto`."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.measure import label as components
from training_textures import SIDE, drawn_mosaic, log_uniform, procedural_textures

from texseg.mosaics import layout, smooth_noise

ZOOMS = {"plain": (1, 1), "varied": (0.5, 1.6), "alike": (0.4, 1.2), "coarse": (0.7, 2)}
FOLD_SHARE, TWIN_SHARE, DRAWN_SHARE = 0.45, 0.15, 0.17


def read_textures(folder, part="all"):
    """The PNGs below `folder`: `all`, every fourth (`held`), or the others (`kept`)."""
    paths = sorted(Path(folder).rglob("*.png"))
    held = paths[1::4]
    chosen = {"all": paths, "held": held, "kept": [path for path in paths if path not in held]}
    return [Image.open(path).copy() for path in chosen[part]]


def cut(texture, shape, zoom, angle, rng):
    """A random part of `texture`, turned and magnified, as `(y, x, band)` floats."""
    cos, sin = np.cos(angle) / zoom, np.sin(angle) / zoom
    height, width = shape
    reach = np.abs([[cos, sin], [sin, cos]]) @ (width, height) / 2
    x, y = reach + rng.random(2) * np.maximum(np.array(texture.size) - 2 * reach, 0)
    x, y = x - (cos * width + sin * height) / 2, y - (cos * height - sin * width) / 2
    exact = zoom == 1 and abs(cos * sin) < 1e-9
    part = texture.transform(
        (width, height),
        Image.Transform.AFFINE,
        (cos, sin, round(x), -sin, cos, round(y)),
        Image.Resampling.NEAREST if exact else Image.Resampling.BICUBIC,
    )
    return np.asarray(part, np.float32).reshape(height, width, -1)


def folded(texture, rng):
    """The texture among its mirror images, as in herringbone, veneer or a stitched backdrop."""
    if rng.random() < 0.75:  # most grains run along an axis, where a fold would not show
        side = int(min(texture.size) / 1.42)
        turned = cut(texture, (side, side), 1, rng.uniform(0, np.pi), rng)
        texture = Image.fromarray(turned.squeeze().astype(np.uint8))
    pixels = np.asarray(texture)
    widths = [(n, 0) for n in pixels.shape[:2]] + [(0, 0)] * (pixels.ndim - 2)
    return Image.fromarray(np.pad(pixels, widths, mode="symmetric"))


def random_layout(rng):
    shape = tuple(
        rng.choice([192, 256, 256, 320, 384, 448, 512, 512]) + rng.choice([0, 0, 0, 32, -32], 2)
    )
    room = int(np.sqrt(shape[0] * shape[1]) / 42)
    classes = 1 if rng.random() < 0.06 else int(rng.integers(2, room + 1))
    patches = classes
    if classes > 1 and rng.random() < 0.25:
        classes = min(classes, int(rng.integers(2, 8)))
        patches = int(rng.integers(classes + 1, 3 * room // 2 + 3))
    truth = layout(shape, classes, rng, patches=patches, wiggle=random_wiggle(rng))
    if rng.random() < 0.3:  # an island
        y, x = np.indices(shape) - (rng.uniform(0.15, 0.85, 2) * shape)[:, None, None]
        size = rng.uniform(22, min(shape) / 3.5)
        edge = size * (
            1 + rng.uniform(0, 0.15) * smooth_noise(shape, size / rng.uniform(1, 4), rng)
        )
        truth[np.hypot(y, x) < edge] = (
            rng.integers(1, classes + 2) if rng.random() < 0.3 else classes + 1
        )
    return truth


def random_wiggle(rng):
    return rng.choice([0, log_uniform(rng, 2, 16)])


def window_layouts(rng):
    """Truths for the windows of a large image or of an archive, which share their classes."""
    classes, crowding = int(rng.integers(2, 11)), int(rng.integers(1, 5))
    truths = []
    for _ in range(rng.integers(6, 25)):
        shown = rng.permutation(classes)[: rng.integers(1, crowding + 1)].astype(np.uint8) + 1
        # A window of a large image catches any part of a patch, down to a sliver.
        truth = shown[layout((384, 384), len(shown), rng, wiggle=random_wiggle(rng)) - 1]
        y, x = rng.integers(129, size=2)
        truths.append(truth[y : y + 256, x : x + 256])
    return truths


def unevenness(texture):
    """How much brightness and contrast change over a texture, against its own contrast."""
    grey = np.asarray(texture.convert("L").crop((0, 0, SIDE, SIDE)), float)
    blocks = grey.reshape(8, SIDE // 8, 8, -1)
    contrast = blocks.std(axis=(1, 3)) + 1
    return blocks.mean(axis=(1, 3)).std() / contrast.mean() + np.log(contrast).std()


class Studio:
    """Makes mosaics from a list of textures and from `procedural` textures of its own.

    Styles: `plain` textures; `varied` in size, angle, tone and colour; `alike`, fine and all of one
    brightness and contrast; `coarse`, large and uneven.
    """

    def __init__(self, textures, procedural, rng):
        self.rng = rng
        self.textures = textures
        self.procedural = procedural_textures(procedural, textures, rng)
        self.evenness = np.array([1 / (1 + (unevenness(t) / 0.55) ** 4) for t in textures])

    def mosaics(self, truths, style=None, any_angle=False):
        """An 8-bit image for each truth. With `any_angle`, each patch is turned by itself."""
        rng = self.rng
        if style is None and not any_angle and np.max(truths) <= 6 and rng.random() < DRAWN_SHARE:
            return np.split(drawn_mosaic(np.vstack(truths), rng), len(truths))
        style = style or rng.choice(list(ZOOMS), p=[0.3, 0.25, 0.25, 0.2])
        colour = style != "alike" and rng.random() < 0.3
        truth = np.vstack(truths)
        window = np.repeat(np.arange(len(truths)), len(truths[0]))[:, None]
        image = np.zeros((*truth.shape, 3 if colour else 1), np.float32)
        numbers = np.unique(truth)
        choices = list(self._choose(len(numbers), style, colour))
        if not any_angle and style != "coarse" and len(numbers) > 1 and rng.random() < TWIN_SHARE:
            choices[:2] = self._twins()
        elif style == "varied" and colour:  # one texture in two colours
            choices[-1] = choices[0]
        for number, (texture, zoom, angle) in zip(numbers, choices, strict=True):
            patches = components((truth == number) * (window + 1))
            texture = texture if colour else texture.convert("L")
            values, places = self._fill(patches, texture, zoom, None if any_angle else angle)
            image[places] = values if style == "plain" else retouch(values, style, colour, rng)
        return np.split(degrade(image, rng), len(truths))

    def _choose(self, count, style, colour):
        """The texture, zoom and angle of each class."""
        rng = self.rng
        odds = self.evenness + (0.5 if style == "coarse" else 0.03)
        if colour and (style == "plain" or rng.random() < 0.4):
            odds = np.sqrt(odds) * [1 if t.mode == "RGB" else 1e-6 for t in self.textures]
        for index in rng.choice(len(odds), count, replace=count > len(odds), p=odds / odds.sum()):
            texture, angle = self.textures[index], 0.0
            if style != "plain":
                angle = (
                    rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
                )
                if self.procedural and rng.random() < 0.3:
                    texture = self.procedural[rng.integers(len(self.procedural))]
            yield texture, log_uniform(rng, *ZOOMS[style]), angle

    def _twins(self):
        """One texture with a clear grain at two angles, which are two classes."""
        rng, pool = self.rng, self.textures + self.procedural
        while True:
            texture = pool[rng.integers(len(pool))]
            down, across = (
                np.abs(d).mean()
                for d in np.gradient(np.asarray(texture.convert("L").crop((0, 0, 256, 256)), float))
            )
            if abs(np.log(down / across)) > 0.4:
                return [
                    (texture, 1.0, 0.0),
                    (texture, 1.0, rng.choice([np.pi / 2, rng.uniform(0.7, 2.4)])),
                ]

    def _fill(self, patches, texture, zoom, angle):
        """The pixels of one class, and where they go."""
        rng = self.rng
        boxes = ndimage.find_objects(patches)
        slant = np.sqrt(2) if angle is None else abs(np.cos(angle)) + abs(np.sin(angle))
        needed = slant * max(max(patches[box].shape) for box in boxes)
        fold = rng.random() < FOLD_SHARE
        zoom = max(zoom, needed / (min(texture.size) * (1.4 if fold else 1)))
        if zoom < 0.9:
            size = [int(np.ceil(n * zoom)) + 2 for n in texture.size]
            texture, zoom = texture.resize(size, Image.Resampling.HAMMING), 1.0
        texture = folded(texture, rng) if fold else texture
        values, places = [], []
        for index, box in enumerate(boxes):
            inside = patches[box] == index + 1
            turn = rng.uniform(0, 2 * np.pi) if angle is None else angle
            values.append(cut(texture, inside.shape, zoom, turn, rng)[inside])
            places.append(np.add(inside.nonzero(), [[box[0].start], [box[1].start]]))
        return np.concatenate(values), tuple(np.concatenate(places, axis=1))


def retouch(values, style, colour, rng):
    """Change the tone of one texture's `(n, band)` pixels."""
    values = 255 * (values / 255) ** log_uniform(rng, 0.6, 1.6)
    mean = values.mean(axis=0)
    values = (values - mean) * rng.choice([1, 1, -1])
    if style == "alike":
        return 128 + rng.normal(0, 1) + values * 20 * rng.lognormal(0, 0.08) / (values.std() + 1e-3)
    values *= (
        0 if rng.random() < 0.02 else log_uniform(rng, 0.15 if rng.random() < 0.3 else 0.5, 1.1)
    )
    if colour and values.shape[1] == 1:
        values = values * rng.lognormal(0, 0.15, 3) + np.abs(values) * rng.normal(0, 0.1, 3)
    return values + np.clip(
        mean + rng.normal(0, 20) + (rng.normal(0, 14, 3) if colour else 0), 25, 230
    )


def degrade(image, rng):
    """Uneven light, blur, noise and compression, each now and then."""
    shape = image.shape[:2]
    if rng.random() < 0.2:
        light = smooth_noise(shape, max(shape) * rng.uniform(0.4, 1.5), rng)
        light = (light - light.mean()) / np.ptp(light)
        image *= 1 + rng.uniform(0.1, 0.5) * light[..., None]
    if rng.random() < 0.1:
        image = ndimage.gaussian_filter(image, (s := rng.uniform(0.4, 1), s, 0))
    if rng.random() < 0.25:
        image += log_uniform(rng, 1, 12) * rng.standard_normal(image.shape, np.float32)
    image = np.clip(image.round(), 0, 255).astype(np.uint8).squeeze()
    if rng.random() < 0.12:
        Image.fromarray(image).save(
            buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(40, 95))
        )
        image = np.asarray(Image.open(buffer))
    return image
