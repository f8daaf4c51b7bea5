"""A model as one file: a NumPy archive of JSON and arrays. Nothing in it is unpickled."""

import io
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from texseg import methods
from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.legend import Legend
from texseg.settings import MethodSettings, values_of
from texseg.storage.imagery import Imagery
from texseg.storage.samples import Squares

if TYPE_CHECKING:
    from texseg.storage.model import Model

FORMAT = 2
MAX_BYTES = 2**28  # many times the largest real model


class DamagedModel(TexsegError):
    """The bytes are not those of a model."""


def arrays_of(model: "Model") -> dict[str, Array]:
    """All that a model's id covers. That is all but its areas, which depend on the archive."""
    values, arrays = model.learnt.to_plain()
    plain = {
        "format": model.format,
        "settings": values_of(MethodSettings, model.settings) | {"method": model.method},
        "imagery": asdict(model.imagery),
        "legend": model.legend.to_json(),
        "learnt": values,
    }
    text = json.dumps(plain, sort_keys=True, default=lambda number: number.item())
    squares = vars(model.squares) if model.squares else {}
    return {
        "texseg.json": np.frombuffer(text.encode(), np.uint8),
        "samples": model.samples,
        "sample_classes": model.sample_classes,
        **({} if model.tones is None else {"tones": model.tones}),
        **{f"squares.{name}": array for name, array in squares.items()},
        **{f"learnt.{name}": array for name, array in arrays.items()},
    }


def write(model: "Model") -> bytes:
    stream = io.BytesIO()
    areas = {} if model.areas is None or model.format == 1 else {"areas": model.areas}
    np.savez_compressed(stream, allow_pickle=False, **arrays_of(model), **areas)
    return stream.getvalue()


def read(content: bytes, name: str) -> dict[str, Any]:
    """The fields of a `Model`. An error calls it `name`."""
    damaged = DamagedModel(
        f"{name} is damaged or is not a texseg model; copy it again, or fit a new one"
    )
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes")
            arrays = dict(archive)
        plain = json.loads(arrays.pop("texseg.json").tobytes())
        version = int(plain["format"])
    except Exception as error:  # a damaged zip file can raise almost anything
        raise damaged from error
    if version > FORMAT:
        raise TexsegError(
            f"{name} is a model of format {version}, but this texseg reads up to format "
            f"{FORMAT}; install a newer texseg"
        )
    try:
        return _fields(plain, arrays)
    except (DamagedModel, KeyError, ValidationError) as error:  # a part is missing or unfit
        raise damaged from error
    except TexsegError as error:
        raise TexsegError(f"{name}: {error}") from None


def _fields(plain: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    settings, legend = MethodSettings(**plain["settings"]), Legend.from_json(plain["legend"])
    own = {
        name.removeprefix("learnt."): arrays[name] for name in arrays if name.startswith("learnt.")
    }
    learnt = methods.from_plain(settings.method, plain["learnt"], own)
    if learnt.n_classes != len(legend.numbers):
        raise DamagedModel("the legend does not match the classes")
    imagery, has_squares = plain["imagery"], "squares.pixels" in arrays
    return {
        "learnt": learnt,
        "legend": legend,
        "settings": settings,
        "imagery": Imagery(**imagery | {key: tuple(imagery[key]) for key in ("bands", "values")}),
        "format": plain["format"],
        "squares": Squares(arrays["squares.pixels"], arrays["squares.labels"])
        if has_squares
        else None,
        **{name: arrays[name] for name in ("samples", "sample_classes")},
        **{name: arrays.get(name) for name in ("tones", "areas")},
    }
