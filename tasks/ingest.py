"""The copy of an image's pixels in chunked arrays, from which any window is cheap to read."""

from dataclasses import replace

from texseg.geometry import Block, Plane, Tile, Window
from texseg.storage.readers import ImageInfo, Source
from texseg.storage.store.schema import CHUNK, ResultGroup
from texseg.tasks.tiling import Grid


def ingest_parts(info: ImageInfo) -> range:
    """A file that is cheap to read only from top to bottom is copied by one task."""
    return range(1) if info.sequential else Grid.over(info).parts


def ingest_blocks(info: ImageInfo, part: int) -> list[Block]:
    """The blocks of a part, in the order to read them. Each covers whole chunks."""
    if not info.sequential:
        return Grid.over(info).part(part)
    return [
        whole._replace(rows=slice(top, min(top + CHUNK, info.height)))
        for whole in Grid(info.plane_shape, info.shape, max(info.shape)).blocks()
        for top in range(0, info.height, CHUNK)
    ]


def ingested(group: ResultGroup) -> Source:
    """The image, read back from its copy."""
    image, valid, bands = group.array("image"), group.array("valid"), len(group.info.bands)

    def read(plane: Plane, rows: slice, columns: slice) -> Window:
        tile, first = Tile(plane, rows, columns), (0,) * len(plane)
        pixels = image.read(tile.region(slice(0, bands)))
        return Window(pixels[first], valid.read(tile.region())[first])

    return Source(replace(group.info, sequential=False), read)
