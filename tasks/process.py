"""What workers do for one image. A small one takes one call; a large one, a call for each part.

A large image keeps its layout, and a note of each finished part, under `work/` in the store, so
that another run can take it up where this one stopped.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from texseg.activities import activity
from texseg.methods.sampling import Survey
from texseg.storage.model import Model
from texseg.storage.readers import ImageInfo, Source
from texseg.storage.store.arrays import to_json
from texseg.storage.store.saved import read_model, write_own_model
from texseg.storage.store.schema import MAPS, PIXELS, ResultGroup
from texseg.storage.store.writer import group_path
from texseg.tasks.commit import Result, seal
from texseg.tasks.fit import SurveyPart, fit_sample, sample_stack, survey_parts, survey_stack
from texseg.tasks.ingest import copy_pixels, ingested, row_bands
from texseg.tasks.job import Job, RunContext
from texseg.tasks.label import label_tile
from texseg.tasks.measure import Tally, Timings
from texseg.tasks.sources import calibrated, open_for, preloaded, probe
from texseg.tasks.threads import one_blas_thread
from texseg.tasks.tiling import CHUNK, Grid, Tile

Surveyed = tuple[Survey, Timings]


@dataclass(frozen=True)
class Layout:
    """Where and how one image's result is being written. It holds until the image is done.

    Attributes:
        copy: The path of the group that the pixels are copied to, unless they are read in place.
    """

    run: RunContext
    job: Job
    info: ImageInfo
    grid: Grid
    path: str
    copy: str | None

    @property
    def group(self) -> ResultGroup:
        return ResultGroup(self.run.bucket, self.path, self.info, self.grid.chunk)

    @property
    def pixels(self) -> ResultGroup:
        return ResultGroup(self.run.bucket, str(self.copy), self.info, CHUNK)

    @property
    def ingest_parts(self) -> range:
        if self.copy is None:
            return range(0)
        return range(1) if self.info.sequential else Grid.over(self.info).parts

    def survey_parts(self, fitted: bool) -> list[SurveyPart]:
        needs_sample = self.run.settings.keep or not (fitted or self.run.model)
        return survey_parts(self.info) if needs_sample else []

    def note(self, name: str) -> str:
        """The key of the note that says a step is finished."""
        return f"{self.run.work(self.job)}/notes/{name}"


def is_small(grid: Grid) -> bool:
    """Whether an image is done in one call, from memory."""
    return len(grid.parts) == 1 or grid.pixels <= CHUNK**2


def begin(run: RunContext, job: Job) -> Result | tuple[Layout, set[str]]:
    """Do all of a small image. For a large one, return its layout and the steps already done."""
    timings = Timings()
    with timings.of("ingest"):
        source = _open(run, job)
    with source:
        info, path = source.info, group_path(job.attempt, run.token)
        copy = path if run.settings.pixels else None
        taught = bool(run.model) and read_model(run.bucket, run.model, None).way == "taught"
        grid = Grid.for_labelling(info, run.settings, taught=taught)
        layout = Layout(run, job, info, grid, path, copy)
        if is_small(grid):
            return _process_whole(layout, preloaded(source), timings)
    return _start_or_resume(layout)


def ingest_part(layout: Layout, index: int) -> None:
    timings, info = Timings(), layout.info
    with timings.of("ingest"), _open(layout.run, layout.job) as source:
        if info.sequential:
            tiles = [
                band for plane in info.each_plane() for band in row_bands(layout.pixels, plane)
            ]
        else:
            tiles = Grid.over(info).part(index)
        for tile in tiles:
            copy_pixels(source, layout.pixels, tile)
    _leave_note(layout, f"ingest-{index}", timings)


def survey_part(layout: Layout, part: SurveyPart) -> Surveyed:
    timings = Timings()
    with timings.of("fit"), _pixels(layout) as source:
        (found,) = survey_stack(source, [part])
    return found, timings


def fit_image(layout: Layout, fitted: bool, surveyed: Sequence[Surveyed]) -> Any:
    """Fit the image's model unless it is `fitted`. Returns the tree that kept features need."""
    timings, surveys = Timings(), [found for found, _ in surveyed]
    with _pixels(layout) as source:
        if not fitted:
            for _, spent in surveyed:
                timings.add(spent)
            with timings.of("fit"):
                _fit(layout, source, surveys)
            _leave_note(layout, "fit", timings)
        return _global_tree(layout, source, surveys)


def label_part(layout: Layout, index: int, tree: Any) -> None:
    timings, run = Timings(), layout.run
    model = read_model(run.bucket, run.model, None if run.model else layout.path)
    with _pixels(layout) as source:
        tally = _label(layout, source, model, tree, layout.grid.part(index), timings)
    _leave_note(layout, f"label-{index}", timings, tally)


