"""A folder on a disk or a prefix in an object store, as keys and bytes."""

import re
import shutil
import time
from collections.abc import Callable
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
from texseg.storage.readers import Location

T = TypeVar("T")

_PAUSES = (0.1, 0.5, 2.0)  # between tries on a disk; obstore repeats requests by itself
_FULL = re.compile(r"No space left|quota exceeded|not enough space|StorageFull", re.IGNORECASE)


class StoreError(TexsegError):
    """The store cannot be read or written, so the run cannot go on."""

    exit_status = 1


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
        return _folder(self.uri) if self.location.is_local else self.location.bucket()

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

    def put(self, key: str, content: bytes) -> None:
        self._try(
            lambda: obstore.put(self.store, self.path(key), content, use_multipart=False),
            writes=True,
        )

    def create(self, key: str, content: bytes) -> bool:
        """Put `content` unless another writer got to `key` first. Returns whether it is there."""
        try:
            self._try(
                lambda: obstore.put(self.store, self.path(key), content, mode="create"), writes=True
            )
        except AlreadyExistsError:
            # It may be our own put, repeated because its answer was lost.
            with suppress(FileNotFoundError):
                return self.get(key) == content
            return False
        return True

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

    def delete_below(self, prefix: str) -> None:
        if self.folder:  # the folders and unfinished puts go too
            shutil.rmtree(self.folder / prefix, ignore_errors=True)
        elif paths := [self.path(key) for key in self.sizes(prefix)]:
            self._try(lambda: obstore.delete(self.store, paths))

    def discard_unfinished(self, *folders: str) -> None:
        """Delete what killed puts left in folders, given as globs. Listings do not show it."""
        for pattern in folders if self.folder else ():
            for path in Path(self.uri).glob(f"{pattern}/*#[0-9]*"):
                path.unlink(missing_ok=True)

    def _try(self, action: Callable[[], T], writes: bool = False) -> T:
        pauses = list(_PAUSES) if self.location.is_local else []
        while True:
            try:
                return action()
            except AlreadyExistsError:
                raise
            except (BaseError, OSError) as error:
                if isinstance(error, FileNotFoundError) and not writes:
                    raise
                cause = str(error).partition("\n\nDebug source")[0].replace("\n", " ")
                for secret in filter(None, self.location.login.split(":", 1)):
                    cause = cause.replace(secret, "***")  # a server may quote the key
                if _FULL.search(cause):
                    raise StoreError(
                        f"the disk that holds {self.uri} is full; "
                        "free some space and run the same command again"
                    ) from None
                if not pauses:
                    raise StoreError(f"cannot use {self.uri}: {cause}") from None
                time.sleep(pauses.pop(0))
