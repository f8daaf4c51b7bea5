"""What a worker finds out about a file of marks, before any pixel of its images is read."""

from collections.abc import Mapping, Sequence

import numpy as np

from texseg.errors import TexsegError
from texseg.legend import DrawnClass
from texseg.limits import MAX_CLASSES
from texseg.metrics.overlap import colour_of
from texseg.settings import FitSettings
from texseg.storage.annotations.classes import classes_of
from texseg.storage.annotations.drawing import read_drawing
from texseg.storage.annotations.finding import is_drawing
from texseg.storage.annotations.maps import COLOUR, open_map
from texseg.storage.annotations.placing import left_over, marked_bands
from texseg.storage.annotations.shapes import Shapes
from texseg.storage.readers import ImageFile, ImageInfo
from texseg.tasks.legend.examples import TrainingImage
from texseg.tasks.sources import open_for

_WHITE = 255
_MOST_COLOURS = 32  # more than this is a picture or a soft brush, not a painting of classes


def grid_if_touched(
    marked: TrainingImage, settings: FitSettings, is_for_all: bool
) -> ImageInfo | str | None:
    """The image's grid; None if its file of marks lies wholly outside it.

    If that file `is_for_all` images, one that cannot be opened gives a line instead of an error.
    """
    try:
        with open_for(marked.image, marked.series, settings) as source:
            info = source.info
    except TexsegError as error:
        if is_for_all:
            return f"the marks on {marked.image.name}, if it has any: {error}"
        raise
    with marked.open_marks(info, settings) as marks:
        whole = slice(0, info.height), slice(0, info.width)
        return (
            info if marks and any(marks.touches(at, *whole) for at in info.each_plane()) else None
        )


def classes_in(
    file: ImageFile, images: Sequence[ImageInfo], settings: FitSettings
) -> tuple[dict[int, DrawnClass], list[str]]:
    """The class of each value that the file puts on its images, and lines about the rest."""
    unused = left_over(file, images, settings.class_field)
    if is_drawing(file):
        classes = classes_of(drawing := read_drawing(file), settings.class_field)
        codes = {
            int(code) for info in images for code in classes.codes[Shapes.of(drawing, info).indices]
        }
        return {code: classes.by_code[code] for code in sorted(codes - {0})}, unused
    painted = _painted(file)
    return painted if images else {}, unused if painted else [f"{file.location} is empty"]


def _painted(file: ImageFile) -> dict[int, DrawnClass]:
    """A grey is a class number, and any other colour has a code above those."""
    values: set[int] = set()
    with open_map(file) as raster:
        in_colour = raster.info.bands == (COLOUR,)
        for _, band in marked_bands(raster):
            values |= set(np.unique(band[band != 0]).tolist())
            if in_colour and max(values, default=0) > MAX_CLASSES and len(values) > _MOST_COLOURS:
                raise TexsegError(
                    f"{file.location} has over {_MOST_COLOURS} colours; paint the strokes on an "
                    "empty layer, with a hard brush, and save that layer alone"
                )
    wrong = [value for value in values if not 0 < value <= MAX_CLASSES]
    if wrong and not in_colour:
        raise TexsegError(
            f"{file.location} marks a class {wrong[0]}; use numbers from 1 to {MAX_CLASSES}"
        )
    return {value: DrawnClass(value) for value in values}


def in_colours(values: Mapping[int, DrawnClass]) -> dict[int, DrawnClass]:
    """The values of a raster, where some marks are painted in colour. White is then the paper."""
    return {value: DrawnClass(colour=colour_of(value)) for value in values if value != _WHITE}
