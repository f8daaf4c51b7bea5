"""Learn, and load, a model that many images can share."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import groupby
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from texseg.api.images import is_path
from texseg.errors import Failed, TexsegError
from texseg.settings import ClusterSettings, FitSettings, checked
from texseg.storage.model import Model
from texseg.storage.readers import ImageFile
from texseg.storage.readers.finding import locate
from texseg.storage.readers.in_memory import ArrayImage
from texseg.storage.store.saved import read_saved
from texseg.tasks.cluster.engine import Engine
from texseg.tasks.cluster.places import open_cluster
from texseg.tasks.cluster.worker import Needs
from texseg.tasks.legend import examples as teaching
from texseg.tasks.legend.areas import with_areas
from texseg.tasks.legend.share import fit_shared
from texseg.tasks.planning.plan import find_images, no_images
from texseg.tasks.sources import Image

if TYPE_CHECKING:
    from distributed import Client

_NAMED = 10


def fit(
    images: Any = (),
    *,
    method: str = "auto",
    classes: int | tuple[int, int] | None = None,
    examples: Any = None,
    preset: str = "auto",
    seed: int = 0,
    previous: "Model | str | PathLike[str] | None" = None,
    mask: Any = None,
    channel_axis: int | None = None,
    client: "Client | None" = None,
    **options: Any,
) -> Model:
    """Learn one model from any number of images, in bounded memory.

    Args:
        images: Files, folders, globs, arrays or DataArrays: one, or a list.
        method: "auto", "hmt" or "ns-nsct".
        classes: The number of classes, or the range `(fewest, most)`. None finds it.
        examples: Teach the classes, whose numbers are then yours. A label map for each image
            (0 is unmarked; None for an image with no marks), a mapping from each class's number
            or name to its sample images, or a file or folder as for `--examples`.
        previous: An earlier model. Classes that persist keep its numbers, names and colours.
        mask: For files, a raster, polygons or a folder of them. For arrays, an array that is
            true where the image counts, or a list with one for each.
        channel_axis: Where arrays have their bands, if not last.
        client: The Dask client that surveys the images; by default the current one, if any.
        **options: Any other setting in docs/api.md, such as `scale`, `bands` or `workers`.

    A file that cannot be read, or is unlike the rest in bands or scale, is left out with a warning.
    """
    values = {"method": method, "classes": classes, "preset": preset, "seed": seed, **options}
    return fit_with(images, values, examples, mask, channel_axis, previous, client, measure=True)


def fit_with(
    images: Any,
    values: dict[str, Any],
    examples: Any,
    mask: Any,
    channel_axis: int | None,
    previous: "Model | str | PathLike[str] | None" = None,
    client: "Client | None" = None,
    measure: bool = False,
) -> Model:
    """`fit`, with its settings as `values`. It estimates the classes' areas only if told to."""
    values = values | {
        key: v for key, v in {"mask": mask, "examples": examples}.items() if is_path(v)
    }
    settings = checked(FitSettings, values)
    masks = None if is_path(mask) else mask
    unused: list[str] = []
    found = list(_images(images, settings, channel_axis, masks, unused))
    earlier = load_model(previous) if isinstance(previous, str | PathLike) else previous
    named = settings.names_a_cluster
    client = client or (None if named else _current_client())
    needs = partial(Needs.of, [each for each in found if isinstance(each, ImageFile)])
    with open_cluster(settings if named else ClusterSettings(workers=0), client, needs) as cluster:
        engine = Engine(cluster)
        if isinstance(examples, Mapping):
            training = teaching.from_samples(
                {key: list(_images(own, settings, channel_axis)) for key, own in examples.items()}
            )
        elif examples is None or is_path(examples):
            training = teaching.from_place(engine, found, settings, earlier)
        else:
            maps = [examples] if len(found) == 1 and hasattr(examples, "shape") else examples
            maps = [locate(each) if is_path(each) else each for each in maps]
            training = teaching.from_maps(engine, found, maps, settings, earlier)
        model, left_out = fit_shared(engine, training, settings, previous=earlier)
        if found and measure:
            model = with_areas(engine, model, found, settings)
    if unused := [*unused, *training.unused]:
        more = f"; and {len(unused) - _NAMED:,} more" * (len(unused) > _NAMED)
        warnings.warn(f"not used: {'; '.join(unused[:_NAMED])}{more}", stacklevel=3)
    if left_out and all(isinstance(image, ArrayImage) for image in found):
        raise Failed(left_out[0])
    if left_out:
        warnings.warn(
            f"{len(left_out)} images were left out; the first: {left_out[0].message}", stacklevel=3
        )
    return model


def load_model(path: str | PathLike[str], name: str | None = None) -> Model:
    """A saved model; or a store's shared one, or the one that labelled its image `name`."""
    return read_saved(fspath(path), name)


def _images(
    images: Any,
    settings: FitSettings,
    channel_axis: int | None,
    masks: Any = None,
    unused: list[str] | None = None,
) -> Iterator[Image]:
    """`unused` is given a line for each file among the masks that is for no image."""
    single = is_path(images) or hasattr(images, "shape") or hasattr(images, "dims")
    items = [images] if single else list(images)
    masks = masks if isinstance(masks, list | tuple) else [masks] * len(items)
    if len(masks) != len(items):
        raise TexsegError(f"there are {len(masks)} masks for {len(items)} images")
    for paths, group in groupby(enumerate(items), lambda item: is_path(item[1])):
        members = dict(group)
        if paths:
            if any(masks[index] is not None for index in members):
                raise TexsegError("a mask for files must be a file or a folder too")
            inputs = [fspath(path) for path in members.values()]
            found = find_images(inputs, settings)
            if not found.files:
                raise TexsegError(no_images(inputs, found.skipped))
            if unused is not None:
                unused += found.unused
            yield from found.files
            continue
        for index, array in members.items():
            image = ArrayImage.of(array, f"image {index}", channel_axis)
            yield image if masks[index] is None else image.masked(masks[index])


def _current_client() -> "Client | None":
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            client: Client = distributed.default_client()
            return client
    return None
