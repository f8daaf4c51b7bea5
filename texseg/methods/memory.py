"""The memory that each method takes to label a window. Tiles are sized from it."""

from texseg.settings import MethodSettings

# Peak bytes a pixel with one band, and with three, as tracemalloc finds them and a tenth more.
_BYTES = {
    "texture": (42, 56),
    "scene": (98, 108),
    "photo": (208, 250),
    "taught": (198, 222),
    "hmt": (22, 58),
    "ns-nsct": (108, 140),
}
_FURTHER_BAND = 3  # each method first reduces many bands to a few
_NETWORK = 24  # a network's features on the cells

WORKER_BYTES, TILE_BYTES = 1.5e9, 1.2e9  # what a worker needs at most, and a tile's share of that
# The same with a pretrained network. Its tiles are larger, as it sees a rim of blocks around each.
_DEEP_WORKER_BYTES, _DEEP_TILE_BYTES = 3e9, 1.9e9


def worker_bytes(settings: MethodSettings) -> float:
    return _DEEP_WORKER_BYTES if settings.features else WORKER_BYTES


def tile_bytes(settings: MethodSettings) -> float:
    return _DEEP_TILE_BYTES if settings.features else TILE_BYTES


def bytes_a_pixel(settings: MethodSettings, bands: int, way: str | None = None) -> int:
    """For a model that is fitted with `settings`. Its `way` is known once it has been."""
    if not way and settings.method != "auto":
        way = settings.method
    elif not way:
        way = "scene" if settings.preset == "auto" else settings.preset  # the larger of the two
    return (
        _BYTES[way][bands > 1]
        + _FURTHER_BAND * max(bands - 3, 0)
        + _NETWORK * bool(settings.features)
    )
