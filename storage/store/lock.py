"""Tell a live run from a dead one, by a heartbeat that it keeps in the store.

This only decides when a run may take over. The journal is what keeps a mistake harmless.
"""

import json
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from texseg.errors import TexsegError
from texseg.repeating import every
from texseg.storage.store.arrays import to_json
from texseg.storage.store.bucket import Bucket, StoreError

LOCKS = "locks"
LOCK = re.compile(r"[0-9a-f]{8}\.json|probe-[0-9a-f]{8}")  # a run's, or a worker's trial
BEAT_SECONDS = 1.0
LEASE_SECONDS = 30.0  # of silence, after which a run on another host counts as dead


def _machine() -> str:
    """Names the set of processes whose ids we can check: a host, and on Linux a container."""
    return f"{socket.gethostname()} {Path('/proc/self/ns/pid').resolve().name}"


@contextmanager
def heartbeat(bucket: Bucket, run: str) -> Iterator[None]:
    """Show that `run` is alive for as long as the block lasts."""
    holder = {"host": socket.gethostname(), "machine": _machine(), "pid": os.getpid()}
    key, beats = f"{LOCKS}/{run}.json", count(1)

    def beat() -> None:
        with suppress(StoreError):  # the run's own writes report it
            bucket.put(key, to_json(holder | {"beat": next(beats)}))

    bucket.put(key, to_json(holder | {"beat": 0}))
    try:
        with every(BEAT_SECONDS, beat):
            yield
    finally:
        with suppress(StoreError):
            bucket.delete(key)


def runs_with_locks(bucket: Bucket) -> list[str]:
    return [Path(key).stem for key in bucket.children(LOCKS) if re.search(r"/\w{8}\.json$", key)]


def holder_of(bucket: Bucket, run: str | None) -> dict[str, Any] | None:
    """The last heartbeat of `run`, unless the run is known to have ended."""
    try:
        holder: dict[str, Any] = json.loads(bucket.get(f"{LOCKS}/{run}.json"))
        if holder["machine"] != _machine():
            return holder
        status = psutil.Process(holder["pid"]).as_dict(["status"])["status"]  # None if denied
        return None if status == psutil.STATUS_ZOMBIE else holder
    except (FileNotFoundError, json.JSONDecodeError, psutil.NoSuchProcess):
        return None


def wait_until_dead(bucket: Bucket, run: str | None, say: Callable[[str], None]) -> None:
    """Return when `run` has ended or been silent for a lease. Refuses if it shows life.

    Silence is timed on this host's clock alone, so the hosts' clocks need not agree.
    """
    first = holder_of(bucket, run)
    if first:
        say(f"Waiting up to {LEASE_SECONDS:.0f} s to see if the run on {first['host']} is alive")
    deadline = time.monotonic() + LEASE_SECONDS
    while first and time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 4)
        latest = holder_of(bucket, run)
        if latest is None:
            return
        if latest != first:
            raise TexsegError(
                f"another run (process {first['pid']} on {first['host']}) is writing to "
                f"{bucket.uri}; run this again when it has ended"
            )
