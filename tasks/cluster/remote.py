"""Reach a cluster that runs elsewhere, and check it before any work is sent."""

import pkgutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import uuid4

import dask.config
from distributed import Client, SpecCluster, Status

from texseg.errors import TexsegError
from texseg.tasks.cluster import worker
from texseg.tasks.cluster.engine import SchedulerLost
from texseg.tasks.cluster.logs import silenced

_NAMED = 3  # workers in a message
_TLS_ADVICE = (
    "; tls:// needs distributed.comm.tls.ca-file, .client.cert and .client.key in Dask's "
    "configuration, from the scheduler's authority"
)


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at `address`. Dask's configuration gives the certificates."""
    # One that fails to connect must be closed too. Left to the garbage collector, it can be closed
    # while Dask holds its loop's lock, and wait for that for ever.
    client = Client.__new__(Client)
    try:
        Client.__init__(client, address, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        client.__del__()
        cause = f"{error} ({error.__cause__})" if error.__cause__ else str(error)
        advice = _TLS_ADVICE if address.startswith("tls:") else ""
        raise TexsegError(f"cannot reach a Dask scheduler at {address}: {cause}{advice}") from None
    with client:
        yield client


@contextmanager
def launch(manager: str, options: Sequence[str], workers: int) -> Iterator[Client]:
    """A client of a new cluster, from the class named `manager`. It is closed afterwards."""
    try:
        kind = pkgutil.resolve_name(manager)
    except (AttributeError, ImportError, ValueError) as error:
        raise TexsegError(
            f"cannot import the cluster manager {manager}: {error}; install its package and "
            "name its class, as in dask_jobqueue.SLURMCluster"
        ) from None
    pairs = (option.partition("=") for option in options)
    arguments = {name: dask.config.interpret_value(value) for name, _, value in pairs}
    try:
        cluster = kind(**arguments)
    except Exception as error:
        raise TexsegError(f"{manager} did not start: {error}") from None
    with ExitStack() as stack:
        stack.callback(_close, cluster)
        try:
            if isinstance(cluster, SpecCluster):
                with silenced("tornado.application"), silenced("asyncio"):
                    cluster.sync(_submit_jobs, cluster, workers)
            else:
                cluster.scale(workers)
        except Exception as error:
            raise TexsegError(f"{manager} could not start its workers: {error}") from None
        yield stack.enter_context(Client(cluster, set_as_default=False))


async def _submit_jobs(cluster: SpecCluster, workers: int) -> None:
    """Left to itself, it only logs a refused job. A queue may accept some and refuse the rest."""
    cluster.scale(workers)
    try:
        await cluster
    except Exception:
        if not any(job.status == Status.running for job in cluster.workers.values()):
            raise


def _close(cluster: Any) -> None:
    with suppress(AssertionError):  # Dask's, about a job that was never accepted
        cluster.close()


def wait_for_worker(client: Client, seconds: float, pulse: Callable[[], None]) -> int:
    """How many threads the workers have, once there is one."""
    deadline = time.monotonic() + seconds
    demand = None
    while not (threads := _count_threads(client)):
        # An adaptive cluster starts a worker only for a task that is waiting.
        demand = demand or client.submit(int, key=f"wake-{uuid4().hex}")
        if time.monotonic() > deadline:
            raise TexsegError(
                f"the Dask scheduler at {_address(client)} has had no workers for "
                f"{seconds:g} s; start some, or wait longer with --worker-timeout"
            )
        pulse()
        time.sleep(0.25)
    return threads


def _address(client: Client) -> str:
    return str(client.scheduler_info()["address"])


def _count_threads(client: Client) -> int:
    if client.scheduler is None:
        raise SchedulerLost
    try:
        return int(sum(client.nthreads().values()))
    except (OSError, RuntimeError):
        raise SchedulerLost from None


def check_workers(client: Client, needs: bytes) -> None:
    """Refuse a cluster whose workers would not give this machine's results."""
    found: Any = client.get_versions(packages=["texseg"])
    machines = {f"worker {address}": each for address, each in found["workers"].items()}
    machines[f"scheduler {_address(client)}"] = found["scheduler"]
    versions = {name: each["packages"]["texseg"] for name, each in machines.items()}
    ours = found["client"]["packages"]["texseg"]
    _refuse(
        {
            name: f"has {f'texseg {version}' if version else 'no texseg'}; install {ours}"
            for name, version in versions.items()
            if version != ours
        }
    )
    faults = client.run(worker.fault, worker.code_digest(), needs, on_error="return")
    _refuse(
        {
            f"worker {address}": fault if isinstance(fault, str) else f"cannot run texseg: {fault}"
            for address, fault in faults.items()
            if fault and not isinstance(fault, OSError)  # it has left, as workers may
        }
    )


def _refuse(faults: Mapping[str, str]) -> None:
    lines = [f"the Dask {name} {fault}" for name, fault in sorted(faults.items())]
    if len(lines) > _NAMED:
        lines[_NAMED:] = [f"and {len(lines) - _NAMED} more are unfit"]
    if lines:
        raise TexsegError("\n".join(lines))
