"""Learn one model from many images: survey them all, choose spots, and fit on those."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from texseg.errors import Failed, Failure, TexsegError
from texseg.geometry import Window
from texseg.legend import ClassEntry, Legend
from texseg.methods import sampling
from texseg.settings import FitSettings
from texseg.storage.imagery import Imagery
from texseg.storage.model import Model
from texseg.storage.readers import ImageFile
from texseg.tasks.cluster.engine import Engine
from texseg.tasks.fit import SURVEYED_PLANES, fit_sample, for_sharing, sample_stack, spread
from texseg.tasks.legend.examples import Lesson
from texseg.tasks.legend.usual import Usual
from texseg.tasks.scripts import Call
from texseg.tasks.sources import PlaneRaster, banded, calibrated, open_for, probe, series_in

_VOTERS = 32  # images that decide which kind of imagery the model is for
_SLAB = 256  # images surveyed between merges, at the least
# A survey numbers each plane. The number packs the lesson, the series and the plane.
_SERIES_SHIFT, _LESSON_SHIFT = 20, 36


def fit_shared(
    engine: Engine,
    lessons: Sequence[Lesson],
    settings: FitSettings,
    *,
    taught: Sequence[ClassEntry] = (),
    previous: Model | None = None,
    surveyed: Callable[[], None] | None = None,
) -> tuple[Model, list[Failure]]:
    """The model, and why any images were left out of it.

    Args:
        taught: The classes that the lessons mark, if they have marks.
        previous: The model whose numbers, names and colours should carry over.
        surveyed: Called as each image has been surveyed.
    """
    if not lessons:
        raise TexsegError("there are no images to fit on")
    fewest, most = settings.class_range((1, len(taught)))
    if taught and not fewest <= len(taught) <= most:
        raise TexsegError(f"classes={settings.classes}, but the examples mark {len(taught)}")
    if len(lessons) == 1 and not taught:
        model = engine.call("fit", partial(_fit_alone, lessons[0], settings, previous))
        if model:
            return model, []
    usual = _commonest_imagery(engine, lessons, settings)
    surveys: list[sampling.Survey] = []
    left_out: list[Failure] = []
    rows, slab = 0, max(_SLAB, 4 * engine.cluster.slots)
    for start in range(0, len(lessons), slab):
        calls = (
            Call("survey", partial(_survey, each, number, settings, usual), _size(each), surveyed)
            for number, each in enumerate(lessons[start : start + slab], start)
        )
        for outcome in engine.map(calls):
            found, errors = ([], [outcome]) if isinstance(outcome, Failure) else outcome
            left_out += errors
            surveys += found
            rows += sum(len(each.lots) for each in found)
            if rows > sampling.MAX_SPOTS:  # by rows, so that the slab's size changes nothing
                surveys, rows = [sampling.merge_surveys(surveys)], 0
    if left_out and (taught or not surveys):
        raise Failed(left_out[0])
    spots = sampling.choose_spots(sampling.merge_surveys(surveys))
    if not spots:
        raise TexsegError(f"no {'marked ' * bool(taught)}pixel of the images holds data")
    chosen = {spot.source >> _LESSON_SHIFT for spot in spots}
    used = {number: lessons[number] for number in chosen}
    fit = partial(_fit_spots, used, spots, settings, usual.imagery, taught, previous)
    return engine.call("fit", fit), left_out


def _size(lesson: Lesson) -> int:
    return lesson.image.size if isinstance(lesson.image, ImageFile) else lesson.image.pixels.nbytes


def _fit_alone(lesson: Lesson, settings: FitSettings, previous: Model | None) -> Model | None:
    """The model that a single image would get by itself; None if its file holds several."""
    if series_in(lesson.image) > 1:
        return None
    with open_for(lesson.image, 0, settings) as source:
        sample = sample_stack(calibrated(banded(source)))
    return for_sharing(fit_sample(sample, source.info, settings), sample, source.info, previous)


def _commonest_imagery(engine: Engine, lessons: Sequence[Lesson], settings: FitSettings) -> Usual:
    in_order = sorted(lessons, key=lambda lesson: lesson.image.name)
    voters = (in_order[number] for number in spread(len(lessons), _VOTERS))
    outcomes = engine.map(Call("survey", partial(_imagery, each, settings)) for each in voters)
    found = [each for each in outcomes if isinstance(each, Usual)]
    if not found and isinstance(outcomes[0], Failure):
        raise Failed(outcomes[0])
    return Usual.among(found)


def _imagery(lesson: Lesson, settings: FitSettings) -> Usual:
    with open_for(lesson.image, 0, _reading(lesson, settings)) as source:
        return Usual.of(source.info, probe(calibrated(banded(source))))


def _reading(lesson: Lesson, settings: FitSettings) -> FitSettings:
    """The archive's masks are not those of sample images."""
    is_sample = isinstance(lesson.marks, int)
    return (
        settings.model_copy(update={"mask": None, "invert_mask": False}) if is_sample else settings
    )


