"""Examples for teaching: sparse label maps of the images, or sample images of each class."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from texseg.arrays import Array, Labels
from texseg.errors import Failed, Failure, TexsegError
from texseg.geometry import Plane
from texseg.legend import ClassEntry
from texseg.limits import MAX_CLASSES
from texseg.read_settings import ReadSettings
from texseg.storage.readers import ImageFile, ImageInfo, Location, open_source
from texseg.storage.readers.finding import locate
from texseg.storage.store.schema import CHUNK
from texseg.tasks.cluster.engine import Engine
from texseg.tasks.discover import discover, own_name
from texseg.tasks.scripts import Call
from texseg.tasks.sources import Image, ReadMarks

_WHITE = 255
_MOST_COLOURS = 32  # more than this is a picture or a soft brush, not a painting of classes


@dataclass(frozen=True, eq=False)
class Lesson:
    """An image to fit on, and its marks if it has any.

    Attributes:
        marks: A label map, as an array or a file; or the one class that the whole image shows.
        numbers: The class of each value in a map that is painted in colours.
    """

    image: Image
    marks: Array | Location | int | None = None
    numbers: Mapping[int, int] = field(default_factory=dict)

    @contextmanager
    def read_marks(self, info: ImageInfo, regridded: bool) -> Iterator[ReadMarks | None]:
        marks = self.marks
        if isinstance(marks, Location):
            from texseg.storage.readers.truth import open_truth
            from texseg.tasks.truth import on_grid

            with open_truth(marks) as truth:
                read = on_grid(truth, info, marks, regridded)
                yield lambda _, rows, columns: self._classes(read(rows, columns)[0])
        elif isinstance(marks, np.ndarray):
            shape = (*info.plane_shape, *info.shape)
            if marks.shape[-2:] != info.shape or marks.size != prod(shape):
                raise TexsegError(
                    f"the examples for {self.image.name} have the shape {marks.shape}, "
                    f"but the image has {shape}"
                )
            yield lambda plane, rows, columns: marks.reshape(shape)[plane][rows, columns]
        else:
            yield None if marks is None else partial(_all_one_class, marks)

    def _classes(self, values: Array) -> Labels:
        values = np.ma.filled(values, 0)
        if not self.numbers:
            return values.astype(np.uint8)
        marks = np.zeros(values.shape, np.uint8)
        for value, number in self.numbers.items():
            marks[values == value] = number
        return marks


Course = tuple[list[Lesson], list[ClassEntry]]  # the lessons, and the classes that they mark


def from_folder(engine: Engine, folder: str | None, images: Sequence[Image]) -> Course:
    """Label maps named like `images` or, if there are none, a folder of images for each class."""
    if folder is None:
        return [Lesson(image) for image in images], []
    from texseg.storage.readers.truth import TruthFolder

    maps = TruthFolder(folder)
    found = [maps.find(own_name(each)) if isinstance(each, ImageFile) else None for each in images]
    place = Location.parse(folder)
    # Sample images may be among the inputs, and so have "maps": themselves.
    files = (each for each in images if isinstance(each, ImageFile))
    if any(found) and not any(file.uri.startswith(f"{place.uri}/") for file in files):
        return from_maps(engine, images, found)
    samples: dict[int | str, list[Image]] = {}
    for file in discover([folder], ReadSettings()).files:
        if "/" in file.name:
            samples.setdefault(file.name.partition("/")[0], []).append(file)
    if not samples:
        raise TexsegError(
            f"{place} holds neither label maps named like the images, nor a folder of sample "
            "images for each class"
        )
    return from_samples(dict(sorted(samples.items())))


def from_samples(samples: Mapping[int | str, Sequence[Image]]) -> Course:
    """A key such as `3` or `3-water` gives the class's number; others take the free ones."""
    parsed = {key: re.fullmatch(r"(\d+)(?:[-_. ]+(.+))?", str(key)) for key in samples}
    taken = [int(match[1]) for match in parsed.values() if match]
    if len(set(taken)) < len(taken) or not all(
        1 <= n <= MAX_CLASSES for n in (*taken, len(samples))
    ):
        raise TexsegError(
            f"the classes {', '.join(map(str, samples))} must have different numbers, "
            f"from 1 to {MAX_CLASSES}"
        )
    free = (number for number in range(1, MAX_CLASSES + 1) if number not in taken)
    lessons, classes = [], []
    for key, match in parsed.items():
        entry = ClassEntry.numbered(int(match[1]) if match else next(free))
        classes.append(entry._replace(name=(match[2] if match else str(key)) or entry.name))
        lessons += [Lesson(image, entry.number) for image in samples[key]]
    return lessons, sorted(classes)


