"""Small pictures of a few results, drawn by the workers so that only they reach the driver."""

from collections.abc import Sequence
from functools import partial

from texseg.storage.exports.display import Stretch, overlaid, palette
from texseg.storage.exports.result import Result
from texseg.storage.report import pictures
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import Record
from texseg.tasks.cluster.engine import Engine
from texseg.tasks.scripts import Call

_SIDE = 384  # pixels


def draw_overlays(engine: Engine, bucket: Bucket, records: Sequence[Record]) -> dict[str, str]:
    """A data URI by name. An image whose pixels can no longer be read is left out."""
    drawn = engine.map(Call("overlay", partial(_draw, bucket, str(each.group))) for each in records)
    return {each.name: uri for each, uri in zip(records, drawn, strict=True) if type(uri) is str}


def _draw(bucket: Bucket, group: str) -> str:
    result = Result.open(bucket, group)
    planes = list(result.info.each_plane())
    plane = planes[len(planes) // 2]
    with result.open_pixels() as source:
        picture = pictures.picture(source, Stretch.survey(source), plane)
    labels = pictures.reduced_map(result, "labels", plane)
    overlay = overlaid(picture, labels, palette(result.classes.values()))
    return pictures.data_uri(pictures.jpeg(overlay, _SIDE))
