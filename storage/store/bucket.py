"""A folder on a disk or a prefix in an object store, as keys and bytes."""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, ObjectStore

from texseg.errors import TexsegError
from texseg.places import WEB
from texseg.storage import disk
from texseg.storage.readers import Location
from texseg.storage.readers.connections import connect
from texseg.storage.readers.remote import reason

T = TypeVar("T")

_PAUSES = (0.1, 0.5, 2.0)  # between tries on a disk; obstore repeats requests by itself
_FULL = re.compile(r"No space left|quota exceeded|not enough space|StorageFull", re.IGNORECASE)


class StoreError(TexsegError):
    """The store cannot be read or written, so the run cannot go on."""

    exit_status = 1
    kind = "store"


class Damaged(TexsegError):
    """A file of the store is missing, or is not as it was written."""

    exit_status = 1

    def __init__(self, store: str, key: str, state: str = "damaged") -> None:
        super().__init__(store, key, state)
        self.finding = f"{key} is {state}"

    def __str__(self) -> str:
        return f"{self.args[0]}/{self.finding}; run `texseg check --repair` on the store"


class Missing(Damaged):
    """It is lost, unless a run has just replaced the result that it belongs to."""


@lru_cache(maxsize=16)
def _folder(path: str) -> ObjectStore:
    if not Path(path).is_dir():
        raise FileNotFoundError(path)
    return LocalStore(path)


@dataclass(frozen=True)
class Bucket:
    """Each put is atomic. A missing key raises `FileNotFoundError`, other faults `StoreError`."""

    location: Location

    @classmethod
    def at(cls, path: str | PathLike[str]) -> Self:
        return cls(Location.parse(path))

    @property
    def uri(self) -> str:
        return self.location.uri

    @property
    def folder(self) -> Path | None:
        """Where the bucket is, if it is on a disk."""
        return Path(self.uri) if self.location.is_local else None

    @property
    def store(self) -> ObjectStore:
        if self.location.scheme in WEB:
            raise TexsegError(
                f"{self.uri} is a web address; a store must be on a disk or in a bucket"
            )
        return _folder(self.uri) if self.location.is_local else connect(self.location)[0]

    def path(self, key: str) -> str:
        """Where `key` is in `store`."""
        return key if self.location.is_local else f"{self.location.key}/{key}".lstrip("/")

    def make_folder(self) -> None:
        try:
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TexsegError(f"cannot create {self.uri}: {error.strerror}") from None

    def get(self, key: str) -> bytes:
        if folder := self.folder:  # obstore hands each read to another thread, which must wake
            return self._try((folder / key).read_bytes)
        return self._try(lambda: obstore.get(self.store, self.path(key)).bytes().to_bytes())

    def require(self, key: str) -> bytes:
        """A file that a sound store has. Raises `Missing` if it has not."""
        try:
            return self.get(key)
        except FileNotFoundError:
            raise Missing(self.uri, key, "missing") from None

    def put(self, key: str, content: bytes) -> None:
        self._try(
            lambda: obstore.put(self.store, self.path(key), content, use_multipart=False),
            writes=True,
        )

    def put_durably(self, key: str, content: bytes) -> None:
        """After a power cut, the key holds either the old content or the new."""
        if folder := self.folder:
            self._try(lambda: disk.replace(folder / key, [content]), writes=True)
        else:
            self.put(key, content)

    def create(self, key: str, pieces: Callable[[], Iterable[bytes]]) -> bool:
        """Put `pieces` durably unless another writer got to `key` first. True if they are there."""
        try:
            if folder := self.folder:
                self._try(lambda: disk.create(folder / key, pieces()), writes=True)
            else:
                content = b"".join(pieces())
                create = partial(obstore.put, self.store, self.path(key), content, mode="create")
                self._try(create, writes=True)
        except (AlreadyExistsError, FileExistsError):
            # It may be our own put, repeated because its answer was lost.
            with suppress(FileNotFoundError):
                return self.get(key) == b"".join(pieces())
            return False
        return True

    def flush(self, prefixes: Iterable[str]) -> None:
        """Make all that has been put below `prefixes` survive a power cut."""
        if folder := self.folder:
            try:
                disk.flush(folder, [folder / prefix for prefix in prefixes])
            except OSError as error:  # a second try would succeed, though the data is lost
                raise self._error(error) from None

    def copy(self, key: str, target: str) -> None:
        self._try(lambda: obstore.copy(self.store, self.path(key), self.path(target)))

    def sizes(self, prefix: str, after: str | None = None) -> dict[str, int]:
        """The size of every object below `prefix`, in order of key."""
        start, offset = len(self.path("")), after and self.path(after)
        found = self._try(
            lambda: obstore.list(self.store, self.path(prefix), offset=offset).collect()
        )
        return dict(sorted((item["path"][start:], item["size"]) for item in found))

    def children(self, prefix: str = "") -> list[str]:
        """The keys of the objects and folders directly below `prefix`."""
        found = self._try(lambda: obstore.list_with_delimiter(self.store, self.path(prefix)))
        paths = [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        start = len(self.path(""))
        return [path[start:] for path in paths if path[start:]]

    def delete(self, *keys: str) -> None:
        for key in keys:
            with suppress(FileNotFoundError):
                self._try(partial(obstore.delete, self.store, self.path(key)))

    def delete_below(self, prefix: str, ours: re.Pattern[str]) -> None:
        """Delete the keys that match `ours` after `prefix/`, and the folders that this empties."""
        if self.folder:
            disk.delete_matching(self.folder / prefix, ours)
            return
        keys = (key for key in self.sizes(prefix) if ours.fullmatch(key, len(prefix) + 1))
        if paths := [self.path(key) for key in keys]:
            self._try(lambda: obstore.delete(self.store, paths))

    def discard_unfinished(self, folder: str, ours: re.Pattern[str], deep: bool = False) -> None:
        """Delete what killed puts of `ours` have left. Listings do not show it."""
        if self.folder:
            disk.delete_unfinished(self.folder / folder, ours, deep)

    def _try(self, action: Callable[[], T], writes: bool = False) -> T:
        pauses = list(_PAUSES) if self.location.is_local else []
        while True:
            try:
                return action()
            except (AlreadyExistsError, FileExistsError):
                raise
            except (BaseError, OSError) as error:
                if isinstance(error, FileNotFoundError) and not writes:
                    raise FileNotFoundError(self.uri) from None
                if not pauses or _FULL.search(str(error)):
                    raise self._error(error) from None
                time.sleep(pauses.pop(0))

    def _error(self, error: Exception) -> StoreError:
        if not self.location.is_local:
            return StoreError(f"cannot use {self.uri}: {reason(self.location, error)}")
        if _FULL.search(str(error)):
            return StoreError(
                f"the disk that holds {self.uri} is full; "
                "free some space and run the same command again"
            )
        cause = str(error).partition("\n\nDebug source")[0].replace("\n", " ")
        return StoreError(f"cannot use {self.uri}: {cause}")
