"""What a shared model keeps of the images that it was learnt on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from texseg.arrays import Array, Labels
from texseg.geometry import Window
from texseg.methods.splitting import some_bands

PATCH = 64  # the side of a picture, and of a square
_PICTURES, _SQUARES = 6, 16  # for each class
_SQUARE_BYTES = 2**23  # for all classes, unless that leaves one with none


@dataclass(frozen=True, eq=False)
class Squares:
    """Pieces of the images in their own values, from which a class can be divided later.

    Attributes:
        pixels: `(n, band, PATCH, PATCH)`, of `some_bands`.
        labels: `(n, PATCH, PATCH)`, the method's classes; 0 for no data.
    """

    pixels: Array
    labels: Labels

    @classmethod
    def of(cls, sample: Sequence[Window], labels: Sequence[Labels]) -> Self:
        """For each class, the squares that hold evenly spaced ones of all its pixels."""
        bands = some_bands(len(sample[0].pixels))
        boxes = [
            (n, slice(top, top + PATCH), slice(left, left + PATCH))
            for n, own in enumerate(labels)
            for top in range(0, own.shape[0], PATCH)
            for left in range(0, own.shape[1], PATCH)
        ]
        counts = np.array(
            [np.bincount(labels[n][y, x].ravel(), minlength=256) for n, y, x in boxes]
        )
        totals = counts[:, 1:][:, counts[:, 1:].any(axis=0)].cumsum(axis=0).T
        room = _SQUARE_BYTES // (
            max(len(totals), 1) * len(bands) * sample[0].pixels.itemsize * PATCH**2
        )
        places = (np.arange(each := int(np.clip(room, 1, _SQUARES))) + 0.5) / each
        chosen = sorted({int(k) for own in totals for k in np.searchsorted(own, places * own[-1])})
        pixels = np.zeros((len(chosen), len(bands), PATCH, PATCH), sample[0].pixels.dtype)
        kept = np.zeros((len(chosen), PATCH, PATCH), np.uint8)
        for k, (n, y, x) in enumerate(boxes[number] for number in chosen):
            height, width = (own := labels[n][y, x]).shape
            pixels[k, :, :height, :width] = np.where(own > 0, sample[n].pixels[bands, y, x], False)
            kept[k, :height, :width] = own
        return cls(pixels, kept)

    def windows(self, number: int, rgb: bool | None) -> list[Window]:
        """Each square, valid only where it has this class."""
        return [
            Window(p, own == number, rgb=rgb)
            for p, own in zip(self.pixels, self.labels, strict=True)
        ]


def pictures_of(sample: Sequence[Window], maps: Sequence[dict[str, Array]]) -> tuple[Array, Array]:
    """For each class, the squares that it fills best, from as many windows as possible."""
    from texseg.storage.exports.display import Stretch  # it imports the store, and so models

    candidates: dict[int, list[tuple[float, int, int, int]]] = {}
    for index, found in enumerate(maps):
        rows, columns = (size // PATCH for size in found["labels"].shape)
        labels, confidence = (
            found[name][: rows * PATCH, : columns * PATCH].reshape(rows, PATCH, columns, PATCH)
            for name in ("labels", "confidence")
        )
        for number in np.unique(labels[labels > 0]).tolist():
            merit = ((labels == number) * (1 + confidence)).mean(axis=(1, 3)).ravel()
            for rank, square in enumerate(np.argsort(-merit, kind="stable")[:_PICTURES]):
                row, column = divmod(int(square), columns)
                entry = (0.1 * rank - float(merit[square]), index, row * PATCH, column * PATCH)
                candidates.setdefault(number, []).append(entry)
    pictures, classes, stretch = [], [], Stretch.of(sample)
    for number, entries in sorted(candidates.items()):
        entries.sort()
        for cost, index, top, left in entries[:_PICTURES]:
            if cost <= entries[0][0] / 2:  # none much worse than the best
                square = slice(top, top + PATCH), slice(left, left + PATCH)
                pictures.append(stretch.picture(sample[index].cut(*square)))
                classes.append(number)
    return np.array(pictures, np.uint8).reshape(-1, PATCH, PATCH, 3), np.array(classes, np.uint8)
