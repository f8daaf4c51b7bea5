"""The one run that may write to a store: its commits, and the clearing of debris."""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from texseg.storage.store import lock
from texseg.storage.store.bucket import Bucket, StoreError
from texseg.storage.store.debris import (
    MODELS,
    Disagreement,
    check_agreement,
    delete_debris,
    find_debris,
)
from texseg.storage.store.journal import (
    FORMAT,
    RESULTS,
    Record,
    State,
    append,
    create_store,
    entry_numbers,
    format_of,
    is_store,
    read_state,
)

_SNAPSHOT_EVERY = 500  # entries, so that reading the catalog stays quick during a long run


def new_attempt() -> str:
    return secrets.token_hex(8)


def group_path(attempt: str, run: str) -> str:
    """Where `run` writes a result. No other run starts one there, so a stale run spoils nothing."""
    return f"{RESULTS}/{attempt}-{run}"


def idle_state(bucket: Bucket, say: Callable[[str], None] = lambda _: None) -> State:
    """The state of a store, or of an empty place, once no run is writing to it.

    Refuses a store whose journal and groups disagree.
    """
    if not is_store(bucket):
        return State()
    state, ended = read_state(bucket), None
    while (run := state.header.run) != ended and lock.holder_of(bucket, run):
        lock.wait_until_dead(bucket, run, say)
        state, ended = read_state(bucket), run
    try:
        check_agreement(bucket, state)
    except Disagreement:
        if entry_numbers(bucket, after=state.number):  # another run has started meanwhile
            return idle_state(bucket, say)
        raise
    return state


@dataclass(frozen=True)
class Writer:
    """Holds the lock on a store. `state` follows its commits.

    Attributes:
        models: The shared models that the journal named at the start. Other files are not ours.
    """

    bucket: Bucket
    state: State
    run: str
    models: frozenset[str]

    def commit(self, records: Iterable[Record] = (), snapshot: bool = False, **header: Any) -> None:
        """Record images and change fields of the header, all or nothing."""
        is_due = self.state.number - self.state.base >= _SNAPSHOT_EVERY
        self._append(records, header, snapshot or is_due)

    def tidy(self, forget: Collection[str] = ()) -> None:
        """Compact the journal without the records to `forget`, and delete what it is past."""
        debris = find_debris(self.bucket, self.state, forget)
        locks = [
            key
            for key in self.bucket.children(lock.LOCKS)
            if lock.LOCK.fullmatch(key, len(lock.LOCKS) + 1) and self.run not in key
        ]
        for name in forget:
            del self.state.records[name]
        self._append((), {}, snapshot=True)  # proves that the lists were made under our lock
        delete_debris(self.bucket, debris)
        unused = self.models - models_in(self.state)
        self.bucket.delete(*locks, *(f"{MODELS}/{model}.npz" for model in unused))

    def _append(self, records: Iterable[Record], changes: dict[str, Any], snapshot: bool) -> None:
        header = self.state.header._replace(run=self.run, **changes)
        if not append(self.bucket, self.state, header, records, snapshot):
            raise StoreError(
                f"another run holds the lock on {self.bucket.uri}, so this one has stopped; "
                "run it again when the other has ended"
            )


@contextmanager
def writing(bucket: Bucket, state: State, snapshot: bool = False) -> Iterator[Writer]:
    """Take the lock on a store whose `idle_state` was `state`, creating the store if need be.

    Args:
        snapshot: Write all of `state`, as it is not what the journal gives.
    """
    if not state.number or format_of(bucket) < FORMAT:
        create_store(bucket)
    writer = Writer(bucket, state, secrets.token_hex(4), models_in(state))
    with lock.heartbeat(bucket, writer.run):
        writer.commit(snapshot=snapshot)
        yield writer


def models_in(state: State) -> frozenset[str]:
    """The ids of the shared models that the store uses."""
    named = {record.model for record in state.records.values()} | {state.header.model}
    return frozenset(filter(None, named))
