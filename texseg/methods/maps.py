"""The last step of labelling, for the methods that work on whole blocks."""

from texseg.arrays import Array, Floats, Labels, Mask
from texseg.methods.base import Window


def pixel_maps(window: Window, labels: Labels, confidence: Floats, novel: Mask) -> dict[str, Array]:
    """Cut padded maps back to the window, and clear them where it is invalid."""
    height, width = window.valid.shape
    maps = {"labels": labels, "confidence": confidence.clip(0, 1), "novel": novel}
    return {name: values[:height, :width] * window.valid for name, values in maps.items()}
