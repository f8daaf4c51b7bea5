"""The same stages as a Prefect flow. Only a tracked run imports this module, and so Prefect."""

import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

# Prefect reads these when it is imported, and its temporary server inherits them.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")

from prefect import State, flow, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.settings import get_current_settings
from prefect.states import Failed
from prefect.utilities.annotations import quote

from texseg.flows.archive import segment_archive
from texseg.settings import RunSettings
from texseg.storage.readers import Location
from texseg.tasks.inheritance import without_credentials
from texseg.tasks.progress import Summary, Watcher

_SHOWN_FAILURES = 100

# A caller in this process passes its run here, since Prefect records a flow's parameters and
# these hold credentials, a terminal and a Dask client.
_caller: ContextVar[Callable[..., Summary] | None] = ContextVar("caller", default=None)


def _as_task(stage: Callable[..., Any]) -> Callable[..., Any]:
    tracked = task(cache_policy=NO_CACHE, persist_result=False)(stage)
    return lambda *arguments: tracked(*map(quote, arguments))


class _Logged(Watcher):
    def say(self, message: str) -> None:
        get_run_logger().info(message)


@flow(name="texseg-segment", persist_result=False)
def segment_flow(inputs: list[str], store: str, settings: RunSettings) -> Summary | State[Any]:
    """Bring a store up to date with an archive of images."""
    if caller := _caller.get():
        summary = caller()
    else:
        summary = segment_archive(inputs, store, settings, _Logged(), step=_as_task)
    counts = {"done": summary.done, "failed": len(summary.failed), **summary.skipped}
    create_table_artifact([{"images": n, "outcome": key} for key, n in counts.items()], "summary")
    if not summary.failed:
        return summary
    failures = list(summary.failed.items())[:_SHOWN_FAILURES]
    create_table_artifact([{"image": name, "cause": cause} for name, cause in failures], "failures")
    return Failed(message=f"{len(summary.failed)} of the images failed")


def has_api() -> bool:
    return bool(get_current_settings().api.url)


def run_tracked(
    inputs: Sequence[str], store: str, settings: RunSettings, watcher: Watcher, client: Any
) -> Summary:
    """Run the flow here, on the configured Prefect API or else on a temporary server."""
    summaries = []

    def caller() -> Summary:
        summaries.append(segment_archive(inputs, store, settings, watcher, client, _as_task))
        return summaries[0]

    token = _caller.set(caller)
    try:
        *public, public_store = (Location.parse(each).uri for each in (*inputs, store))
        state = segment_flow(public, public_store, without_credentials(settings), return_state=True)
    finally:
        _caller.reset(token)
    if not summaries:
        state.result()  # raises what stopped the run
    return summaries[0]
