"""Run many scripts on a cluster, each at its own pace, with a bounded number of tasks in flight."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeVar

from texseg.errors import Failed, Failure, TexsegError
from texseg.tasks.scripts import Call, Script, one

T = TypeVar("T")

_BATCH_SECONDS = 0.5  # a task costs the scheduler a few milliseconds
_BATCH_CALLS = 64
_BATCH_BYTES = 2**22
_TICK_SECONDS = 0.25
_READ_PAUSES = (0.5, 2.0)  # before a call is repeated after an error of the file system

WORKER_DIED = Failure(
    "worker", "its worker died each time that it was tried, by a crash or for want of memory"
)


class WorkerDied(Exception):
    """The process that ran a task ended."""


class SchedulerLost(TexsegError):
    """The run cannot go on."""

    exit_status = 1

    def __str__(self) -> str:
        return "the Dask scheduler was lost; run the same command again when it is back"


class Batch:
    """Calls that run in one task. The result holds each one's value or `Failure`, and the time."""

    def __init__(self, runs: Sequence[Callable[[], Any]]) -> None:
        self._runs = runs

    def __call__(self) -> tuple[list[Any], float]:
        start = time.perf_counter()
        return [_outcome(run) for run in self._runs], time.perf_counter() - start


def _outcome(run: Callable[[], Any]) -> Any:
    pauses = list(_READ_PAUSES)
    while True:
        try:
            return run()
        except Exception as error:
            if not (isinstance(error, OSError) and pauses) or isinstance(error, FileNotFoundError):
                return Failure.of(error)
            time.sleep(pauses.pop(0))


class Cluster(Protocol):
    """Where batches run."""

    @property
    def slots(self) -> int:
        """How many batches to keep in flight."""

    def submit(self, stage: str, batch: Batch, notify: Callable[[Any], None]) -> Any:
        """Start `batch`. Returns a handle, which is passed to `notify` when it has ended."""

    def result(self, handle: Any) -> tuple[list[Any], float]:
        """What the batch returned. Raises `WorkerDied` if it could not finish."""


@dataclass
class _Stage:
    """The calls that a script is waiting for."""

    script: Script[None]
    waiting: Iterator[Call[Any]]
    results: list[Any] = field(default_factory=list)
    running: int = 0
    drained: bool = False
    failure: Failure | None = None


class _Ticket(NamedTuple):
    call: Call[Any]
    stage: _Stage
    place: int


