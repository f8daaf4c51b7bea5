"""The driver's side of a run: it walks each image through the stages and commits the results."""

import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from texseg.errors import TexsegError
from texseg.storage.store.bucket import StoreError
from texseg.storage.store.journal import Record
from texseg.storage.store.saved import write_shared_model
from texseg.storage.store.writer import WORK, Writer, new_attempt
from texseg.tasks import process
from texseg.tasks.cluster.engine import Call, Engine, Script, WorkerDied
from texseg.tasks.commit import Result, StillBeingWritten, rescore
from texseg.tasks.discover import suffixed
from texseg.tasks.job import Job, RunContext, digest
from texseg.tasks.planning.inheritance import FITTING, remembered
from texseg.tasks.planning.plan import Plan, Todo, series_name
from texseg.tasks.progress import Watcher
from texseg.tasks.sources import series_in

_COMMIT_SECONDS = 1.0  # the most finished work that a kill can lose

Steps = Generator[Iterable[Call], list[Any], Result]


@dataclass
class Run:
    """One pass over a plan's images.

    Attributes:
        handled: The name of each image that was given a result or a failure.
        unsettled: How many files were still being written.
    """

    plan: Plan
    writer: Writer
    watcher: Watcher
    handled: list[str] = field(default_factory=list)
    unsettled: int = 0
    _uncommitted: dict[str, Record] = field(default_factory=dict)
    _scratch: list[str] = field(default_factory=list)  # to delete after the next commit
    _committed_at: float = 0.0

    def adopt_settings(self, todo: list[Todo], fitted: bool) -> list[Todo]:
        """Commit the settings and the model, and give each image to do an attempt."""
        plan, header = self.plan, self.writer.state.header
        model = plan.model_id
        fitted_on = header.fitted_on if model == header.model else None
        if plan.model and model != header.model:
            write_shared_model(plan.bucket, plan.model)
        todo = [
            each
            if each.record.attempt or each.reason == "to score"
            else each._replace(record=each.record._replace(attempt=new_attempt()))
            for each in todo
        ]
        # An attempt is void if its image has gone back to what its result was made from.
        waiting, sources = {each.record.name for each in todo}, {file.uri for file in plan.files}
        void = [
            record._replace(attempt=None)
            for record in self.writer.state.records.values()
            if record.attempt and record.source in sources and record.name not in waiting
        ]
        self.writer.commit(
            [*(each.record for each in todo), *void],
            settings=remembered(plan.settings),
            recipe=plan.recipe,
            model=model,
            fitted_on=digest(remembered(plan.settings, FITTING)) if fitted else fitted_on,
        )
        return todo

    def process(self, engine: Engine, todo: list[Todo]) -> None:
        plan = self.plan
        context = RunContext(
            plan.bucket, self.writer.run, plan.settings, plan.recipe, plan.model_id
        )
        self.watcher.start("segment", len(todo))
        engine.add(self._script(engine, context, each) for each in todo)
        try:
            engine.run(tick=self._commit_if_due)
        except KeyboardInterrupt:
            self._commit()
            raise
        self._commit()

    def _script(self, engine: Engine, context: RunContext, todo: Todo) -> Script:
        record, file, reason = todo
        share = [1.0]  # of the image, that the watcher has yet to hear of
        count = 1
        try:
            truth = self.plan.truth_of(file, record)
            if reason == "to score":
                again = partial(rescore, context.bucket, str(record.group), truth, context.settings)
                (result,) = yield [Call("measure", again, file.size)]
            else:
                job = Job(record.name, file, record.series, str(record.attempt), truth)
                result = yield from self._stages(context, job, share)
            count = result.pop("series_count", 1)
            record = record._replace(**result, status="done", error=None, attempt=None)
        except StoreError:
            raise
        except StillBeingWritten:
            self.unsettled += 1
            self.watcher.advance(share[0])
            return
        except TexsegError as error:
            record = record._replace(status="failed", error=str(error), attempt=None)
            count = 0 if isinstance(error, WorkerDied) else (yield from _count_series(todo))
            if record.group and record.series >= count > 0:
                record = record._replace(
                    status="done",
                    error=None,
                    fingerprint=file.fingerprint,
                    note="no longer in its file",
                )
        self._uncommitted[record.name] = record
        self.handled.append(record.name)
        further = self._further_series(todo, count) if record.series == 0 and count > 1 else []
        engine.add(self._script(engine, context, each) for each in further)
        is_new = record.status == "done" and reason != "to score"
        self.watcher.advance(share[0], int(share[0] * record.pixels) * is_new, len(further))

    def _stages(self, context: RunContext, job: Job, share: list[float]) -> Steps:
        (begun,) = yield [Call("segment", partial(process.begin, context, job), job.file.size)]
        if isinstance(begun, dict):
            return begun
        layout, done = begun
        parts = layout.grid.parts

        def advance() -> None:
            share[0] -= 1 / len(parts)
            self.watcher.advance(1 / len(parts), layout.grid.pixels // len(parts))

        if finished := sum(step.startswith("label") for step in done):
            self.watcher.say(f"{job.name}: resuming after {finished} of {len(parts)} tiles")
            share[0] -= finished / len(parts)
            self.watcher.advance(finished / len(parts))
        yield (
            Call("ingest", partial(process.ingest_part, layout, index), 0)
            for index in layout.ingest_parts
            if f"ingest-{index}" not in done
        )
        surveyed = yield (
            Call("survey", partial(process.survey_part, layout, part))
            for part in layout.survey_parts("fit" in done)
        )
        (tree,) = yield [Call("fit", partial(process.fit_image, layout, "fit" in done, surveyed))]
        yield (
            Call("label", partial(process.label_part, layout, index, tree), then=advance)
            for index in parts
            if f"label-{index}" not in done
        )
        (result,) = yield [Call("measure", partial(process.measure_image, layout))]
        self._scratch.append(f"{WORK}/{job.attempt}")
        return dict(result)

    def _further_series(self, first: Todo, count: int) -> list[Todo]:
        """The other images in a file, that have no record yet. They are committed with it."""
        further, records, source = [], self.writer.state.records, first.record.source
        for series in range(1, count):
            name = series_name(first.record.name, series)
            if name in records and records[name].source != source:
                name = suffixed(name, source)
            if name not in records:
                record = Record(name, source, series, attempt=new_attempt())
                self._uncommitted[name] = record
                further.append(Todo(record, first.file, "new"))
        return further

    def _commit_if_due(self) -> None:
        if time.monotonic() - self._committed_at > _COMMIT_SECONDS:
            self._commit()

    def _commit(self) -> None:
        if self._uncommitted:
            records, self._uncommitted = self._uncommitted, {}
            self.writer.commit(records.values())
            self._committed_at = time.monotonic()
            while self._scratch:
                self.plan.bucket.delete_below(self._scratch.pop())


def _count_series(todo: Todo) -> Generator[Iterable[Call], list[Any], int]:
    """How many images the file of a failed one holds; 0 if it cannot be opened."""
    try:
        (count,) = yield [Call("segment", partial(series_in, todo.file), 0)]
    except TexsegError:
        return 0
    return int(count)
