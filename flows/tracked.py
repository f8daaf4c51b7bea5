"""The same stages as a Prefect flow. Only a tracked run imports this module, and so Prefect."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from typing import Any

# Prefect reads these when it is imported, and its temporary server inherits them.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")

from prefect import State, flow, get_client, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.settings import PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS as STARTUP_SECONDS
from prefect.settings import get_current_settings, temporary_settings
from prefect.states import Failed
from prefect.utilities.annotations import quote

from texseg.errors import TexsegError
from texseg.flows.archive import segment_archive
from texseg.settings import RunSettings
from texseg.storage.readers import Location
from texseg.tasks.inheritance import without_credentials
from texseg.tasks.progress import Summary, Watcher

_SHOWN_FAILURES = 100
_STARTUP_SECONDS = 180  # the temporary server needs more than Prefect's 20 on a busy machine

# A caller in this process passes its run here, since Prefect records a flow's parameters and
# these hold credentials, a terminal and a Dask client.
_caller: ContextVar[Callable[..., Summary] | None] = ContextVar("caller", default=None)


def _as_task(stage: Callable[..., Any]) -> Callable[..., Any]:
    """A refusal fails the task with its message, and with no traceback in the log."""
    refusals: list[TexsegError] = []

    @task(name=stage.__name__, cache_policy=NO_CACHE, persist_result=False)
    def tracked(arguments: Any) -> Any:
        try:
            return stage(*arguments)
        except TexsegError as error:
            refusals.append(error)
            return Failed(message=str(error))

    def call(*arguments: Any) -> Any:
        state = tracked(quote(arguments), return_state=True)
        if refusals:
            raise refusals[0]
        return state.result()

    return call


class _Logged(Watcher):
    def say(self, message: str) -> None:
        get_run_logger().info(message)


@flow(name="texseg-segment", persist_result=False)
def segment_flow(inputs: list[str], store: str, settings: RunSettings) -> Summary | State[Any]:
    """Bring a store up to date with an archive of images."""
    own = partial(segment_archive, inputs, store, settings, _Logged(), step=_as_task)
    try:
        summary = (_caller.get() or own)()
    except TexsegError as error:
        return Failed(message=str(error))
    counts = {"done": summary.done, "failed": len(summary.failed), **summary.skipped}
    create_table_artifact([{"images": n, "outcome": key} for key, n in counts.items()], "summary")
    if not summary.failed:
        return summary
    failures = list(summary.failed.items())[:_SHOWN_FAILURES]
    create_table_artifact([{"image": name, "cause": cause} for name, cause in failures], "failures")
    return Failed(message=f"{len(summary.failed)} of the images failed")


def has_api() -> bool:
    return bool(get_current_settings().api.url)


def _check_api() -> None:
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
            outcome.set_result(segment_archive(inputs, store, settings, watcher, client, _as_task))
        except Exception as error:
            outcome.set_exception(error)
        return outcome.result()

    token = _caller.set(caller)
    try:
        *public, public_store = (Location.parse(each).uri for each in (*inputs, store))
        with temporary_settings({STARTUP_SECONDS: _STARTUP_SECONDS}):
            _check_api()
            clean = without_credentials(settings)
            state = segment_flow(public, public_store, clean, return_state=True)
    finally:
        _caller.reset(token)
    if not outcome.done():
        state.result()  # raises what kept the flow from running
    return outcome.result()