class Engine:
    """Feeds a cluster. A script is started only when the ones before it have no call ready.

    Args:
        pulse: Called several times a second while work goes on. It may raise, to stop the work.
    """

    def __init__(self, cluster: Cluster, pulse: Callable[[], None] = lambda: None) -> None:
        self.cluster, self._pulse = cluster, pulse
        self._scripts: deque[Iterator[Script[None]]] = deque()
        self._stages: deque[_Stage] = deque()
        self._held: _Ticket | None = None  # did not fit in the last batch
        self._suspects: deque[_Ticket] = deque()
        self._batch_size: dict[str, int] = {}

    def add(self, scripts: Iterable[Script[None]]) -> None:
        """Queue scripts, ahead of those not yet started. A running script may call this."""
        self._scripts.appendleft(iter(scripts))

    def map(self, calls: Iterable[Call[T]]) -> list[T | Failure]:
        """The results of `calls`, in order. Where one fails, its failure stands for its result."""
        outcomes: dict[int, T | Failure] = {}

        def script(place: int, call: Call[T]) -> Script[None]:
            try:
                outcomes[place] = yield from one(call)
            except Failed as error:
                outcomes[place] = error.failure

        self.add(script(place, call) for place, call in enumerate(calls))
        self.run()
        return [outcomes[place] for place in range(len(outcomes))]

    def results(self, calls: Iterable[Call[T]]) -> list[T]:
        """As `map`, but the first failure is raised once all the calls have ended."""
        results = []
        for outcome in self.map(calls):
            if isinstance(outcome, Failure):
                raise Failed(outcome)
            results.append(outcome)
        return results

    def call(self, stage: str, run: Callable[[], T]) -> T:
        """The result of one call."""
        return self.results([Call(stage, run)])[0]

    def run(self, tick: Callable[[], None] = lambda: None) -> None:
        """Run every queued script to its end. An error that a script lets out stops them all.

        Args:
            tick: Called several times a second.
        """
        ended: SimpleQueue[Any] = SimpleQueue()
        flight: dict[Any, list[_Ticket]] = {}
        alone = False
        while True:
            # A task that was on a worker when it died is run again with nothing beside it. If the
            # worker dies then too, the task is the cause.
            alone = bool(flight) and alone
            while len(flight) < self.cluster.slots and not alone:
                if self._suspects:
                    alone = not flight
                    tickets = [self._suspects.popleft()] if alone else []
                else:
                    tickets = self._next_batch()
                if not tickets:
                    break
                batch = Batch([ticket.call.run for ticket in tickets])
                flight[self.cluster.submit(tickets[0].call.stage, batch, ended.put)] = tickets
            if not flight:
                return
            try:
                handle = ended.get(timeout=_TICK_SECONDS)
            except Empty:
                pass
            else:
                self._collect(handle, flight.pop(handle), alone)
            tick()
            self._pulse()

    def _collect(self, handle: Any, tickets: list[_Ticket], alone: bool) -> None:
        try:
            outcomes, seconds = self.cluster.result(handle)
        except WorkerDied:
            if not alone:
                self._suspects.extend(tickets)
                return
            outcomes = [WORKER_DIED]
        else:
            fitting = int(len(tickets) * _BATCH_SECONDS / max(seconds, 1e-6))
            size = min(fitting, 4 * len(tickets), _BATCH_CALLS)
            self._batch_size[tickets[0].call.stage] = max(size, 1)
        for (call, stage, place), outcome in zip(tickets, outcomes, strict=True):
            stage.running -= 1
            if isinstance(outcome, Failure):
                stage.failure = stage.failure or outcome
            else:
                stage.results[place] = outcome
                if call.then:
                    call.then()
            self._resume_if_ready(stage)

    def _next_batch(self) -> list[_Ticket]:
        first = self._next_ticket()
        if first is None:
            return []
        tickets, weight, name = [first], first.call.weight, first.call.stage
        while weight is not None and len(tickets) < self._batch_size.get(name, 1):
            ticket = self._next_ticket()
            if ticket is None:
                break
            weight += _BATCH_BYTES if ticket.call.weight is None else ticket.call.weight
            if ticket.call.stage != name or weight >= _BATCH_BYTES:
                self._held = ticket
                break
            tickets.append(ticket)
        return tickets

    def _next_ticket(self) -> _Ticket | None:
        ticket, self._held = self._held, None
        while ticket is None and (self._stages or self._scripts):
            if not self._stages:
                if script := next(self._scripts[0], None):
                    self._advance(script, None)
                else:
                    self._scripts.popleft()
                continue
            stage = self._stages[0]
            if call := None if stage.failure else next(stage.waiting, None):
                ticket = _Ticket(call, stage, len(stage.results))
                stage.results.append(None)
                stage.running += 1
            else:
                self._stages.popleft().drained = True
                self._resume_if_ready(stage)
        return ticket

    def _resume_if_ready(self, stage: _Stage) -> None:
        if stage.drained and not stage.running:
            self._advance(stage.script, stage.failure or stage.results)

    def _advance(self, script: Script[None], outcome: Any) -> None:
        try:
            is_failure = isinstance(outcome, Failure)
            calls = script.throw(Failed(outcome)) if is_failure else script.send(outcome)
        except StopIteration:
            return
        self._stages.append(_Stage(script, iter(calls)))
