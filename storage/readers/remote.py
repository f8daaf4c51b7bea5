"""Read files on the web and in object stores, and say why a request failed."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TypeVar

from obstore.exceptions import BaseError, InvalidPathError, NotSupportedError
from obstore.store import ObjectStore

from texseg.errors import TexsegError
from texseg.places import WEB
from texseg.storage.readers.connections import S3, connect, s3_client
from texseg.storage.readers.location import Location, StorageFault

T = TypeVar("T")

_READ_AHEAD = 1 << 18  # bytes; about what S3 sends in the time of one round trip
_ODD_KEY = re.compile(r"(?:^|/)\.{0,2}/|[\x00-\x1f\x7f]")  # which obstore refuses
_STATUS = re.compile(r"status code: (\d{3})")
_CODE = re.compile(r"<Code>([A-Za-z]+)</Code>")
_WRONG_REGION = re.compile(
    r"redirect without LOCATION|AuthorizationHeaderMalformed|IllegalLocation"
)
_KNOWN = re.compile(
    r"Connection (refused|reset)|dns error|timed ?out|invalid peer certificate"
    r"|Content-Length Header missing|Account must be specified|error sending request",
    re.IGNORECASE,
)


def fetch(location: Location, request: Callable[[ObjectStore, str], T]) -> T:
    """Make a request of a store and a key. A public bucket may refuse unknown credentials."""
    if location.scheme not in WEB and _ODD_KEY.search(location.key):
        raise TexsegError(
            f"{location} cannot be read: its key holds //, /./ or a control character; rename it"
        )
    try:
        return request(*connect(location))
    except BaseError as error:
        if location.scheme not in S3 or location.login or _status(error) not in (400, 401, 403):
            raise
        try:
            return request(*connect(location, anonymous=True))
        except BaseError as second:
            raise (error if _status(second) else second) from None


def describe(location: Location) -> Any:
    """A remote file's `size`, `last_modified` and `e_tag`."""
    if location.scheme not in WEB:
        return fetch(location, lambda store, key: store.head(key))
    answer, _ = fetch(location, _first_byte)
    if answer.meta["e_tag"] or answer.meta["last_modified"].timestamp():
        return answer.meta
    with open_remote(location) as stream:  # the server gives no sign of change
        return answer.meta | {"e_tag": blake2b(stream.read(_READ_AHEAD), digest_size=8).hexdigest()}


def list_keys(folder: Location) -> tuple[list[Any], list[str]]:
    """The objects directly in a folder, and its subfolders. Odd keys below it count as its own."""
    try:
        found = fetch(folder, lambda store, key: store.list_with_delimiter(key or None))
    except InvalidPathError:
        if folder.scheme not in S3:
            raise
        from botocore.exceptions import BotoCoreError, ClientError

        for anonymous in (False, True):
            with suppress(BotoCoreError, ClientError):
                return _list_odd_keys(s3_client(folder, anonymous), folder)
        raise
    return list(found["objects"]), list(found["common_prefixes"])


def open_remote(location: Location) -> BinaryIO:
    with _explained(location):
        file = fetch(location, lambda store, key: _open(location, store, key))
    return io.BufferedReader(file, _READ_AHEAD)


def read_error(location: Location, error: BaseException) -> Exception:
    """What to raise in place of obstore's `error`. A `StorageFault` is worth another try."""
    lasts = 300 <= _status(error) < 500 and _status(error) not in (408, 429)
    kind = TexsegError if lasts or _WRONG_REGION.search(str(error)) else StorageFault
    return kind(f"{location} cannot be read: {reason(location, error)}")


def reason(location: Location, error: BaseException) -> str:
    """Why a request failed. The error's own text quotes addresses and keys, so it is not used."""
    text, status = str(error), _status(error)
    if location.scheme in S3 and _WRONG_REGION.search(text):
        return "the bucket is in another region; set AWS_REGION, or end the URL with ?region=NAME"
    code = f" ({found[1]})" if (found := _CODE.search(text)) else ""
    if status in (401, 403):
        advice = (
            "; give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile in ~/.aws"
        )
        return f"permission denied{code}" + advice * (location.scheme in S3 and not location.login)
    if status == 400 and location.scheme in S3 and not code:  # the answer to a HEAD has no body
        return (
            "the server answered 400; check AWS_REGION, and that the credentials have not expired"
        )
    if status:
        return f"the server answered {status}{code}"
    known = [match[0] for match in _KNOWN.finditer(text)]
    return known[-1].lower() if known else f"the request failed with {type(error).__name__}"


def _status(error: BaseException) -> int:
    return int(found[1]) if (found := _STATUS.search(str(error))) else 0


@contextmanager
def _explained(location: Location) -> Iterator[None]:
    """GDAL logs what a file raises, so the text must be safe before it gets there."""
    try:
        yield
    except BaseError as error:
        raise read_error(location, error) from None
    except FileNotFoundError:
        raise FileNotFoundError(location.uri) from None


def _first_byte(store: ObjectStore, key: str) -> tuple[Any, bool]:
    """The answer, and whether the server gives ranges. An address is signed for GET, not HEAD."""
    try:
        return store.get(key, options={"range": (0, 1)}), True
    except BaseError as error:
        if isinstance(error, NotSupportedError) or _status(error) == 416:  # an empty file
            return store.get(key), False
        raise


def _open(location: Location, store: ObjectStore, key: str) -> Any:
    if location.scheme not in WEB:
        return _RemoteFile(location, store, key, store.head(key)["size"])
    answer, has_ranges = _first_byte(store, key)
    if has_ranges:
        return _RemoteFile(location, store, key, answer.meta["size"])
    copy: Any = TemporaryFile()  # noqa: SIM115
    copy.writelines(answer)
    copy.seek(0)
    raw = copy.detach()
    raw.name = location.name
    return raw


def _list_odd_keys(client: Any, folder: Location) -> tuple[list[Any], list[str]]:
    def pages(prefix: str, **more: str) -> Any:
        bucket = folder.uri.split("/")[2]
        return client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix, **more
        )

    found = pages(folder.key and f"{folder.key}/", Delimiter="/").build_full_result()
    objects, folders = found.get("Contents", []), []
    for prefix in (each["Prefix"] for each in found.get("CommonPrefixes", ())):
        if _ODD_KEY.search(prefix):
            objects += pages(prefix).build_full_result().get("Contents", [])
        else:
            folders.append(prefix.rstrip("/"))
    names = {"path": "Key", "size": "Size", "last_modified": "LastModified", "e_tag": "ETag"}
    files = (each for each in objects if not each["Key"].endswith("/"))
    return [{ours: each.get(theirs) for ours, theirs in names.items()} for each in files], folders


class _RemoteFile(io.RawIOBase):
    """An object, read by byte range."""

    def __init__(self, location: Location, store: ObjectStore, key: str, size: int) -> None:
        self._location, self._store, self._key, self._size = location, store, key, size
        self.name = location.name
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        count = max(min(len(target), self._size - self._position), 0)
        if count:
            with _explained(self._location):
                target[:count] = self._store.get_range(
                    self._key, start=self._position, length=count
                )
        self._position += count
        return count
