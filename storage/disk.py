"""Write files so that a power cut cannot leave them half there, and delete only our own."""

import ctypes
import errno
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from texseg.errors import TexsegError

# Above this many files, it is quicker to flush the whole disk than each of them.
_FEW_FILES = 48
_NO_LINKS = {errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}
_UNFINISHED = re.compile(r"#\d+$")  # how we and obstore name a file until it is complete


def replace(path: Path, pieces: Iterable[bytes]) -> None:
    """Put a file in place of any other."""
    with _staged(path, pieces) as staged:
        staged.replace(path)


def create(path: Path, pieces: Iterable[bytes]) -> None:
    """Put a file, or raise `FileExistsError`. Of two that try at once, only one succeeds."""
    with _staged(path, pieces) as staged:
        try:
            os.link(staged, path)
        except OSError as error:
            if error.errno not in _NO_LINKS:
                raise
            raise TexsegError(
                f"the disk that holds {path.parent.parent} has no hard links, as FAT, exFAT and "
                "some network shares have none; keep the store on another disk or in a bucket, "
                "and copy it here when it is finished"
            ) from None


def flush(root: Path, trees: Sequence[Path]) -> None:
    """Make files and folders below `root` last, with all that they hold."""
    paths = (path for tree in trees for path in _members(tree))
    first = list(islice(paths, _FEW_FILES))
    if len(first) < _FEW_FILES or not flush_disk(root):
        for path in (*first, *paths, *{tree.parent for tree in trees}):
            fsync(path)


def flush_disk(folder: Path) -> bool:
    """Flush the file system that holds `folder`, in one call. False where there is none."""
    if sys.platform != "linux":
        return False
    with _opened(folder) as descriptor:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return True


def fsync(path: Path) -> None:
    """Flush a file's content, or a folder's list of names."""
    if sys.platform == "win32" and path.is_dir():
        return
    with suppress(FileNotFoundError), _opened(path) as descriptor:
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # a share may not flush folders
                raise


def delete_matching(folder: Path, ours: re.Pattern[str]) -> None:
    """Delete the files whose paths below `folder` match, and the folders that this empties."""
    for parent, _, names in os.walk(folder, topdown=False):
        below = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        for name in names:
            if ours.fullmatch(_UNFINISHED.sub("", below + name)):
                with suppress(OSError):  # a reader may hold it; the next run tries again
                    Path(parent, name).unlink()
        with suppress(OSError):
            Path(parent).rmdir()


def delete_unfinished(folder: Path, ours: re.Pattern[str], deep: bool) -> None:
    """Delete the unfinished files that were to have a path that matches."""
    for path in folder.glob("**/*#*" if deep else "*#*"):
        final, count = _UNFINISHED.subn("", path.relative_to(folder).as_posix())
        if count and ours.fullmatch(final):
            path.unlink(missing_ok=True)


@contextmanager
def _staged(path: Path, pieces: Iterable[bytes]) -> Iterator[Path]:
    """A flushed file beside `path`. The name that the block gives it is flushed too."""
    if not path.parent.is_dir():
        path.parent.mkdir(exist_ok=True)
        fsync(path.parent.parent)
    staged = path.with_name(f"{path.name}#{secrets.randbits(32)}")
    try:
        with staged.open("xb") as stream:
            stream.writelines(pieces)
        fsync(staged)
        yield staged
    finally:
        staged.unlink(missing_ok=True)
    fsync(path.parent)


def _members(tree: Path) -> Iterator[Path]:
    if tree.is_file():
        yield tree
    for parent, _, names in os.walk(tree):
        yield from (Path(parent, name) for name in (*names, ""))


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