def measure_image(layout: Layout) -> Result:
    """Add up the notes of every part, and seal the result."""
    timings, tally, bucket = Timings(), Tally(), layout.run.bucket
    steps = [f"ingest-{index}" for index in layout.ingest_parts]
    for step in [*steps, "fit", *(f"label-{index}" for index in layout.grid.parts)]:
        note = json.loads(bucket.get(layout.note(step)))
        timings.add(note["timings"])
        tally += Tally.from_rows(note["tally"], note.get("fills", ()))
    bucket.discard_unfinished(f"{layout.path}/**")
    model = read_model(bucket, layout.run.model, None if layout.run.model else layout.path)
    return seal(layout.run, layout.job, layout.group, model, tally, timings)


def _process_whole(layout: Layout, raw: Source, timings: Timings) -> Result:
    source = preloaded(calibrated(raw))
    with timings.of("ingest"), activity("I/O"):
        wholes = Grid.over(raw.info, max(raw.info.shape)).tiles()
        for tile in wholes:
            source.read(*tile)  # a file that cannot be decoded fails before anything is written
    with timings.of("fit"):
        model = _fit(layout, source)
    with timings.of("ingest"):
        _create_arrays(layout)
        for tile in wholes if layout.copy else ():
            copy_pixels(raw, layout.pixels, tile)
    tree = _global_tree(layout, source)
    tally = _label(layout, source, model, tree, layout.grid.tiles(), timings)
    return seal(layout.run, layout.job, layout.group, model, tally, timings)


def _start_or_resume(layout: Layout) -> tuple[Layout, set[str]]:
    bucket, work = layout.run.bucket, layout.run.work(layout.job)
    with suppress(FileNotFoundError):
        kept = json.loads(bucket.get(f"{work}/layout.json"))
        grid = replace(layout.grid, side=kept["tile"])
        done = {key.rpartition("/")[2] for key in bucket.sizes(f"{work}/notes")}
        return replace(layout, grid=grid, path=kept["path"], copy=kept["copy"]), done
    if layout.copy is None and layout.info.sequential:
        layout = replace(layout, copy=f"{work}/pixels")
    _create_arrays(layout)
    kept = {"tile": layout.grid.side, "path": layout.path, "copy": layout.copy}
    bucket.put(f"{work}/layout.json", to_json(kept))
    return layout, set()


def _open(run: RunContext, job: Job) -> Source:
    imagery = read_model(run.bucket, run.model, None).imagery if run.model else None
    return open_for(job.file, job.series, run.settings, imagery)


def _pixels(layout: Layout) -> Source:
    return calibrated(ingested(layout.pixels) if layout.copy else _open(layout.run, layout.job))


def _create_arrays(layout: Layout) -> None:
    arrays = [layout.group.array(name) for name in MAPS]
    arrays += [layout.pixels.array(name) for name in PIXELS if layout.copy]
    if layout.run.settings.keep:
        from texseg.tasks.features import LENGTHS

        arrays += [layout.group.array(name, length) for name, length in LENGTHS.items()]
    for array in arrays:
        array.create()


def _fit(layout: Layout, source: Source, surveys: Sequence[Survey] = ()) -> Model:
    """The shared model, if it suits the image; or else the image's own, which is stored."""
    run = layout.run
    if run.model:
        model = read_model(run.bucket, run.model, None)
        model.imagery.check_values(layout.job.name, source.info, probe(source))
        return model
    sample = sample_stack(source, surveys)
    model = fit_sample(sample, source.info, run.settings)
    write_own_model(run.bucket, layout.path, model)
    return model


def _global_tree(layout: Layout, source: Source, surveys: Sequence[Survey] = ()) -> Any:
    if not layout.run.settings.keep:
        return None
    from texseg.methods.hmt.features import fit_global_tree

    with one_blas_thread("hmt"):
        return fit_global_tree(sample_stack(source, surveys))


def _label(
    layout: Layout, source: Source, model: Model, tree: Any, tiles: list[Tile], timings: Timings
) -> Tally:
    tally = Tally()
    for tile in tiles:
        with timings.of("label"):
            maps, fills = label_tile(source, model, tile)
        with timings.of("measure"):
            tally += Tally.of(maps, fills)
        with timings.of("write"), activity("I/O"):
            layout.group.write_maps(tile.region(), maps)
        if tree is not None:
            from texseg.tasks.features import write_features

            with timings.of("features"):
                write_features(source, tree, layout.group, tile)
    return tally


def _leave_note(layout: Layout, step: str, timings: Timings, tally: Tally | None = None) -> None:
    tally = tally or Tally()
    note = {"timings": timings, "tally": tally.rows(), "fills": sorted(tally.fills)}
    layout.run.bucket.put(layout.note(step), to_json(note))
