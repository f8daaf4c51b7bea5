"""Decide what a run has to do, from the inputs and what the store already holds."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from texseg.errors import TexsegError
from texseg.read_settings import ReadSettings
from texseg.settings import MethodSettings, RunSettings, checked, settings_text, values_of
from texseg.storage.model import Model
from texseg.storage.readers import ImageFile, Location
from texseg.storage.readers.finding import Finder
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import Record, State, is_store, read_state
from texseg.storage.store.saved import read_model, read_saved
from texseg.storage.store.writer import idle_state
from texseg.tasks.discover import discover, suffixed
from texseg.tasks.job import digest, truth_version
from texseg.tasks.planning.inheritance import DECISIVE, FITTING, differences, inherit, remembered
from texseg.tasks.progress import Watcher

Reason = Literal[
    "new", "changed", "other settings", "failed before", "unfinished", "to score", "older default"
]


class NoImages(TexsegError):
    """The inputs and the store are both empty."""


class Todo(NamedTuple):
    """An image to process, under the name in its record."""

    record: Record
    file: ImageFile
    reason: Reason


@dataclass
class Plan:
    """What was found, and the settings in force.

    Attributes:
        model: The shared model: the one to label with or, if `must_fit`, the one to succeed.
        changes: Records that the store does not have yet: new images, and moved ones.
        skipped: How many files are no part of the run, by reason.
    """

    bucket: Bucket
    state: State
    settings: RunSettings
    files: list[ImageFile]
    model: Model | None
    must_fit: bool
    changes: list[Record]
    skipped: Counter[str]

    @cached_property
    def recipe(self) -> str:
        return digest(remembered(self.settings, DECISIVE))

    @property
    def model_id(self) -> str | None:
        return self.model.id if self.model else None

    def by_source(self) -> dict[str, list[Record]]:
        """The records of each source, as they will be once the `changes` are committed."""
        records: dict[str, list[Record]] = {}
        for record in (self.state.records | {each.name: each for each in self.changes}).values():
            records.setdefault(record.source, []).append(record)
        return records

    def todo(self) -> Iterator[Todo]:
        """Every image that has no result, or not the one that this run would give it."""
        records = self.by_source()
        wanted = self.recipe, "to be fitted" if self.must_fit else self.model_id
        for file in self.files:
            for record in records[file.uri]:
                if record.status == "failed":
                    yield Todo(record, file, "failed before")
                elif record.group is None:
                    yield Todo(record, file, "unfinished" if record.attempt else "new")
                elif record.fingerprint != file.fingerprint:
                    yield Todo(record, file, "changed")
                elif (record.recipe, record.model) != wanted:
                    yield Todo(record, file, "other settings")
                elif self._renews(record):
                    yield Todo(record, file, "older default")
                elif truth_version(self.truth_of(file, record), self.settings) not in (
                    None,
                    record.truth,
                ):
                    yield Todo(record, file, "to score")

    def _renews(self, record: Record) -> bool:
        """A result of the older default is done again if asked, or if that was once begun."""
        if record.way or record.model:
            return False
        idle = record._replace(attempt=None)
        return self.state.by_older_default(idle) and bool(self.settings.overwrite or record.attempt)

    def lost(self) -> list[str]:
        """The images that never had a result, and whose files are gone from the disk."""
        sources = {file.uri for file in self.files}
        return [
            record.name
            for record in self.state.records.values()
            if not (record.group or record.source in sources or "://" in record.source)
            and not os.path.lexists(record.source)
        ]

    def truth_of(self, file: ImageFile, record: Record) -> ImageFile | None:
        if not self.settings.truth:
            return None
        folder, finder = self.truth_folder
        place = folder.find(series_name(own_name(file), record.series))
        return place and finder.one(place)

    @cached_property
    def truth_folder(self) -> tuple[Any, Finder]:
        from texseg.storage.readers.truth import TruthFolder

        return TruthFolder(str(self.settings.truth)), Finder()


def make_plan(inputs: Sequence[str], store: str, given: RunSettings, watcher: Watcher) -> Plan:
    """Find the images and settle the settings. Nothing is written."""
    bucket = Bucket.at(store)
    if given.dry_run:
        state = read_state(bucket) if is_store(bucket) else State()
    else:
        state = idle_state(bucket, watcher.say)
    renamed = _as_textures(state) if given.preset == "texture" else []
    header, records = state.header, state.records.values()
    stored = header.settings or {}
    model = read_saved(given.model) if given.model else None
    settings = inherit(given, stored, model)
    now, asked = remembered(settings), given.model_fields_set
    if inherited := {name: now[name] for name in now if name in stored and name not in asked}:
        watcher.say(f"From the store: {settings_text(inherited)}")
    files, skipped = find_images(inputs, settings, store)
    if not files and not records:
        raise NoImages(no_images(inputs, skipped))

    conflicts = differences(stored, settings)
    must_fit = False
    if model and header.model not in (None, model.id):
        conflicts.append(f"the model {header.model}, not {model.id}")
    elif settings.shared and not model:
        model = read_model(bucket, header.model, None) if header.model else None
        must_fit = bool(files) and (not model or given.refit or _is_stale(model, state, settings))
    plan = Plan(bucket, state, settings, files, model, must_fit, renamed, skipped)
    plan.changes += _moved(plan) if settings.moved_from else []
    plan.changes += list(_new_records(plan))
    if conflicts and not (given.overwrite or _only_refits(given, conflicts)):
        _refuse_to_replace(plan, conflicts)
    if settings.truth:
        _ = plan.truth_folder  # refuses one that is missing
    if settings.examples and must_fit:
        discover([settings.examples], ReadSettings())  # likewise
    return plan


def find_images(
    inputs: Sequence[str], settings: Any, store: str | None = None
) -> tuple[list[ImageFile], Counter[str]]:
    """The image files, without label maps that lie among them; and a count of the rest."""
    found = discover(inputs, settings, store=store)
    files, skipped = found.files, Counter(found.skipped)
    for option in ("truth", "examples"):
        if folder := getattr(settings, option, None):
            inside = f"{Location.parse(folder).uri}/"
            if others := [file for file in files if not file.uri.startswith(inside)]:
                skipped[f"in the folder of --{option}"] = len(files) - len(others)
                files = others
    return files, +skipped


def no_images(inputs: Sequence[str], skipped: Counter[str]) -> str:
    places = ", ".join(Location.parse(each).uri for each in inputs[:3]) or "no input"
    reasons = "".join(f"; {count} skipped: {reason}" for reason, count in skipped.items())
    return f"found no images in {places}{reasons}"


def own_name(file: ImageFile) -> str:
    """A file's path below its input, without the suffix that sets it apart from a namesake."""
    return file.name.removesuffix(suffixed("", file.uri))


