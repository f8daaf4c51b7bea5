"""List folders on a disk or in an object store, with each file's size and version."""

import json
import os
from collections.abc import Callable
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
            found = folder.bucket().list_with_delimiter(folder.key or None)
            objects = (item for item in found["objects"] if item["path"] != folder.key)
            files = {item["path"].rpartition("/")[2]: _remote(item) for item in objects}
            return Listing(files, [path.rpartition("/")[2] for path in found["common_prefixes"]])
        with os.scandir(folder.uri + "/") as entries:
            for item in (item for item in entries if wanted(item.name)):
                try:
                    if item.is_dir():
                        folders.append(item.name)
                    elif item.is_file():
                        files[item.name] = _local(item.stat())
                    elif item.is_symlink() and not Path(item.path).exists():
                        files[item.name] = _local(item.stat(follow_symlinks=False))
                except FileNotFoundError:  # removed since the folder was read
                    continue
    return Listing(files, folders)


def stat_file(location: Location) -> Entry | None:
    """The entry of a file; None if there is a folder or nothing."""
    with location.blamed():
        if location.is_local:
            path = Path(location.uri)
            return _local(path.stat()) if path.is_file() else None
        try:
            return _remote(location.bucket().head(location.key)) if location.key else None
        except FileNotFoundError:
            return None


def stat_tree(folder: Location) -> Entry:
    """One entry for all the files below a folder."""
    if folder.is_local:
        listing = list_folder(folder)
        entries = iter(
            [*listing.files.values(), *map(stat_tree, map(folder.child, listing.folders))]
        )
    else:
        entries = (_remote(item) for page in folder.bucket().list(folder.key) for item in page)
    size, modified, version = 0, 0.0, 0
    with folder.blamed():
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
    return Entry(item["size"], modified, item["e_tag"] or str(modified))
