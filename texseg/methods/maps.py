"""Finish the maps that labelling gives, and sum them up."""

from texseg.arrays import Array, Floats, Labels, Mask
from texseg.compiled import kernel
from texseg.geometry import Window


def pixel_maps(window: Window, labels: Labels, confidence: Floats, novel: Mask) -> dict[str, Array]:
    """Cut padded maps back to the window, and clear them where it is invalid, in place."""
    height, width = window.valid.shape
    confidence.clip(0, 1, out=confidence)
    maps: dict[str, Array] = {"labels": labels, "confidence": confidence, "novel": novel}
    maps = {name: values[:height, :width] for name, values in maps.items()}
    if not window.valid.all():
        for values in maps.values():
            values *= window.valid
    return maps


@kernel
def add_by_class(sums: Floats, labels: Labels, novel: Mask, confidence: Floats) -> None:
    """Add to each class's row its pixels, its novel pixels and their confidence."""
    for y in range(labels.shape[0]):
        x = 0
        while x < labels.shape[1]:  # a run at a time, so that the sums stay in registers
            number, start, unlike, sure = labels[y, x], x, 0, 0.0
            while x < labels.shape[1] and labels[y, x] == number:
                unlike += novel[y, x]
                sure += confidence[y, x]
                x += 1
            sums[number, 0] += x - start
            sums[number, 1] += unlike
            sums[number, 2] += sure
