"""A local Prefect server with its UI, which ends with the process that started it."""

import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from urllib.request import ProxyHandler, build_opener

from texseg.errors import TexsegError

HOST = "127.0.0.1"
STARTUP_SECONDS = 180  # its first start builds a database, which is slow on a busy machine
_USUAL_PORT = 4200
_STOP_SECONDS = 10


def vacant_port(asked: int | None, usual: int) -> int:
    """The port `asked` for; if none was, the `usual` one or else any."""
    for port in (usual, 0) if asked is None else (asked,):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise TexsegError(f"cannot listen on port {asked}; choose another")


@contextmanager
def local_server(home: Path, port: int | None) -> Iterator[str]:
    """Gives the UI's address, once it answers. The database and the log are kept in `home`."""
    port = vacant_port(port, _USUAL_PORT)
    address, log = f"http://{HOST}:{port}", home / "texseg-server.log"
    defaults = {
        # Prefect would let any page in the user's browser call the API, and so run code.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address,
        # Leases in memory are lost in a crash, and the slot of a run would stay taken for ever.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage"
        ".filesystem",
        "PREFECT_SERVER_UI_API_URL": "/api",  # so that the UI works through a tunnel
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    home.mkdir(parents=True, exist_ok=True)
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-m", __name__, "server", "start", "--host", HOST, f"--port={port}"],
            env=defaults | os.environ | {"PREFECT_API_URL": f"{address}/api"},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # after Ctrl-C it has yet to record the end of a run
        ) as server,
    ):
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not _answers(address):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise TexsegError(f"the Prefect server did not start; its log is {log}")
                time.sleep(0.25)
            yield address
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(_STOP_SECONDS)
            server.kill()


def _answers(address: str) -> bool:
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"{address}/api/health", timeout=5):
        return True
    return False


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    Thread(target=_end_with_parent, daemon=True).start()
    runpy.run_module("prefect", run_name="__main__")
