"""Where a file is: on a disk, or in an object store. Credentials are kept apart from the URI."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from errno import EINVAL
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self
from urllib.parse import unquote

from texseg.errors import TexsegError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

# A secret key may hold a slash, so only digits before one are taken for a port.
_URL = re.compile(r"(\w{2,})://(?:([^/@:]+(?::(?!\d+/)[^@]*)?)@)?(.*)", re.DOTALL)
_REFUSALS = ("PermissionDeniedError", "UnauthenticatedError")  # obstore's
_READ_AHEAD = 1 << 18  # bytes; about what S3 sends in the time of one round trip


@dataclass(frozen=True, slots=True)
class Location:
    """A file or folder.

    Attributes:
        uri: An absolute path, or a URL with no credentials. Safe to store and to show.
        login: The `key:secret` that the URL came with.
        query: What followed `?` in a web address, where a signature is kept.
    """

    uri: str
    login: str = field(default="", repr=False, compare=False)
    query: str = field(default="", repr=False, compare=False)

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Self:
        """From a path or a URL, as a user gives it."""
        text = os.fspath(text)
        url = _URL.fullmatch(text)
        if not url or url[1] == "file":
            path = unquote(re.sub(r"^file://(/(?=\w:))?", "", text)) if url else text
            return cls(Path(os.path.abspath(Path(path).expanduser())).as_posix())  # noqa: PTH100
        rest, query = url[3], ""
        if url[1].startswith("http") or re.search(r"\?\w[\w-]*=", rest):
            rest, _, query = rest.partition("?")
        return cls(f"{url[1].lower()}://{rest.rstrip('/')}", url[2] or "", query)

    def __str__(self) -> str:
        return self.uri

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, uri=self.uri.rpartition("/")[0] or "/")

    def child(self, path: str) -> Self:
        return type(self)(f"{self.uri.rstrip('/')}/{path}", self.login, self.query)

    @property
    def real(self) -> str:
        """The URI with links resolved, by which two ways to one file are told to be the same."""
        return os.path.realpath(self.uri) if self.is_local else self.uri

    @property
    def key(self) -> str:
        """The path within `bucket()`."""
        key = self.uri.partition("://")[2].partition("/")[2]
        return unquote(key) if self.uri.startswith("http") else key

    def bucket(self) -> "ObjectStore":
        """The object store that holds a remote file."""
        return _bucket("/".join(self.uri.split("/")[:3]), self.login, self.query)

    def open(self) -> BinaryIO:
        if self.is_local:
            return Path(self.uri).open("rb")
        return io.BufferedReader(_RemoteFile(self), _READ_AHEAD)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn what a format's library raises into an error that names this file and no secret.

        Faults of the storage itself become `OSError`, so that they can be retried.
        """
        try:
            yield
        except (TexsegError, StorageFault, ImportError, MemoryError):
            raise
        except Exception as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            text = str(cause).partition("\n\nDebug source")[0] or type(cause).__name__
            for secret in (self.query, self.login, *self.login.split(":", 1)):
                text = text.replace(secret, "***") if secret else text
            if isinstance(cause, FileNotFoundError):
                raise TexsegError(f"{self} does not exist") from None
            if isinstance(cause, PermissionError) or type(cause).__name__ in _REFUSALS:
                raise TexsegError(f"{self} cannot be read: permission denied") from None
            if type(cause).__module__.startswith("obstore") or _is_system_error(cause):
                raise StorageFault(f"{self} could not be fetched: {text}") from None
            raise TexsegError(f"{self} is damaged or truncated: {text}") from None


class StorageFault(OSError):
    """The disk or the object store failed; the file itself may be sound."""


def _is_system_error(error: BaseException) -> bool:
    """Libraries raise `OSError` for bad bytes too, but with no number or one of their own."""
    return isinstance(error, OSError) and (error.errno or 0) > 0 and error.errno != EINVAL


@lru_cache(maxsize=16)
def _bucket(root: str, login: str, query: str) -> "ObjectStore":
    from obstore.store import HTTPStore, from_url

    if root.startswith("http"):
        url = root.replace("://", f"://{login}@") if login else root
        return HTTPStore(f"{url}/?{query}" if query else url, client_options={"allow_http": True})
    options: dict[str, Any] = {}
    if login:
        key, _, secret = login.partition(":")
        options = {"access_key_id": unquote(key), "secret_access_key": unquote(secret)}
    store: ObjectStore = from_url(root, client_options={"allow_http": True}, **options)
    return store


class _RemoteFile(io.RawIOBase):
    """An object, read by byte range."""

    def __init__(self, location: Location) -> None:
        self._store, self._key = location.bucket(), location.key
        self.name = location.name
        self._size = self._store.head(self._key)["size"]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        count = max(min(len(target), self._size - self._position), 0)
        if count:
            target[:count] = self._store.get_range(self._key, start=self._position, length=count)
        self._position += count
        return count
