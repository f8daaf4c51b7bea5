"""What a worker is told: the image to process, and the run that it belongs to."""

import json
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from texseg.settings import RunSettings
from texseg.storage.readers import ImageFile
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.writer import WORK


@dataclass(frozen=True, slots=True)
class Job:
    """One image of a file.

    Attributes:
        attempt: Names its unfinished work, from one run to the next.
        truth: Its label map, if there is one to score against.
    """

    name: str
    file: ImageFile
    series: int
    attempt: str
    truth: ImageFile | None = None


@dataclass(frozen=True)
class RunContext:
    """One run on one store.

    Attributes:
        token: Names the run.
        recipe: The digest of the settings that decide a result.
        model: The id of the shared model in the store, if the run uses one.
    """

    bucket: Bucket
    token: str
    settings: RunSettings
    recipe: str
    model: str | None

    def work(self, job: Job) -> str:
        """Where the job's progress is kept. A change of file, settings or model starts afresh."""
        return f"{WORK}/{job.attempt}/{digest([job.file.fingerprint, self.recipe, self.model])}"


def digest(value: Any) -> str:
    """A short name for a JSON value."""
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()


def truth_version(truth: ImageFile | None, settings: RunSettings) -> str | None:
    """Changes when a result's scores would."""
    return digest([truth.fingerprint, settings.ignore]) if truth else None
