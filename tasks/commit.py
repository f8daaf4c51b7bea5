"""Seal a result: write its attributes, and say what its record should hold."""

import time
from datetime import UTC, datetime
from math import prod
from typing import Any

from texseg import __version__
from texseg.errors import TexsegError
from texseg.settings import ImageSettings, RunSettings
from texseg.storage.model import Model
from texseg.storage.readers import ImageFile, ImageInfo
from texseg.storage.readers.finding import has_changed
from texseg.storage.store.arrays import ChunkedArray, read_group, write_group
from texseg.storage.store.bucket import Bucket, StoreError
from texseg.storage.store.schema import ResultGroup
from texseg.tasks.job import Job, RunContext, truth_version
from texseg.tasks.measure import Tally, Timings, describe
from texseg.tasks.notes import remarks
from texseg.tasks.planning.inheritance import remembered
from texseg.tasks.sources import series_in

SETTLE_SECONDS = 1.5  # a file changed more lately than this is watched for the rest of the time

Result = dict[str, Any]  # new values for a record's fields, and the file's `series_count`


class StillBeingWritten(TexsegError):
    """The file changed while it was being processed."""


def seal(
    run: RunContext, job: Job, group: ResultGroup, model: Model, tally: Tally, timings: Timings
) -> Result:
    """Finish a group whose arrays are all written. It counts once the driver commits the result."""
    info = group.info
    attrs = {
        **provenance(job.file, job.series, run.settings, model),
        "name": job.name,
        "model": run.model,
        **describe(model, tally),
        "bands": info.bands,
        "info": info.to_json(),
        "timings": timings,
    }
    with timings.of("measure"):
        attrs |= scores_and_notes(attrs, group.array("labels"), job.truth, run.settings)
    if not _has_settled(job.file):
        raise StillBeingWritten(f"{job.file.uri} is still being written")
    if run.settings.keep:
        from texseg.tasks.features import COORDINATES
    group.finish(attrs, COORDINATES if run.settings.keep else {})
    return summary_of(attrs) | {
        "series_count": series_in(job.file) if job.series == 0 else 1,
        "group": group.path,
        "fingerprint": job.file.fingerprint,
        "size": job.file.size,
        "recipe": run.recipe,
        "truth": truth_version(job.truth, run.settings),
        "height": info.height,
        "width": info.width,
        "planes": prod(info.plane_shape),
        "bands": len(info.bands),
        "seconds": round(sum(timings.values()), 3),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def provenance(
    file: ImageFile, series: int, settings: ImageSettings, model: Model
) -> dict[str, Any]:
    """The attributes that say where a result came from."""
    return {
        "name": file.name,
        "source": file.uri,
        "series": series,
        "band_files": [[band, part.uri] for band, part in file.bands],
        "fingerprint": file.fingerprint,
        "settings": remembered(settings) | {"method": model.method},
        "version": __version__,
    }


def rescore(bucket: Bucket, group: str, truth: ImageFile | None, settings: RunSettings) -> Result:
    """Score a stored result against other truth. Its labels stay as they are."""
    attrs = read_group(bucket, group)
    attrs |= scores_and_notes(attrs, ChunkedArray.open(bucket, f"{group}/labels"), truth, settings)
    attrs["settings"] = remembered(settings) | {"method": attrs["method"]}
    write_group(bucket, group, attrs)
    return summary_of(attrs) | {"truth": truth_version(truth, settings)}


def summary_of(attrs: dict[str, Any]) -> Result:
    """The fields of a record that repeat a group's attributes."""
    return {
        "model": attrs["model"],
        "way": attrs.get("way"),
        "classes": sum(entry["pixels"] > 0 for entry in attrs["classes"]),
        "novelty": round(attrs["novelty"], 6),
        "scores": attrs["scores"] or None,
        "note": "; ".join(attrs["notes"]) or None,
    }


def scores_and_notes(
    attrs: dict[str, Any], labels: ChunkedArray, truth: ImageFile | None, settings: RunSettings
) -> dict[str, Any]:
    """Truth that is missing or unusable costs the image its scores, but not its labels."""
    info = ImageInfo.from_json(attrs["info"])
    scores, notes = {}, [*info.notes, *remarks(attrs, settings, shared=bool(attrs["model"]))]
    if truth:
        from texseg.tasks.truth import score

        try:
            scores = score(labels, info, truth, settings.ignore, settings.regrids)
        except StoreError:
            raise
        except TexsegError as error:
            notes.append(f"not scored: {error}")
    elif settings.truth:
        notes.append("not scored: the truth folder has no map of its name")
    return {"scores": scores, "notes": notes}


def _has_settled(file: ImageFile) -> bool:
    """Whether the file is as it was when it was listed. An object appears whole or not at all."""
    if not (file.location.is_local or file.is_zarr or file.bands):
        return True
    if abs(age := time.time() - file.modified) < SETTLE_SECONDS:
        time.sleep(SETTLE_SECONDS - max(age, 0))
    return not has_changed(file)
