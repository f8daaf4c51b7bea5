"""Cut an image into tiles, and tiles into the parts that tasks work on."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple, Self

import numpy as np

from texseg.settings import ImageSettings, MethodSettings, RunSettings
from texseg.storage.readers import ImageInfo

CHUNK = 512  # zstd writes nine times as fast in chunks of this side as in chunks of 128
_LARGEST_CHUNK = 1024
_TILES_A_PART = 256


class Tile(NamedTuple):
    """A rectangle of one plane."""

    plane: tuple[int, ...]
    rows: slice
    columns: slice

    @property
    def pixels(self) -> int:
        return int(prod(span.stop - span.start for span in (self.rows, self.columns)))

    def region(self, *middle: slice) -> tuple[slice, ...]:
        """Its place in an array `(..., y, x)`, with `middle` for any axes before `y`."""
        return (*(slice(at, at + 1) for at in self.plane), *middle, self.rows, self.columns)

    def with_halo(
        self, halo: int, alignment: int, shape: tuple[int, int]
    ) -> tuple["Tile", tuple[slice, slice]]:
        """The window that decides this tile's values, and where the tile lies in it."""
        outer, inner = [], []
        for span, size in zip((self.rows, self.columns), shape, strict=True):
            start = max(span.start - halo, 0) // alignment * alignment
            stop = min(-(-(span.stop + halo) // alignment) * alignment, size)
            outer.append(slice(start, stop))
            inner.append(slice(span.start - start, span.stop - start))
        return Tile(self.plane, *outer), (inner[0], inner[1])


@dataclass(frozen=True)
class Grid:
    """Square tiles over every plane. A part is one tile, or about as many pixels of small ones."""

    plane_shape: tuple[int, ...]
    shape: tuple[int, int]
    side: int

    @classmethod
    def for_labelling(
        cls,
        info: ImageInfo,
        settings: ImageSettings,
        fitted: MethodSettings | None = None,
        taught: bool = False,
    ) -> Self:
        """The tiles for a model that `settings` describe, unless it was `fitted` with others.

        A `taught` model holds several contexts of each cell, and so gets smaller tiles.
        """
        fitted = fitted or settings
        features = isinstance(settings, RunSettings) and bool(settings.keep)
        load = len(info.bands) * (2 if fitted.method == "ns-nsct" else 1)
        load += 4 * features + 4 * (fitted.preset == "photo" or taught)
        return cls.over(info, settings.tile or _default_side(load))

    @classmethod
    def over(cls, info: ImageInfo, side: int | None = None) -> Self:
        """Tiles of about `side`."""
        side = side or _default_side(len(info.bands))
        step = CHUNK if side > _LARGEST_CHUNK else 1
        return cls(info.plane_shape, info.shape, -(-side // step) * step)

    @property
    def chunk(self) -> int:
        """The side of chunks of which each belongs to one tile."""
        return self.side if self.side % CHUNK else CHUNK

    @property
    def pixels(self) -> int:
        return prod(self.plane_shape) * prod(self.shape)

    @property
    def count(self) -> int:
        return prod(self._counts)

    @property
    def parts(self) -> range:
        return range(-(-self.count // self._tiles_a_part))

    def part(self, index: int) -> list[Tile]:
        first = index * self._tiles_a_part
        last = min(first + self._tiles_a_part, self.count)
        return [self.tile(number) for number in range(first, last)]

    def tiles(self) -> list[Tile]:
        return [self.tile(number) for number in range(self.count)]

    @property
    def _counts(self) -> tuple[int, ...]:
        return (*self.plane_shape, *(-(-size // self.side) for size in self.shape))

    @property
    def _tiles_a_part(self) -> int:
        if max(self.shape) > self.side:
            return 1
        return min(self.side**2 // prod(self.shape), _TILES_A_PART)

    def tile(self, number: int) -> Tile:
        *plane, row, column = map(int, np.unravel_index(number, self._counts))
        rows, columns = (
            slice(at * self.side, min((at + 1) * self.side, size))
            for at, size in zip((row, column), self.shape, strict=True)
        )
        return Tile(tuple(plane), rows, columns)


def _default_side(load: int) -> int:
    """The largest tile that keeps a worker under 1.5 GB, with the work of this many bands."""
    return 2048 if load <= 4 else 1536 if load <= 8 else 1024 if load <= 32 else CHUNK
