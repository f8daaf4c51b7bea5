"""The public model: what a method learnt, its legend and the images that it suits, as one file."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from os import PathLike
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from texseg import methods
from texseg.arrays import Array
from texseg.errors import TexsegError
from texseg.legend import ClassEntry, Legend
from texseg.methods.base import MethodModel
from texseg.settings import MethodSettings, values_of
from texseg.storage.imagery import Imagery, length_text
from texseg.storage.readers import Location
from texseg.storage.store.bucket import Bucket

FORMAT = 2
PATCH = 64  # the side of a sample patch
MAX_BYTES = 2**28  # hundreds of times a real model


class DamagedModel(TexsegError):
    """The bytes are not those of a model."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Labels images with one legend. It is immutable: `rename` and the like return a new one.

    Attributes:
        learnt: The method's own model.
        imagery: The bands, values and pixel size that it was fitted on.
        samples: `(n, PATCH, PATCH, 3)` uint8, pictures of the classes.
        sample_classes: The method's class of each picture.
        format: That of the file it came from. It is saved in the same, and so keeps its `id`.
    """

    learnt: MethodModel
    legend: Legend
    settings: MethodSettings
    imagery: Imagery
    samples: Array = field(default_factory=lambda: np.empty((0, PATCH, PATCH, 3), np.uint8))
    sample_classes: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    format: int = FORMAT

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def way(self) -> str | None:
        """How `auto` found the classes: "texture", "scene", "photo" or "taught".

        None for the other methods, and for a model of format 1.
        """
        return self.learnt.way

    @property
    def classes(self) -> tuple[ClassEntry, ...]:
        """The number, name and colour of each class."""
        return self.legend.classes

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def pixel_size(self) -> float | None:
        """In metres, if the images that it was fitted on gave one."""
        return self.imagery.pixel_size

    @property
    def halo(self) -> int:
        """How far, in pixels, a label can depend on other pixels."""
        return self.learnt.halo

    @property
    def alignment(self) -> int:
        return self.learnt.alignment

    def patches(self, key: int | str) -> Array:
        """`(n, 64, 64, 3)` uint8 pictures of a class, from the images that it was learnt on."""
        chosen = self.legend.lookup()[self.sample_classes] == self.legend.find(key).number
        return np.asarray(self.samples[chosen])

    def rename(self, names: Mapping[Any, str]) -> Self:
        """Name classes, given by number or by their present name: `{1: "water"}`."""
        return replace(self, legend=self.legend.rename(names))

    def recolour(self, colours: Mapping[Any, str]) -> Self:
        """Colour classes: `{"water": "#1f77b4", 2: "tan"}`."""
        return replace(self, legend=self.legend.recolour(colours))

    def merge(self, *classes: int | str) -> Self:
        """Join classes under the number, name and colour of the first. Others keep theirs."""
        return replace(self, legend=self.legend.merge(classes))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, to a disk or an object store. It holds JSON and arrays, and no code."""
        location = Location.parse(path)
        parent = Bucket(location.parent)
        parent.make_folder()
        parent.put_durably(location.name, self.to_bytes())

    @cached_property
    def id(self) -> str:
        """The same for models that label and name alike."""
        digest = blake2b(digest_size=8)
        for name, array in sorted(self._arrays().items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        np.savez_compressed(stream, allow_pickle=False, **self._arrays())
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        """The inverse of `to_bytes`. An error calls the model `name`."""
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
            return cls._from_plain(plain, arrays)
        except (DamagedModel, KeyError, ValidationError) as error:  # a part is missing or unfit
            raise damaged from error
        except TexsegError as error:
            raise TexsegError(f"{name}: {error}") from None

    def _arrays(self) -> dict[str, Array]:
        values, arrays = self.learnt.to_plain()
        plain = {
            "format": self.format,
            "settings": values_of(MethodSettings, self.settings) | {"method": self.method},
            "imagery": asdict(self.imagery),
            "legend": self.legend.to_json(),
            "learnt": values,
        }
        text = json.dumps(plain, sort_keys=True, default=lambda number: number.item())
        return {
            "texseg.json": np.frombuffer(text.encode(), np.uint8),
            "samples": self.samples,
            "sample_classes": self.sample_classes,
            **{f"learnt.{name}": array for name, array in arrays.items()},
        }

    @classmethod
    def _from_plain(cls, plain: dict[str, Any], arrays: dict[str, Array]) -> Self:
        settings, legend = MethodSettings(**plain["settings"]), Legend.from_json(plain["legend"])
        samples = arrays.pop("samples"), arrays.pop("sample_classes")
        own = {name.removeprefix("learnt."): array for name, array in arrays.items()}
        learnt = methods.from_plain(settings.method, plain["learnt"], own)
        if learnt.n_classes != len(legend.numbers):
            raise DamagedModel("the legend does not match the classes")
        fields = plain["imagery"]
        imagery = Imagery(**fields | {name: tuple(fields[name]) for name in ("bands", "values")})
        return cls(learnt, legend, settings, imagery, *samples, plain["format"])

    def _repr_html_(self) -> str:
        from texseg.storage.report.legend import model_html

        return model_html(self)

    def __repr__(self) -> str:
        size = f", pixels of {length_text(self.pixel_size)}" if self.pixel_size else ""
        classes = ", ".join(f"{entry.number}: {entry.name!r}" for entry in self.classes)
        bands = len(self.imagery.bands)
        return (
            f"<texseg.Model {self.method}, {bands} band{'s' * (bands != 1)}{size}, {{{classes}}}>"
        )
