"""The same stages as a Prefect flow. Only a tracked run imports this module, and so Prefect."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

from prefect import State, flow, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import CancelledRun, FailedRun
from prefect.logging import get_logger
from prefect.settings import (
    PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS,
    get_current_settings,
    temporary_settings,
)
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.annotations import quote
from pydantic import ConfigDict

from texseg.errors import TexsegError
from texseg.flows.archive import segment_archive
from texseg.flows.artifacts import RunCancelled, Tracker
from texseg.flows.parameters import hide, reveal
from texseg.flows.server import STARTUP_SECONDS
from texseg.settings import RunSettings
from texseg.storage.readers import Location
from texseg.tasks.planning.plan import NoImages
from texseg.tasks.progress import Summary, Watcher

# A caller in this process passes its run here, since Prefect records a flow's parameters and
# these hold credentials, a terminal and a Dask client.
_caller: ContextVar[Callable[[], Summary] | None] = ContextVar("caller", default=None)


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect follows a state that the flow chose with a traceback, as if it had crashed."""
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun | CancelledRun))


get_logger("flow_runs").addFilter(_is_news)


def _without_defaults(schema: dict[str, Any]) -> None:
    """A form would send them as if they had been chosen, and override the store's settings."""
    for field in schema["properties"].values():
        field.pop("default", None)


class Settings(RunSettings):
    """The options of `texseg segment`. Those left empty are the store's."""

    model_config = ConfigDict(json_schema_extra=_without_defaults)


def _ended_by(error: TexsegError) -> State[Any]:
    return (Cancelled if isinstance(error, RunCancelled) else Failed)(message=str(error))


def _as_task(stage: Callable[..., Any]) -> Callable[..., Any]:
    """A refusal fails the task with its message, and with no traceback in the log."""
    refusals: list[TexsegError] = []

    @task(
        name=stage.__name__,
        task_run_name=stage.__name__,
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def tracked(arguments: Any) -> Any:
        try:
            return stage(*arguments)
        except TexsegError as error:
            refusals.append(error)
            return _ended_by(error)

    def call(*arguments: Any) -> Any:
        state = tracked(quote(arguments), return_state=True)
        if refusals:
            raise refusals[0]
        return state.result()

    return call


def _run(
    inputs: Sequence[str], store: str, settings: RunSettings, watcher: Watcher, client: Any = None
) -> Summary:
    tracker = Tracker(watcher)
    with tracker.following():
        summary = segment_archive(inputs, store, settings, tracker, client, _as_task)
    tracker.sum_up(summary)
    return summary


@flow(name="texseg-segment", persist_result=False)
def segment_flow(inputs: list[str], store: str, settings: Settings) -> Summary | State[Any]:
    """Bring a store up to date with an archive of images.

    Args:
        inputs: Files, folders, globs or s3:// URLs.
        store: A folder or an s3:// URL.
    """
    try:
        caller = _caller.get()
        summary = caller() if caller else _run(*reveal(inputs, store, settings), Watcher())
    except TexsegError as error:
        is_waiting = isinstance(error, NoImages) and not caller  # a schedule may start early
        return Completed(message=str(error)) if is_waiting else _ended_by(error)
    if summary.failed:
        return Failed(message=f"{len(summary.failed)} of the images failed")
    return summary


def has_api() -> bool:
    return bool(get_current_settings().api.url)


def check_api() -> None:
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise TexsegError(
                    f"cannot reach the Prefect API at {Location.parse(url)}; "
                    "start its server, or unset PREFECT_API_URL to run untracked"
                )


def run_tracked(
    inputs: Sequence[str], store: str, settings: RunSettings, watcher: Watcher, client: Any
) -> Summary:
    """Run the flow here, on the configured Prefect API or else on a temporary server."""
    outcome: Future[Summary] = Future()

    def caller() -> Summary:
        try:
            outcome.set_result(_run(inputs, store, settings, watcher, client))
        except Exception as error:
            outcome.set_exception(error)
        return outcome.result()

    token = _caller.set(caller)
    try:
        with temporary_settings(
            {PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS: STARTUP_SECONDS}
        ):
            check_api()
            state = segment_flow(**hide(inputs, store, settings)[0], return_state=True)
    finally:
        _caller.reset(token)
    if not outcome.done():
        state.result()  # raises what kept the flow from running
    return outcome.result()
