from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from texseg import methods
from texseg.geometry import Window
from texseg.metrics import evaluate
from texseg.mosaics import compose, layout
from texseg.settings import MethodSettings


def window(image, valid=None, marks=None):
    pixels = np.atleast_3d(image).transpose(2, 0, 1)
    return Window(pixels, np.ones(image.shape[:2], bool) if valid is None else valid, marks)


def segment(image, valid=None, **settings):
    whole = window(image, valid)
    return methods.fit([whole], MethodSettings(**settings)).label(whole)


def correct(labels, truth):
    return evaluate(labels, truth, ignore=0, unlabelled=0, regions=False, boundaries=False)["CO"]


@pytest.fixture(scope="session")
def lab():
    """Six textures of one brightness and contrast, and shorthands to segment mosaics of them.

    The first two are one grain at right angles.
    """
    rng = np.random.default_rng(0)

    def grain(*sigma):
        return ndimage.gaussian_filter(rng.standard_normal((512, 512)), sigma, mode="wrap")

    y, x = np.indices((512, 512))
    fields = [
        grain(0.6, 3),
        grain(3, 0.6),
        grain(0.3, 0.3),
        np.tanh(30 * grain(2, 2)),
        np.sin(0.9 * x) * np.sin(0.9 * y) + grain(1, 1),
        grain(1.2, 1.2) ** 2,
    ]
    textures = [(128 + 25 * (f - f.mean()) / f.std()).clip(0, 255).astype(np.uint8) for f in fields]

    def mosaic(chosen, shape=(256, 256), seed=0, **options):
        rng = np.random.default_rng(seed)
        truth = np.array([0, *np.add(chosen, 1)], np.uint8)[
            layout(shape, len(chosen), rng, **options)
        ]
        return compose(textures, truth, rng), truth

    return SimpleNamespace(
        textures=textures, mosaic=mosaic, window=window, segment=segment, correct=correct
    )
