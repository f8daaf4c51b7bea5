"""Layers that are kept beside the maps if they are asked for, whatever the method."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from texseg.arrays import Array
from texseg.geometry import Tile, Window
from texseg.settings import ImageSettings, RunSettings
from texseg.storage.readers import Source
from texseg.storage.store.schema import Coordinates


class Extra(Protocol):
    """Arrays `(..., axis, y, x)` that are computed a tile at a time.

    Attributes:
        lengths: Of each array's own axis, by the array's name in the schema.
        bytes_a_pixel: The memory that computing them takes.
        stored_bytes_a_pixel: After compression.
    """

    lengths: Mapping[str, int]
    coordinates: Coordinates
    bytes_a_pixel: int
    stored_bytes_a_pixel: int

    def fit(self, sample: Sequence[Window]) -> Any:
        """What holds for the whole image."""

    def compute(self, source: Source, fitted: Any, tile: Tile) -> dict[str, Array]: ...


def extras_for(settings: ImageSettings) -> tuple[Extra, ...]:
    if not (isinstance(settings, RunSettings) and "features" in settings.keep):
        return ()
    from texseg.tasks.features import Features  # imports Numba

    return (Features(),)
