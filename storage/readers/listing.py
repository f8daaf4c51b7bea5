"""List folders on a disk or in an object store, with each file's size and version."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from texseg.storage.readers.location import Location

ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")


class Entry(NamedTuple):
    """A file. `version` is its modification time in nanoseconds, or its etag."""

    size: int
    modified: float
    version: str


class Listing(NamedTuple):
    """What is directly in a folder, by name."""

    files: dict[str, Entry]
    folders: list[str]


def list_folder(folder: Location, wanted: Callable[[str], bool] = bool) -> Listing:
    """On a disk, only the names that are `wanted`: looking at each is most of the cost."""
    files, folders = {}, []
    with folder.blamed():
        if not folder.is_local:
            from texseg.storage.readers.remote import list_keys

            (objects, below), start = list_keys(folder), len(folder.key) + bool(folder.key)
            files = {
                item["path"][start:]: _remote(item) for item in objects if item["path"][start:]
            }
            return Listing(files, [path[start:] for path in below])
        with os.scandir(folder.uri + "/") as entries:
            for item in (item for item in entries if wanted(item.name)):
                with suppress(FileNotFoundError):  # removed since the folder was read
                    # A link that leads nowhere, or in a circle, is a file that fails to open.
                    if item.is_symlink() and not os.path.exists(item.path):  # noqa: PTH110
                        files[item.name] = _local(item.stat(follow_symlinks=False))
                    elif item.is_dir():
                        folders.append(item.name)
                    elif item.is_file():
                        files[item.name] = _local(item.stat())
    return Listing(files, folders)


def stat_file(location: Location) -> Entry | None:
    """The entry of a file; None if there is a folder or nothing."""
    with location.blamed():
        if location.is_local:
            path = Path(location.uri)
            if path.is_file():
                return _local(path.stat())
            return _local(path.lstat()) if path.is_symlink() and not path.exists() else None
        from texseg.storage.readers.remote import describe

        try:
            return _remote(describe(location)) if location.key or location.query else None
        except FileNotFoundError:
            return None


def files_below(folder: Location) -> Iterator[tuple[str, Entry]]:
    """The path and entry of each file at any depth, in no set order."""
    if not folder.is_local:
        from texseg.storage.readers.remote import fetch

        def start(store: Any, key: str) -> Iterable[Any]:
            pages = iter(store.list(key))
            return chain([next(pages, [])], pages)  # a refusal comes with the first page

        with folder.blamed():
            for item in chain.from_iterable(fetch(folder, start)):
                yield item["path"][len(folder.key) :].lstrip("/"), _remote(item)
        return
    listing = list_folder(folder)
    yield from listing.files.items()
    for name in listing.folders:
        yield from ((f"{name}/{path}", entry) for path, entry in files_below(folder.child(name)))


def stat_tree(folder: Location) -> Entry:
    """One entry for all the files below a folder."""
    entries: Iterable[Entry] = (entry for _, entry in files_below(folder))
    if folder.is_local:  # stored fingerprints sum a folder at a time
        listing = list_folder(folder)
        entries = [*listing.files.values(), *map(stat_tree, map(folder.child, listing.folders))]
    size, modified, version = 0, 0.0, 0
    for entry in entries:
        size, modified = size + entry.size, max(modified, entry.modified)
        version = (version + int.from_bytes(entry.version.encode())) % (2**61 - 1)
    return Entry(size, modified, str(version))


def zarr_metadata(folder: Location, listing: Listing) -> dict[str, Any] | None:
    """The root metadata of a Zarr folder. None for any other, even with a file `zarr.json`."""
    for marker in ZARR_MARKERS:
        if marker in listing.files:
            with folder.blamed(), folder.child(marker).open() as stream:
                text = stream.read(1 << 26)
            try:
                metadata = json.loads(text)
            except ValueError:
                metadata = None
            if isinstance(metadata, dict) and "zarr_format" in metadata:
                return metadata
            if folder.name.lower().endswith(".zarr"):
                return {}  # damaged, which opening it will report
    return None


def _local(stat: os.stat_result) -> Entry:
    return Entry(stat.st_size, stat.st_mtime, str(stat.st_mtime_ns))


def _remote(item: Any) -> Entry:
    modified = item["last_modified"].timestamp()
    tag = (item["e_tag"] or "").strip('"')  # Azure quotes it in a HEAD, but not in a listing
    return Entry(item["size"], modified, f'"{tag}"' if tag else str(modified))
