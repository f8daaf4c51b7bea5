"""Write a store's results as files that other tools open."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, TypeVar

from texseg.errors import TexsegError
from texseg.storage.exports import areas
from texseg.storage.exports.paths import file_stems, plane_suffix, staged
from texseg.storage.exports.result import Result
from texseg.storage.readers import Location
from texseg.storage.readers.finding import Finder
from texseg.storage.store.bucket import Bucket, Damaged, Missing
from texseg.storage.store.journal import read_state
from texseg.tasks.discover import Input, is_chosen
from texseg.tasks.progress import Watcher

T = TypeVar("T")
Write = Callable[[Path], None]


class _Output(NamedTuple):
    """One kind of file: its suffix, its writer's module and name, and whether it holds a stack."""

    suffix: str
    module: str
    writer: str
    whole_stack: bool


_FORMATS = {
    "geotiff": [_Output(".labels.tif", "geotiff", "write_labels", False)],
    "ome-zarr": [_Output(".ome.zarr", "ome_zarr", "write", True)],
    "png": [
        _Output(".labels.png", "png", "write_labels", False),
        _Output(".overlay.png", "png", "write_overlay", False),
    ],
    "gpkg": [_Output(".gpkg", "polygons", "write_geopackage", True)],
    "geojson": [_Output(".geojson", "polygons", "write_geojson", True)],
    "csv": [],
}
_TABLE = "areas.csv"


@dataclass
class Exported:
    """The files written, the cause for each image that failed, and how many had no result."""

    files: list[Path] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    without_result: int = 0


def export(
    store: Input,
    folder: Input,
    format: str = "geotiff",
    *,
    include: Sequence[str] = (),
    overwrite: bool = False,
    watcher: Watcher | None = None,
) -> Exported:
    """Write every result of a store into a folder. An image that cannot be written fails alone.

    Args:
        format: "geotiff", "ome-zarr", "png", "gpkg", "geojson" or "csv".
        include: Only the images whose names match one of these patterns.
        overwrite: Replace files that exist. Otherwise one of them stops the export at the start.
    """
    if format not in _FORMATS:
        raise TexsegError(f"there is no format {format!r}; choose from {', '.join(_FORMATS)}")
    bucket, root, watcher = Bucket.at(store), _local_folder(folder), watcher or Watcher()
    records = read_state(bucket).records
    patterns = [include] if isinstance(include, str) else include
    names = sorted(name for name in records if is_chosen(name, patterns, ()))
    groups = {name: group for name in names if (group := records[name].group)}
    if not groups:
        matching = f" that matches {', '.join(patterns)}" if patterns else ""
        raise TexsegError(f"{bucket.uri} holds no result{matching}; `texseg status` shows why")
    stems, finder = file_stems(records), Finder()
    done = Exported(without_result=len(names) - len(groups))

    def outputs(name: str) -> Iterator[tuple[Path, Write]]:
        result = Result.open(bucket, groups[name], finder)
        return _outputs(result, _FORMATS[format], root / stems[name])

    def paths(name: str) -> list[Path]:
        with suppress(Damaged):  # it fails alone, when its turn comes
            return [path for path, _ in outputs(name)]
        return []

    def each(action: Callable[[str], Iterable[T]]) -> Iterator[T]:
        watcher.start("export", len(groups))
        for name in groups:
            try:
                yield from action(name)
            except Missing as error:
                done.failed[name] = f"{error}, or export it again if a run has just replaced it"
            except TexsegError as error:
                done.failed[name] = str(error)
            watcher.advance(1)

    try:
        if format == "csv":
            _check_vacant([] if overwrite else [root / _TABLE])
            rows = each(lambda name: list(areas.area_rows(Result.open(bucket, groups[name]), name)))
            done.files.append(_write(root, root / _TABLE, partial(areas.write_csv, rows)))
        else:
            _check_vacant([] if overwrite else (path for name in groups for path in paths(name)))
            done.files += each(lambda name: (_write(root, *output) for output in outputs(name)))
    except OSError as error:
        raise TexsegError(f"cannot export to {root}: {error}") from None
    return done


def _local_folder(folder: Input) -> Path:
    location = Location.parse(folder)
    if not location.is_local:
        raise TexsegError(f"{location} is not on a disk; export to a folder, then upload it")
    if Path(location.uri).is_file():
        raise TexsegError(f"{location} is a file; name a folder for the export")
    return Path(location.uri)


def _outputs(result: Result, kinds: list[_Output], stem: Path) -> Iterator[tuple[Path, Write]]:
    for suffix, module, name, whole_stack in kinds:
        writer = getattr(import_module(f"texseg.storage.exports.{module}"), name)
        if whole_stack:
            yield Path(f"{stem}{suffix}"), partial(writer, result)
            continue
        for plane in result.info.each_plane():
            path = Path(f"{stem}{plane_suffix(result.plane_name(plane))}{suffix}")
            yield path, partial(writer, result, plane=plane)


def _check_vacant(paths: Iterable[Path]) -> None:
    if taken := [path for path in paths if os.path.lexists(path)]:
        others = f", as do {len(taken) - 1:,} more of the files" if len(taken) > 1 else ""
        raise TexsegError(f"{taken[0]} exists{others}; pass --overwrite, or choose another folder")


def _write(root: Path, target: Path, write: Write) -> Path:
    with staged(target, root) as path:
        write(path)
    return target