@contextmanager
def _planes(
    lesson: Lesson, series: int, settings: FitSettings, imagery: Imagery
) -> Iterator[list[PlaneRaster]]:
    with (
        open_for(lesson.image, series, _reading(lesson, settings), imagery) as opened,
        lesson.read_marks(opened.info, settings.regrids) as marks,
    ):
        source = calibrated(banded(opened))
        yield [PlaneRaster(source, plane, marks) for plane in source.info.each_plane()]


def _survey(
    lesson: Lesson, number: int, settings: FitSettings, usual: Usual
) -> tuple[list[sampling.Survey], list[Failure]]:
    surveys, errors, marked = [], [], lesson.marks is not None
    for series in range(1 if marked else series_in(lesson.image)):
        try:
            with _planes(lesson, series, settings, usual.imagery) as rasters:
                usual.check(lesson.image.name, rasters[0].source)
                first = number << _LESSON_SHIFT | series << _SERIES_SHIFT
                surveys += [
                    sampling.survey(rasters[k], first + k, marked_only=marked)
                    for k in spread(len(rasters), len(rasters) if marked else SURVEYED_PLANES)
                ]
        except TexsegError as error:
            errors.append(Failure.of(error))
    return [sampling.merge_surveys(surveys)] if surveys else [], errors


def _fit_spots(
    lessons: dict[int, Lesson],
    spots: Sequence[sampling.Spot],
    settings: FitSettings,
    imagery: Imagery,
    taught: Sequence[ClassEntry],
    previous: Model | None,
) -> Model:
    sample: list[Window] = []
    for key, group in groupby(spots, lambda spot: spot.source >> _SERIES_SHIFT):
        number, series = divmod(key, 1 << _LESSON_SHIFT - _SERIES_SHIFT)
        with _planes(lessons[number], series, settings, imagery) as rasters:
            info = replace(rasters[0].source.info, bands=imagery.bands)
            own = list(group)
            if taught and settings.method == "auto":
                own = sampling.with_surroundings(own, info.shape)
            for spot in own:
                plane = spot.source - (key << _SERIES_SHIFT)
                sample.append(replace(rasters[plane].read(spot.rows, spot.columns), image=key))
    if len({window.pixels.dtype for window in sample}) > 1:
        sample = [replace(each, pixels=each.pixels.astype(np.float32)) for each in sample]
    model = fit_sample(_with_marks_from_one(sample, taught) if taught else sample, info, settings)
    kind = replace(model.imagery, encoding=imagery.encoding, pixel_size=imagery.pixel_size)
    model = replace(model, imagery=kind)
    model = for_sharing(model, sample, info, previous)
    if not taught:
        return model
    # A class that the previous model had under the same number keeps its name and colour.
    heirs = [model.legend.find(number) for number in model.legend.numbers]
    entries = [
        heir
        if previous and heir.number == entry.number and entry == ClassEntry.numbered(entry.number)
        else entry
        for entry, heir in zip(taught, heirs, strict=True)
    ]
    return replace(model, legend=Legend.of(entries))


def _with_marks_from_one(sample: Sequence[Window], taught: Sequence[ClassEntry]) -> list[Window]:
    """Methods take classes 1 to K; the legend gives the user's numbers back."""
    table = np.zeros(256, np.uint8)
    table[[entry.number for entry in taught]] = range(1, len(taught) + 1)
    marks = [table[np.asarray(window.marks)] * window.valid for window in sample]
    counts = sum(np.bincount(each.ravel(), minlength=len(taught) + 1) for each in marks)
    if (missing := np.flatnonzero(np.asarray(counts)[1:] == 0)).size:
        raise TexsegError(
            f"class {taught[missing[0]].number} is marked only where the images have no data; "
            "mark it elsewhere, or remove it"
        )
    return [replace(window, marks=each) for window, each in zip(sample, marks, strict=True)]