def series_name(name: str, series: int) -> str:
    return f"{name}#{series}" if series else name


def _as_textures(state: State) -> list[Record]:
    """Say in `state` that a store was made with preset="texture", if that was its default.

    Returns the records that have changed.
    """
    header, stored = state.header, state.header.settings or {}
    results = [record for record in state.records.values() if record.group]
    if "preset" in stored or not results or any(record.way for record in results):
        return []
    settings = checked(RunSettings, stored | {"preset": "texture"})
    recipe = digest(remembered(settings, DECISIVE))
    fitted_on = header.fitted_on and digest(remembered(settings, FITTING))
    state.header = header._replace(
        settings=remembered(settings), recipe=recipe, fitted_on=fitted_on
    )
    renamed = [each._replace(recipe=recipe) for each in results if each.recipe == header.recipe]
    state.records.update({record.name: record for record in renamed})
    return renamed


def _is_stale(model: Model, state: State, settings: RunSettings) -> bool:
    """Whether the settings that the store's model was learnt under have changed."""
    if state.header.fitted_on:
        return state.header.fitted_on != digest(remembered(settings, FITTING))
    same_method = values_of(MethodSettings, model.settings) == values_of(MethodSettings, settings)
    return not same_method or bool(settings.examples)


def _only_refits(given: RunSettings, conflicts: list[str]) -> bool:
    return given.refit and all(each.startswith("examples=") for each in conflicts)


def _moved(plan: Plan) -> list[Record]:
    """The records of files that were under `moved_from`, pointing to where they are now."""
    records, old = plan.by_source(), Location.parse(str(plan.settings.moved_from))
    pairs = [
        (record, file)
        for file in plan.files
        if file.uri not in records
        for record in records.get(old.child(own_name(file)).uri) or records.get(old.uri) or ()
    ]
    if not pairs and not any(file.uri in records for file in plan.files):
        raise TexsegError(
            f"the store has none of these images under {old}; the catalog's source column shows "
            "where they were"
        )
    # A copy gives every file a new time. If the times were kept, a new one is a real change.
    times_kept = any(record.fingerprint == file.fingerprint for record, file in pairs)
    return [
        record._replace(
            source=file.uri,
            fingerprint=record.fingerprint
            if times_kept or record.size != file.size
            else file.fingerprint,
        )
        for record, file in pairs
    ]


def _new_records(plan: Plan) -> Iterator[Record]:
    known, taken = plan.by_source(), plan.state.records
    for file in plan.files:
        if file.uri not in known:
            name = suffixed(own_name(file), file.uri) if file.name in taken else file.name
            yield Record(name, file.uri)


def _refuse_to_replace(plan: Plan, conflicts: list[str]) -> None:
    sources = {file.uri for file in plan.files}
    results = [record for group in plan.by_source().values() for record in group if record.group]
    if not results:
        return
    replaced = sum(record.source in sources for record in results)
    rest = len(results) - replaced
    others = f" and mark {rest} as outdated" if rest else ""
    raise TexsegError(
        f"{plan.bucket.uri} was made with {'; '.join(conflicts)}. Pass --overwrite to replace "
        f"{replaced} result{'s' * (replaced != 1)}{others}, or write to another store"
    )
