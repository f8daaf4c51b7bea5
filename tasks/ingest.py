"""Copy an image's pixels into chunked arrays, from which any window is cheap to read."""

from dataclasses import replace

from texseg.activities import activity
from texseg.methods.base import Window
from texseg.storage.readers import Source
from texseg.storage.readers.stored import Plane
from texseg.storage.store.schema import ResultGroup
from texseg.tasks.tiling import Tile


@activity("I/O")
def copy_pixels(source: Source, target: ResultGroup, tile: Tile) -> None:
    """Store a tile that covers whole chunks."""
    window = source.read(*tile)
    target.array("image").write(tile.region(slice(0, len(window.pixels))), window.pixels)
    target.array("valid").write(tile.region(), window.valid)


def row_bands(target: ResultGroup, plane: Plane) -> list[Tile]:
    """A plane from top to bottom, a row of chunks at a time."""
    height, width = target.info.shape
    return [
        Tile(plane, slice(top, min(top + target.chunk, height)), slice(0, width))
        for top in range(0, height, target.chunk)
    ]


def ingested(group: ResultGroup) -> Source:
    """The image, read back from its copy."""
    image, valid, bands = group.array("image"), group.array("valid"), len(group.info.bands)

    def read(plane: Plane, rows: slice, columns: slice) -> Window:
        tile, first = Tile(plane, rows, columns), (0,) * len(plane)
        pixels = image.read(tile.region(slice(0, bands)))
        return Window(pixels[first], valid.read(tile.region())[first])

    return Source(replace(group.info, sequential=False), read)
