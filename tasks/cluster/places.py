"""The places where tasks run: this process, a local Dask cluster or a remote one."""

import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import psutil

from texseg.methods.memory import WORKER_BYTES
from texseg.settings import ClusterSettings
from texseg.tasks.cluster import worker
from texseg.tasks.cluster.engine import Batch, SchedulerLost, WorkerDied
from texseg.tasks.cluster.logs import SILENT, silenced

if TYPE_CHECKING:
    from distributed import Client

_TASKS_A_THREAD = 2  # one running, and one ready to start
_TASKS_A_REMOTE_THREAD = 24  # an adaptive cluster grows only while each has seconds of work waiting
_CENSUS_SECONDS = 5  # between counts of the workers, which may join and leave
_WORKER_SECONDS = 60  # without a worker, after which a run gives up
_QUEUE_SECONDS = 3600  # the same, where a cluster manager's jobs may wait in a queue

_LOCAL_CONFIG = {
    "distributed.scheduler.allowed-failures": 1,  # the engine then finds the task to blame
    # The memory is the tasks' own, so there is nothing to spill, and a pause would never end.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    # Keep freed memory in one heap, for the next tile. Dask's default gives it back at once, and
    # the page faults then make labelling half as slow again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**30,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_MAX_": 0,
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    # At their usual pace, these take a twentieth of the cores.
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.tick.interval": "500ms",
    "distributed.scheduler.active-memory-manager.start": False,  # workers keep no results
    "distributed.worker.memory.monitor-interval": "500ms",
    "distributed.worker.profile.interval": "100ms",
}
# Workers leave Ctrl-C to the driver, and import side by side what their first tasks would in turn.
_PRELOAD = [
    "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)",
    "texseg.tasks.image.process",
    "texseg.methods.auto",
]


class InProcess:
    """Runs each batch at once, which for one small image is quicker than starting a cluster."""

    slots = 1
    dashboard = None

    def submit(self, stage: str, batch: Batch, notify: Callable[[Any], None]) -> Any:
        self._result = batch()
        notify(batch)
        return batch

    def result(self, handle: Any) -> tuple[list[Any], float]:
        return self._result


class DaskCluster:
    """Runs each batch as one Dask task, named after its stage.

    Args:
        patience: How many seconds to go on with no worker.
        needs: What the workers are checked for, unless they are this run's own processes.
    """

    def __init__(
        self,
        client: "Client",
        patience: float,
        pulse: Callable[[], None],
        needs: worker.Needs | None,
    ) -> None:
        from texseg.tasks.cluster import remote

        self._client = client
        self._depth = _TASKS_A_REMOTE_THREAD if needs else _TASKS_A_THREAD
        self._futures: set[Any] = set()
        self._count_threads = partial(remote.wait_for_worker, client, patience, pulse)
        self._threads, self._counted = self._count_threads(), time.monotonic()
        self._terms = worker.code_digest() if needs else None, pickle.dumps(needs)
        if needs:
            remote.check_workers(client, self._terms[1])
        self.dashboard: str | None = client.dashboard_link

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted > _CENSUS_SECONDS:
            self._threads, self._counted = self._count_threads(), time.monotonic()
        return self._depth * self._threads

    def submit(self, stage: str, batch: Batch, notify: Callable[[Any], None]) -> Any:
        if self._client.scheduler is None:
            raise SchedulerLost
        future = self._client.submit(
            worker.run_batch, *self._terms, pickle.dumps(batch), key=f"{stage}-{uuid4().hex}"
        )
        self._futures.add(future)
        future.add_done_callback(notify)
        return future

    def result(self, handle: Any) -> tuple[list[Any], float]:
        from distributed import KilledWorker

        self._futures.discard(handle)
        try:
            outcome: tuple[list[Any], float] = handle.result()
        except KilledWorker:
            raise WorkerDied from None
        except (CancelledError, OSError):
            raise SchedulerLost from None
        finally:
            handle.release()
        return outcome

    def cancel(self) -> None:
        if self._futures and self._client.status == "running":
            self._client.cancel(list(self._futures))


@contextmanager
def open_cluster(
    settings: ClusterSettings,
    client: "Client | None" = None,
    needs: Callable[[], worker.Needs] = worker.Needs,
    pulse: Callable[[], None] = lambda: None,
    worker_bytes: float = WORKER_BYTES,
) -> Iterator[InProcess | DaskCluster]:
    """The cluster of `client`, or else the one that `settings` ask for.

    Args:
        needs: Gives what workers that run elsewhere must reach.
        pulse: Called while it waits for a worker.
        worker_bytes: The memory to allow each local worker, if their number is not given.
    """
    if client is None and settings.workers == 0:
        yield InProcess()
        return
    from texseg.tasks.cluster import remote

    is_own = not (client or settings.scheduler or settings.cluster)
    patience = settings.worker_timeout or (_QUEUE_SECONDS if settings.cluster else _WORKER_SECONDS)
    with ExitStack() as stack:
        if client is None:
            stack.enter_context(silenced("distributed.client"))
            if settings.scheduler:
                opened = remote.connect(settings.scheduler)
            elif settings.cluster and settings.workers:
                opened = remote.launch(settings.cluster, settings.cluster_option, settings.workers)
            else:
                opened = _start(settings.workers, worker_bytes)
            client = stack.enter_context(opened)
        cluster = DaskCluster(client, patience, pulse, None if is_own else needs())
        stack.callback(cluster.cancel)
        yield cluster


@contextmanager
def _start(workers: int | None, worker_bytes: float) -> Iterator["Client"]:
    import warnings

    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster
    from distributed.system import MEMORY_LIMIT

    workers = workers or max(min(CPU_COUNT, int(MEMORY_LIMIT / worker_bytes)), 1)
    with dask.config.set(_LOCAL_CONFIG), ExitStack() as stack:
        # Prefect's handler would print every line, and a dashboard left open ends in tracebacks.
        stack.enter_context(silenced("distributed"))
        stack.enter_context(silenced("tornado.application"))
        with _ctrl_c_deferred(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port .* is already in use")  # another is taken
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:8787",
                silence_logs=SILENT,
                preload=[*dask.config.get("distributed.worker.preload"), *_PRELOAD],
            )
            stack.enter_context(cluster)
            stack.callback(_kill_workers, cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client


def _kill_workers(cluster: Any) -> None:
    """End the workers now. They hold nothing, and a task in compiled code would not stop."""
    from distributed import Status

    for nanny in cluster.workers.values():
        status, nanny.status = nanny.status, Status.closing_gracefully  # so it is not restarted
        if status == Status.running and nanny.pid:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(nanny.pid).kill()


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Hold back SIGINT. Workers started meanwhile inherit that, and leave Ctrl-C to the driver."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it later would let the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
