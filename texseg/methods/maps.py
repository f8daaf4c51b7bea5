"""The last step of labelling, for the methods that work on whole blocks."""

from texseg.arrays import Array, Floats, Labels, Mask
from texseg.methods.base import Window


def pixel_maps(window: Window, labels: Labels, confidence: Floats, novel: Mask) -> dict[str, Array]:
    """Cut padded maps back to the window, and clear them where it is invalid, in place."""
    height, width = window.valid.shape
    maps = {"labels": labels, "confidence": confidence.clip(0, 1, out=confidence), "novel": novel}
    maps = {name: values[:height, :width] for name, values in maps.items()}
    if not window.valid.all():
        for values in maps.values():
            values *= window.valid
    return maps
