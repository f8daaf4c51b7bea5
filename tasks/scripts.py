"""A script says which calls to make, stage by stage, and leaves open where they are made.

It is a generator. It yields the calls of one stage, and is resumed with their results or with the
error of one that failed. `inline` runs one in this process, and `cluster.engine` many on a cluster.
"""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Call(Generic[T]):
    """One piece of work.

    Attributes:
        stage: Its name on the dashboard.
        run: A function, which must be picklable to run on a cluster.
        weight: The size of its input in bytes, if it may share a task with others of its stage.
        then: Called beside the script as soon as it has succeeded.
    """

    stage: str
    run: Callable[[], T]
    weight: int | None = None
    then: Callable[[], None] | None = None


Script: TypeAlias = Generator[Iterable[Call[Any]], list[Any], T]


def each(calls: Iterable[Call[T]]) -> Script[list[T]]:
    """The results of calls that may run side by side, in order."""
    return (yield calls)


def one(call: Call[T]) -> Script[T]:
    return (yield from each([call]))[0]


def inline(script: Script[T]) -> T:
    """Run a script here and now. An error from a call ends it."""
    results: Any = None
    while True:
        try:
            calls = script.send(results)
        except StopIteration as end:
            outcome: T = end.value
            return outcome
        results = []
        for call in calls:
            results.append(call.run())
            if call.then:
                call.then()
