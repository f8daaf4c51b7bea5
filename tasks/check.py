"""Verify a store against its checksums."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from texseg.storage.store.bucket import Bucket, Damaged
from texseg.storage.store.debris import is_accounted_for
from texseg.storage.store.journal import State, read_state, result_groups
from texseg.storage.store.saved import load_model
from texseg.storage.store.verify import verify_result
from texseg.storage.store.writer import models_in
from texseg.tasks.discover import Input
from texseg.tasks.progress import Watcher

_THREADS = min(os.cpu_count() or 1, 8)  # reading and decoding release the GIL
_BATCH = 256  # results that are handed to the threads at once


@dataclass
class Checkup:
    """What a check found, before any repair.

    Attributes:
        results, chunks: How many were sound.
        damaged: What is wrong with each damaged result, by the image's name.
        faults: What is wrong with the catalog and the shared models.
        repairs: What was done about it.
    """

    results: int = 0
    chunks: int = 0
    damaged: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)

    @property
    def is_sound(self) -> bool:
        return not (self.damaged or self.faults)


def check(store: Input, *, repair: bool = False, watcher: Watcher | None = None) -> Checkup:
    """Verify every chunk and model of a store, and that its catalog names its results.

    Args:
        repair: Rebuild the catalog from the results, and mark damaged ones for the next run to
            renew. It needs no source, and deletes nothing.
    """
    bucket, watcher = Bucket.at(store), watcher or Watcher()
    if repair:
        from texseg.tasks.repair import repair_store

        return repair_store(bucket, watcher)
    try:
        state = read_state(bucket)
    except Damaged as error:
        groups = {group: group for group in result_groups(bucket)}
        found = checkup_of(groups, dict(verify_groups(bucket, list(groups), watcher)))
        found.faults.append(error.finding)
        return found
    groups = {name: record.group for name, record in state.records.items() if record.group}
    present = result_groups(bucket)
    outcomes = dict(verify_groups(bucket, list(groups.values()), watcher))
    models = damaged_models(bucket, models_in(state))
    state = read_state(bucket)  # a run may have replaced some of them meanwhile
    named = {record.group for record in state.records.values()}
    found = checkup_of({name: group for name, group in groups.items() if group in named}, outcomes)
    found.faults += [models[model] for model in sorted(models_in(state) & models.keys())]
    found.faults += unknown_groups(bucket, state, set(present) - named)
    return found


def verify_groups(
    bucket: Bucket, groups: list[str], watcher: Watcher
) -> Iterator[tuple[str, int | str]]:
    """Each group with its number of chunks or, if it is damaged, with what is wrong."""
    watcher.start("check", len(groups))
    waiting = iter(groups)
    with ThreadPoolExecutor(_THREADS) as threads:
        while batch := list(islice(waiting, _BATCH)):
            for outcome in zip(batch, threads.map(partial(_verify, bucket), batch), strict=True):
                watcher.advance(1)
                yield outcome


def checkup_of(groups: dict[str, str], outcomes: dict[str, int | str]) -> Checkup:
    """From each image's group, and what `verify_groups` found in it."""
    found = Checkup()
    for name, group in sorted(groups.items()):
        if isinstance(outcome := outcomes[group], str):
            found.damaged[name] = outcome
        else:
            found.results, found.chunks = found.results + 1, found.chunks + outcome
    return found


def damaged_models(bucket: Bucket, models: Iterable[str]) -> dict[str, str]:
    """What is wrong with each of these shared models that is not sound."""
    faults = {}
    for model in models:
        try:
            load_model(bucket, model, None)
        except Damaged as error:
            faults[model] = error.finding
    return faults


def unknown_groups(bucket: Bucket, state: State, unnamed: Iterable[str]) -> list[str]:
    unknown = (group for group in sorted(unnamed) if not is_accounted_for(bucket, state, group))
    return [f"{group} is a result that the catalog lacks" for group in unknown]


def _verify(bucket: Bucket, group: str) -> int | str:
    try:
        return verify_result(bucket, group)
    except Damaged as error:
        return error.finding
