"""The one run that may write to a store: its commits, and the clearing of debris."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from texseg.storage.store import lock
from texseg.storage.store.bucket import Bucket, StoreError
from texseg.storage.store.journal import (
    FORMAT,
    Record,
    State,
    append,
    create_store,
    format_of,
    is_store,
    read_state,
)

RESULTS, WORK, MODELS = "results", "work", "models"
_SNAPSHOT_EVERY = 500  # entries, so that reading the catalog stays quick during a long run


def new_attempt() -> str:
    return secrets.token_hex(8)


def group_path(attempt: str, run: str) -> str:
    """Where `run` writes a result. No other run starts one there, so a stale run spoils nothing."""
    return f"{RESULTS}/{attempt}-{run}"


def idle_state(bucket: Bucket, say: Callable[[str], None] = lambda _: None) -> State:
    """The state of a store, or of an empty place, once no run is writing to it."""
    if not is_store(bucket):
        return State()
    state, ended = read_state(bucket), None
    while (run := state.header.run) != ended and lock.holder_of(bucket, run):
        lock.wait_until_dead(bucket, run, say)
        state, ended = read_state(bucket), run
    return state


@dataclass(frozen=True)
class Writer:
    """Holds the lock on a store. `state` follows its commits."""

    bucket: Bucket
    state: State
    run: str

    def commit(self, records: Iterable[Record] = (), **header: Any) -> None:
        """Record images and change fields of the header, all or nothing."""
        self._append(records, header, self.state.number - self.state.base >= _SNAPSHOT_EVERY)

    def tidy(self, forget: Iterable[str] = ()) -> None:
        """Compact the journal without the records to `forget`, and delete all that none names."""
        for name in forget:
            del self.state.records[name]
        records, bucket = self.state.records.values(), self.bucket
        attempts = {record.attempt for record in records}
        models = {record.model for record in records} | {self.state.header.model}
        keep = {record.group for record in records} | {f"{RESULTS}/zarr.json"}
        groups = [
            path
            for path in bucket.children(RESULTS) + bucket.children(WORK)
            if path not in keep and path.partition("/")[2].partition("-")[0] not in attempts
        ]
        files = [key for key in bucket.children(MODELS) if _stem(key) not in models]
        files += [key for key in bucket.children(lock.LOCKS) if _stem(key) != self.run]
        self._append((), {}, snapshot=True)  # proves that the lists were made under our lock
        for path in groups:
            bucket.delete(f"{path}/zarr.json")  # first, so that no reader opens half a group
            bucket.delete_below(path)
        bucket.delete(*files)
        bucket.discard_unfinished(".", "*")

    def _append(self, records: Iterable[Record], changes: dict[str, Any], snapshot: bool) -> None:
        header = self.state.header._replace(run=self.run, **changes)
        if not append(self.bucket, self.state, header, records, snapshot):
            raise StoreError(
                f"another run holds the lock on {self.bucket.uri}, so this one has stopped; "
                "run it again when the other has ended"
            )


@contextmanager
def writing(bucket: Bucket, state: State) -> Iterator[Writer]:
    """Take the lock on a store whose `idle_state` was `state`, creating the store if need be."""
    if not state.number or format_of(bucket) < FORMAT:
        create_store(bucket)
    writer = Writer(bucket, state, secrets.token_hex(4))
    with lock.heartbeat(bucket, writer.run):
        writer.commit()
        yield writer


def _stem(key: str) -> str:
    return key.partition("/")[2].partition(".")[0]
