"""Tell whether the examples that taught a model have been edited."""

from hashlib import blake2b, file_digest

from texseg.settings import FitSettings
from texseg.storage.annotations.finding import Annotations, is_drawing
from texseg.storage.readers import ImageFile, Location
from texseg.storage.readers.content import files_of
from texseg.tasks.job import digest


def marks_version(settings: FitSettings, earlier: str) -> str:
    """Digests of the files' times and of their content. It is `earlier` if either is the same."""
    files = Annotations(Location.parse(settings.examples or "")).files
    field = settings.class_field if any(map(is_drawing, files)) else None
    times = digest([field, *((file.name, file.fingerprint) for file in files)])
    if earlier.startswith(times):
        return earlier
    content = digest([field, *((file.name, _content(file)) for file in files)])
    return earlier if earlier.endswith(content) else f"{times}-{content}"


def _content(file: ImageFile) -> list[str]:
    digests = []
    for place in files_of(file):
        with place.blamed(), place.open() as stream:
            digests.append(file_digest(stream, blake2b).hexdigest())  # type: ignore[call-overload]
    return digests
