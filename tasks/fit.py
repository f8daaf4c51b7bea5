"""Learn the model of one image, and turn any sample into a model with a legend."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from texseg import methods
from texseg.errors import TexsegError
from texseg.geometry import Window
from texseg.legend import Legend
from texseg.methods import sampling
from texseg.settings import MethodSettings, values_of
from texseg.storage.imagery import Imagery, is_rgb
from texseg.storage.model import Model
from texseg.storage.readers import ImageInfo, Source
from texseg.storage.samples import Squares, pictures_of
from texseg.tasks.sources import PlaneRaster
from texseg.tasks.threads import one_blas_thread

SURVEYED_PLANES = 256  # of one stack, evenly spread
_SHARES, _SHARE_PIXELS = 16, 2**23  # the most parts of one plane's survey, and the least in each

SurveyPart = tuple[int, sampling.Share]  # of the plane with this number


def survey_parts(info: ImageInfo) -> list[SurveyPart]:
    """The survey of an image, in parts that can be done side by side. A small one needs none."""
    count = prod(info.plane_shape)
    if count == 1 and not sampling.is_sampled(info.shape):
        return []
    planes = spread(count, SURVEYED_PLANES)
    shares = -(-min(_SHARES, prod(info.shape) * len(planes) // _SHARE_PIXELS + 1) // len(planes))
    return [(plane, (share, shares)) for plane in planes for share in range(shares)]


def survey_stack(source: Source, parts: Sequence[SurveyPart]) -> list[sampling.Survey]:
    rasters = _rasters(source)
    return [sampling.survey(rasters[k], k, share=share) for k, share in parts]


def sample_stack(source: Source, surveys: Sequence[sampling.Survey] = ()) -> list[Window]:
    """The sample for one model of all the planes of an image. Its `surveys` may be done already."""
    rasters = _rasters(source)
    if len(rasters) == 1 and not surveys:
        return sampling.sample_image(rasters[0])
    surveys = surveys or survey_stack(source, survey_parts(source.info))
    return sampling.read_sample(rasters, sampling.merge_surveys(surveys))


def _rasters(source: Source) -> list[PlaneRaster]:
    return [PlaneRaster(source, plane) for plane in source.info.each_plane()]


def spread(count: int, most: int) -> list[int]:
    """Up to `most` of the numbers below `count`, evenly spaced."""
    return [k * count // min(count, most) for k in range(min(count, most))]


def fit_sample(sample: Sequence[Window], info: ImageInfo, settings: MethodSettings) -> Model:
    """A model whose classes are numbered from 1."""
    settings = MethodSettings(**values_of(MethodSettings, settings))
    imagery = Imagery.of(info, sample)
    sample = [replace(imagery.without_fill(window)[0], rgb=is_rgb(info)) for window in sample]
    with one_blas_thread(settings.method):
        learnt = methods.fit(sample, settings)
    return Model(learnt, Legend.plain(learnt.n_classes), settings, imagery)


def for_sharing(
    model: Model, sample: Sequence[Window], info: ImageInfo, previous: Model | None
) -> Model:
    """Add samples of the classes and their areas there, and keep the numbers of `previous`."""
    sample = [model.imagery.without_fill(window)[0] for window in sample]
    with one_blas_thread(model.method):
        maps = [model.learnt.label(window) for window in sample]
    pictures, classes = pictures_of(sample, maps)
    labels = [each["labels"] for each in maps]
    areas = np.sum([np.bincount(each.ravel(), minlength=256) for each in labels], axis=0)
    areas = areas[: model.learnt.n_classes + 1]
    model = replace(
        model,
        samples=pictures,
        sample_classes=classes,
        squares=Squares.of(sample, labels),
        areas=areas[1:],
    )
    if previous is None:
        return model
    counts = previous.learnt.n_classes + 1, model.learnt.n_classes + 1
    overlap = np.zeros(counts, np.int64)
    order = _bands_for(previous, info, sample)
    for window, new in zip(sample, maps, strict=True):
        if order:
            with one_blas_thread(previous.method):
                old = previous.learnt.label(Window(window.pixels[order], window.valid))
            pairs = np.ravel_multi_index((old["labels"], new["labels"]), counts)[~old["novel"]]
            overlap += np.bincount(pairs, minlength=overlap.size).reshape(counts)
    return replace(model, legend=previous.legend.succeed(overlap[1:, 1:], areas[1:]))


def _bands_for(previous: Model, info: ImageInfo, sample: Sequence[Window]) -> list[int]:
    """The sample's bands that `previous` can label; none if it was fitted on other values."""
    try:
        bands = previous.imagery.choose_bands("the sample", info, chosen=False)
        previous.imagery.check_values("the sample", info, sample)
    except TexsegError:
        return []
    return [info.bands.index(band) for band in bands]
