"""Rebuild a store's catalog from its results, and mark the damaged ones as due."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from texseg.errors import TexsegError
from texseg.settings import RunSettings, checked
from texseg.storage.readers.listing import stat_file
from texseg.storage.store import lock
from texseg.storage.store.bucket import Bucket, Damaged
from texseg.storage.store.debris import entry_of, is_accounted_for
from texseg.storage.store.journal import (
    Header,
    Record,
    State,
    create_store,
    entry_numbers,
    is_store,
    read_state,
    replay,
    result_groups,
)
from texseg.storage.store.verify import read_result
from texseg.storage.store.writer import models_in, writing
from texseg.tasks.check import Checkup, checkup_of, damaged_models, unknown_groups, verify_groups
from texseg.tasks.commit import record_of
from texseg.tasks.job import digest
from texseg.tasks.planning.inheritance import DECISIVE, FITTING, remembered
from texseg.tasks.progress import Watcher


class _Found(NamedTuple):
    """A result as its own group describes it. `age` puts later ones after earlier ones."""

    record: Record
    header: Header
    age: tuple[int, str]


def repair_store(bucket: Bucket, watcher: Watcher) -> Checkup:
    """All of the repair is one commit, so one that is cut short can be made again."""
    with suppress(Damaged):
        if not is_store(bucket):
            raise TexsegError(f"there is no texseg store at {bucket.uri}")
    for run in lock.runs_with_locks(bucket):
        lock.wait_until_dead(bucket, run, watcher.say)
    state, faults = _what_is_left(bucket)
    present = set(result_groups(bucket))
    named = {record.group for record in state.records.values() if record.group}
    if not faults:
        faults += unknown_groups(bucket, state, present - named)
    outcomes = dict(verify_groups(bucket, sorted(present | named), watcher))

    last = state.number
    adopted = _results_to_adopt(bucket, state, present - named, outcomes)
    _adopt(state, adopted)
    groups = {name: record.group for name, record in state.records.items() if record.group}
    found = checkup_of(groups, outcomes)
    models = damaged_models(bucket, models_in(state))
    found.faults = [*faults, *models.values()]
    for name, group in groups.items():
        record = state.records[name]
        state.records[name] = _marked(record, found.damaged.get(name), group in present)
    if state.header.model in models:
        state.header = state.header._replace(model=None, fitted_on=None)
        remedy = "pass it again with --model" if state.header.given_model else "it is learnt again"
        found.repairs.append(f"Dropped the shared model; in the next run, {remedy}")
    # The new snapshot must come after every entry, and after all that any result has heard of.
    entries = (each.age[0] for group in present - named if (each := _described(bucket, group)))
    state.number = max([last, *entry_numbers(bucket), *entries])
    create_store(bucket)
    bucket.flush(str(each.record.group) for each in adopted)
    with writing(bucket, state, snapshot=True):
        found.repairs += [f"Put {len(adopted):,} of the results back in the catalog"] * bool(
            adopted
        )
        found.repairs += [f"Marked {len(found.damaged):,} for the next run to renew"] * bool(
            found.damaged
        )
    for group in sorted(present - set(groups.values())) if faults else ():
        if not _described(bucket, group):
            found.repairs.append(f"Left out {group}: it is unfinished, or its metadata is lost")
    return found


def _what_is_left(bucket: Bucket) -> tuple[State, list[str]]:
    """The latest state that the journal still gives in full, and what is wrong with it."""
    try:
        return read_state(bucket), []
    except Damaged as error:
        for number in reversed(entry_numbers(bucket)):
            with suppress(FileNotFoundError, Damaged):
                return replay(bucket, number), [error.finding]
        return State(), [error.finding]


def _results_to_adopt(
    bucket: Bucket, state: State, unnamed: set[str], outcomes: dict[str, int | str]
) -> list[_Found]:
    """For each image whose result the journal lacks or has lost: the latest, if it can be sound."""
    best: dict[str, tuple[bool, tuple[int, str], _Found]] = {}
    for group in sorted(unnamed):
        if found := _described(bucket, group):
            name, is_sound = found.record.name, isinstance(outcomes[group], int)
            current = state.records[name].group if name in state.records else None
            is_lost = current and isinstance(outcomes[current], str)
            if (is_lost and is_sound) or not is_accounted_for(bucket, state, group):
                rank = is_sound, found.age, found
                best[name] = max(best.get(name, rank), rank, key=lambda each: each[:2])
    return [found for *_, found in best.values()]


def _adopt(state: State, adopted: list[_Found]) -> None:
    """The settings become those of the latest result, unless the journal's are later."""
    if not adopted:
        return
    latest = max(adopted, key=lambda found: found.age)
    if not 0 < latest.age[0] <= state.number:
        state.header = latest.header
    images = {(found.record.source, found.record.series) for found in adopted}
    for record in list(state.records.values()):
        if not record.group and (record.source, record.series) in images:
            del state.records[record.name]  # it may have had another name
    state.records.update((found.record.name, found.record) for found in adopted)


def _described(bucket: Bucket, group: str) -> _Found | None:
    try:
        attrs, info = read_result(bucket, group)
    except Damaged:
        return None
    record, header = record_of(group, attrs, info), _header_of(attrs)
    if not record.finished and (entry := stat_file(bucket.location.child(f"{group}/zarr.json"))):
        written = datetime.fromtimestamp(entry.modified, UTC)
        record = record._replace(finished=written.isoformat(timespec="seconds"))
    age = entry_of(attrs), str(record.finished)
    return _Found(record._replace(recipe=header.recipe), header, age)


def _header_of(attrs: dict[str, Any]) -> Header:
    """The journal's header when a result was made. Format 1 gives only its settings."""
    settings, run = checked(RunSettings, attrs["settings"]), attrs.get("run", {})
    taught_on = digest(remembered(settings, FITTING)) if settings.examples else None
    return Header(
        settings=remembered(settings),
        recipe=digest(remembered(settings, DECISIVE)),
        model=attrs["model"],
        fitted_on=run.get("fitted_on", taught_on),
        given_model=run.get("given_model"),
    )


def _marked(record: Record, damage: str | None, is_present: bool) -> Record:
    """A damaged result is kept until it has been renewed, as much of it may still be read."""
    if not is_present:
        return Record(record.name, record.source, record.series, damage=damage)
    if damage:
        return record.done()._replace(status="pending", damage=damage)
    return record.done()._replace(damage=None) if record.damage else record
