"""What a store holds, as a numbered series of immutable entries.

An entry is put only if its number is free, so each commit is atomic, and a run that another has
overtaken cannot commit. A snapshot is an entry that repeats everything before it.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from texseg.errors import TexsegError
from texseg.storage.store.arrays import read_group, to_json, write_group
from texseg.storage.store.bucket import Bucket, StoreError

FORMAT = 2
_JOURNAL = "catalog"
_HARMLESS = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}  # in an empty folder
_READ_TRIES = 5


class Record(NamedTuple):
    """One image. From `group` on, the fields describe its last complete result, if it has one.

    Attributes:
        attempt: Set while the image waits for a result; it names the unfinished work.
        recipe: The digest of the settings that made the result.
        model: The id of the shared model that made it.
        truth: The fingerprint of the truth that it was scored against.
        way: How `auto` found its classes. None for the other methods, and in format 1.
    """

    name: str
    source: str
    series: int = 0
    status: Literal["done", "failed", "pending"] = "pending"
    error: str | None = None
    attempt: str | None = None
    group: str | None = None
    fingerprint: str | None = None
    size: int | None = None
    recipe: str | None = None
    model: str | None = None
    truth: str | None = None
    height: int | None = None
    width: int | None = None
    planes: int | None = None
    bands: int | None = None
    classes: int | None = None
    novelty: float | None = None
    seconds: float | None = None
    finished: str | None = None
    scores: dict[str, float] | None = None
    note: str | None = None
    way: str | None = None

    @property
    def pixels(self) -> int:
        return (self.height or 0) * (self.width or 0) * (self.planes or 0)


class Header(NamedTuple):
    """What holds for the whole store.

    Attributes:
        run: The run that wrote the entry.
        settings: What a run inherits.
        recipe: The digest of those settings that decide a result.
        model: The id of the shared model.
        fitted_on: The digest of the settings under which the store fitted that model, if it did.
    """

    run: str | None = None
    settings: dict[str, Any] | None = None
    recipe: str | None = None
    model: str | None = None
    fitted_on: str | None = None


@dataclass
class State:
    """The journal, up to entry `number`. The last snapshot is entry `base`."""

    header: Header = field(default_factory=Header)
    records: dict[str, Record] = field(default_factory=dict)
    number: int = 0
    base: int = 0

    def outdated(self, record: Record) -> bool:
        """Whether the image's result is due to be replaced, or made otherwise than new ones are."""
        current = (self.header.recipe, self.header.model)
        return bool(record.group and (record.attempt or (record.recipe, record.model) != current))

    def by_older_default(self, record: Record) -> bool:
        """Whether the image's result is up to date, but `auto` of format 1 found its classes."""
        settings = self.header.settings or {}
        changed = "method" not in settings and settings.get("preset") not in ("texture", "photo")
        return bool(changed and record.group and not record.way and not self.outdated(record))


def find_result(state: State, name: str) -> Record:
    """The record of an image that has a result."""
    record = state.records.get(name)
    if record is None:
        close = get_close_matches(name, state.records, n=1)
        remedy = f"the nearest is {close[0]!r}" if close else "open_catalog lists the names"
        raise TexsegError(f"the store has no image named {name!r}; {remedy}")
    if record.group is None:
        cause = f"it failed: {record.error}" if record.error else "it is pending"
        raise TexsegError(f"{name} has no result; {cause}")
    return record


def is_store(bucket: Bucket) -> bool:
    """True for a store that this release can use, false for an empty place. Refuses all else."""
    if bucket.folder and bucket.folder.is_file():
        raise TexsegError(f"{bucket.uri} is a file, not a texseg store; choose another path")
    try:
        if not set(bucket.children()) - _HARMLESS:
            return False
    except FileNotFoundError:
        return False
    try:
        version = format_of(bucket)
    except StoreError:
        raise
    except (FileNotFoundError, LookupError, TypeError, ValueError):
        raise TexsegError(
            f"{bucket.uri} holds something other than a texseg store; choose another path"
        ) from None
    if version > FORMAT:
        raise TexsegError(
            f"{bucket.uri} is a store of format {version}, but this texseg reads up to format "
            f"{FORMAT}; install a newer texseg"
        )
    return True


def format_of(bucket: Bucket) -> int:
    return int(read_group(bucket, "")["texseg"]["format"])


def create_store(bucket: Bucket) -> None:
    """Make an empty place, or a store of an earlier format, a store of this format."""
    bucket.make_folder()
    write_group(bucket, "", {"texseg": {"format": FORMAT}})
    write_group(bucket, "results", {})


def read_state(bucket: Bucket) -> State:
    """The state of a store, which a run may be writing to."""
    if not is_store(bucket):
        raise TexsegError(f"there is no texseg store at {bucket.uri}")
    for _ in range(_READ_TRIES):
        try:
            return _replay(bucket)
        except FileNotFoundError:
            continue  # a run has replaced the entries with a snapshot
        except StoreError:
            raise
        except (LookupError, TypeError, ValueError):
            break
    raise TexsegError(f"the folder {_JOURNAL} in {bucket.uri} is damaged; restore it from a copy")


def _replay(bucket: Bucket) -> State:
    keys = list(bucket.sizes(_JOURNAL))
    numbers = [int(stem) for key in keys if (stem := key[len(_JOURNAL) + 1 : -5]).isdigit()]
    if not numbers:
        return State()
    entries = [json.loads(bucket.get(_key(numbers[-1])))]
    while not entries[-1]["snapshot"]:
        entries.append(json.loads(bucket.get(_key(numbers[-1] - len(entries)))))
    state = State(Header(**entries[0]["header"]), {}, numbers[-1], numbers[-1] - len(entries) + 1)
    for entry in reversed(entries):
        for row in entry["rows"]:
            record = Record(**dict(zip(entry["columns"], row, strict=True)))
            state.records[record.name] = record
    return state


def append(
    bucket: Bucket, state: State, header: Header, records: Iterable[Record], snapshot: bool
) -> bool:
    """Commit an entry and apply it to `state`. False if another run has written since `state`."""
    changes = {record.name: record for record in records}
    snapshot = snapshot or not state.number
    entry = {
        "snapshot": snapshot,
        "header": header._asdict(),
        "columns": Record._fields,
        "rows": list((state.records | changes if snapshot else changes).values()),
    }
    key = _key(state.number + 1)
    # A snapshot frees the numbers before it, so a free number alone does not prove us the latest.
    if not bucket.create(key, to_json(entry)):
        return False
    if any(later[-5:] == ".json" for later in bucket.sizes(_JOURNAL, after=key)):
        return False
    state.header, state.number = header, state.number + 1
    state.records.update(changes)
    if snapshot:
        state.base = state.number
        bucket.delete(*(old for old in bucket.sizes(_JOURNAL) if old < key))
    return True


def _key(number: int) -> str:
    return f"{_JOURNAL}/{number:012d}.json"