def from_maps(engine: Engine, images: Sequence[Image], maps: Sequence[Any]) -> Course:
    """A map for each image: an array, a file or None. 0 and transparent pixels are unmarked."""
    if len(maps) != len(images):
        raise TexsegError(
            f"there are {len(maps)} label maps for {len(images)} images; give one for each, "
            "or None for an image with no marks"
        )
    lessons = [
        Lesson(image, marks if isinstance(marks, Location) else _checked(marks, image.name))
        for image, marks in zip(images, maps, strict=True)
        if marks is not None
    ]
    files = [lesson.marks for lesson in lessons if isinstance(lesson.marks, Location)]
    values: set[int] = set()
    for outcome in engine.map(Call("fit", partial(_values_in, file), 0) for file in files):
        if isinstance(outcome, Failure):
            raise Failed(outcome)
        values |= outcome
    for lesson in lessons:
        if isinstance(lesson.marks, np.ndarray):
            values |= set(np.flatnonzero(np.bincount(lesson.marks.ravel())).tolist())
    if not (values := values - {0}):
        raise TexsegError("the examples mark no pixel; paint each class with a number from 1")
    if max(values) <= MAX_CLASSES:
        return lessons, [ClassEntry.numbered(value) for value in sorted(values)]
    numbers = {value: number for number, value in enumerate(sorted(values - {_WHITE}), 1)}
    classes = [
        ClassEntry.numbered(number)._replace(colour=f"#{_rgb(value):06x}")
        for value, number in numbers.items()
    ]
    return [replace(lesson, numbers=numbers) for lesson in lessons], classes


def _rgb(value: int) -> int:
    """The inverse of `colour_codes`."""
    return value & 0xFFFFFF if value > MAX_CLASSES else value * 0x010101


def _checked(marks: Any, name: str) -> Labels:
    values = np.ma.filled(np.asanyarray(marks), 0)
    if values.dtype.kind in "biuf" and values.ndim >= 2:
        with np.errstate(invalid="ignore"):
            numbers: Labels = values.astype(np.uint8)
        if (numbers == values).all():
            return numbers
    raise TexsegError(
        f"the examples for {name} must be a map of whole numbers from 0 to {MAX_CLASSES}"
    )


def _values_in(place: Location) -> set[int]:
    from texseg.storage.readers.truth import open_truth

    values: set[int] = set()
    with open_source(file := locate(place)) as source:
        in_colour = len(source.info.bands) == 3
    with open_truth(file) as truth:
        for top in range(0, truth.shape[0], CHUNK):
            band = np.ma.filled(truth.read(slice(top, top + CHUNK))[0], 0)
            values |= set(np.unique(band[band != 0]).tolist())
            if in_colour and max(values, default=0) > MAX_CLASSES and len(values) > _MOST_COLOURS:
                raise TexsegError(
                    f"{place} has over {_MOST_COLOURS} colours; paint the strokes on an empty "
                    "layer, with a hard brush, and save that layer alone"
                )
    if not in_colour and (wrong := [value for value in values if not 0 < value <= MAX_CLASSES]):
        raise TexsegError(f"{place} marks a class {wrong[0]}; use numbers from 1 to {MAX_CLASSES}")
    return values


def _all_one_class(number: int, _: Plane, rows: slice, columns: slice) -> Labels:
    return np.full((rows.stop - rows.start, columns.stop - columns.start), number, np.uint8)
