"""Run many scripts of calls on a cluster, with a bounded number of tasks in flight.

A script is a generator on the driver. It yields the calls of one stage, and is resumed with their
results, or with the error of one that failed. So each image moves at its own pace.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

from texseg.errors import TexsegError

_BATCH_SECONDS = 0.5  # a task costs the scheduler a few milliseconds
_BATCH_CALLS = 64
_BATCH_BYTES = 2**22
_TICK_SECONDS = 0.25
_READ_PAUSES = (0.5, 2.0)  # before a call is repeated after an error of the file system

logger = logging.getLogger(__name__)


class TaskError(TexsegError):
    """A call failed for a reason that it did not foresee."""


class WorkerDied(TaskError):
    """The process that ran a task ended."""

    CAUSE = "its worker died each time that it was tried, by a crash or for want of memory"


class SchedulerLost(TexsegError):
    """The run cannot go on."""

    exit_status = 1

    def __str__(self) -> str:
        return "the Dask scheduler was lost; run the same command again when it is back"


class Call(NamedTuple):
    """Work for a worker.

    Attributes:
        stage: Its name on the dashboard.
        run: A picklable function.
        weight: The size of its input in bytes, if it may share a task with others of its stage.
        then: Called on the driver as soon as it has succeeded.
    """

    stage: str
    run: Callable[[], Any]
    weight: int | None = None
    then: Callable[[], None] | None = None


Script = Generator[Iterable[Call], list[Any], None]


class Batch:
    """Calls that run in one task. The result holds each one's value or error, and the time."""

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
        except TexsegError as error:
            return error
        except Exception as error:
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError) and pauses:
                time.sleep(pauses.pop(0))
                continue
            logger.debug("a task failed", exc_info=True)
            failure = TaskError(f"{type(error).__name__}: {error}".partition("\n")[0])
            failure.__cause__ = error
            return failure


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

    script: Script
    waiting: Iterator[Call]
    results: list[Any] = field(default_factory=list)
    running: int = 0
    drained: bool = False
    error: TexsegError | None = None


class _Ticket(NamedTuple):
    call: Call
    stage: _Stage
    place: int


class Engine:
    """Feeds a cluster. A script is started only when the ones before it have no call ready.

    Args:
        pulse: Called several times a second while work goes on. It may raise, to stop the work.
    """

    def __init__(self, cluster: Cluster, pulse: Callable[[], None] = lambda: None) -> None:
        self.cluster, self._pulse = cluster, pulse
        self._scripts: deque[Iterator[Script]] = deque()
        self._stages: deque[_Stage] = deque()
        self._held: _Ticket | None = None  # did not fit in the last batch
        self._suspects: deque[_Ticket] = deque()
        self._batch_size: dict[str, int] = {}

    def add(self, scripts: Iterable[Script]) -> None:
        """Queue scripts, ahead of those not yet started. A running script may call this."""
        self._scripts.appendleft(iter(scripts))

    def map(self, calls: Iterable[Call]) -> list[Any]:
        """The results of `calls`, in order. Where one fails, its error stands for its result."""
        outcomes: dict[int, Any] = {}

        def script(place: int, call: Call) -> Script:
            try:
                (outcomes[place],) = yield [call]
            except TexsegError as error:
                outcomes[place] = error

        self.add(script(place, call) for place, call in enumerate(calls))
        self.run()
        return [outcomes[place] for place in range(len(outcomes))]

    def call(self, stage: str, run: Callable[[], Any]) -> Any:
        """The result of one call."""
        (outcome,) = self.map([Call(stage, run)])
        if isinstance(outcome, TexsegError):
            raise outcome
        return outcome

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
        except WorkerDied as error:
            if not alone:
                self._suspects.extend(tickets)
                return
            outcomes = [error]
        else:
            fitting = int(len(tickets) * _BATCH_SECONDS / max(seconds, 1e-6))
            size = min(fitting, 4 * len(tickets), _BATCH_CALLS)
            self._batch_size[tickets[0].call.stage] = max(size, 1)
        for (call, stage, place), outcome in zip(tickets, outcomes, strict=True):
            stage.running -= 1
            if isinstance(outcome, TexsegError):
                stage.error = stage.error or outcome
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
            if call := None if stage.error else next(stage.waiting, None):
                ticket = _Ticket(call, stage, len(stage.results))
                stage.results.append(None)
                stage.running += 1
            else:
                self._stages.popleft().drained = True
                self._resume_if_ready(stage)
        return ticket

    def _resume_if_ready(self, stage: _Stage) -> None:
        if stage.drained and not stage.running:
            self._advance(stage.script, stage.error or stage.results)

    def _advance(self, script: Script, outcome: Any) -> None:
        try:
            calls = (script.throw if isinstance(outcome, TexsegError) else script.send)(outcome)
        except StopIteration:
            return
        self._stages.append(_Stage(script, iter(calls)))
