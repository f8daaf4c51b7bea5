"""Run the tracked flow on a schedule, from one process."""

import asyncio
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import timedelta
from uuid import UUID

from prefect import get_client
from prefect.client.schemas import StateType, filters
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from texseg.errors import TexsegError
from texseg.flows.parameters import SECRETS, hide
from texseg.flows.server import HOST, local_server, vacant_port
from texseg.flows.tracked import check_api, has_api, segment_flow
from texseg.settings import RunSettings
from texseg.storage.readers import Location
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import is_store
from texseg.storage.store.prometheus import served
from texseg.storage.store.status import read_status
from texseg.tasks.job import digest
from texseg.tasks.planning.plan import EmptiedInput, NoImages, make_plan
from texseg.tasks.progress import Watcher

_METRICS_PORT = 9464
_POLL_SECONDS = 2
_ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


def schedule_of(cron: str | None, every: int | None) -> Schedule:
    if every:
        return Interval(timedelta(seconds=every))
    try:
        return Cron(str(cron), timezone=get_localzone_name())
    except ValueError:
        raise TexsegError(
            f"{cron!r} is not a cron expression; give minute, hour, day, month and weekday, "
            'as in "0 2 * * *"'
        ) from None


def serve_archive(
    inputs: Sequence[str],
    store: str,
    settings: RunSettings,
    schedule: Schedule,
    say: Callable[[str], None],
    port: int | None,
    metrics_port: int | None,
) -> None:
    """Start each run when it is due, until interrupted. A wrong call is refused now, not then."""
    try:
        make_plan(inputs, store, settings.model_copy(update={"dry_run": True}), Watcher())
    except NoImages as error:
        say(f"Note: {error}. Runs will have nothing to do until there are some.")
    except EmptiedInput as error:
        say(f"Note: {error}. Runs will fail until then.")
    parameters, secrets = hide(inputs, store, settings)
    os.environ[SECRETS] = json.dumps(secrets)
    bucket = Bucket.at(store)
    with ExitStack() as stack:
        metrics = served(bucket, HOST, vacant_port(metrics_port, _METRICS_PORT))
        say(f"Metrics: {stack.enter_context(metrics)}")
        if has_api():
            check_api()
            address = Location.parse(str(get_current_settings().ui_url)).uri
        else:
            say("Starting a Prefect server")
            address = stack.enter_context(local_server(get_current_settings().home, port))
            stack.enter_context(temporary_settings({PREFECT_API_URL: f"{address}/api"}))
        deployment = segment_flow.to_deployment(
            _deployment_name(bucket),
            schedule=schedule,
            parameters=parameters,
            concurrency_limit=_ONE_AT_A_TIME,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        assert isinstance(deployment, RunnerDeployment)
        # With a limit of its own the runner would queue runs, and one fetched early takes the slot.
        runner = Runner("texseg", query_seconds=_POLL_SECONDS, prefetch_seconds=0, limit=None)
        identity = runner.add_deployment(deployment)
        assert isinstance(identity, UUID)
        if not (is_store(bucket) and read_status(bucket)["running"]):
            _close_dead_runs(identity)
        if schedule.interval:
            with get_client(sync_client=True) as client:
                client.create_flow_run_from_deployment(identity)
        when = f"every {schedule.interval}" if schedule.interval else f"at {schedule.cron}"
        when += f", in the zone {schedule.timezone}" if schedule.cron else ""
        say(f"Prefect UI: {address}")
        say(f"Serving {deployment.name} {when}. Ctrl-C stops.")
        asyncio.run(runner.start())


def _deployment_name(bucket: Bucket) -> str:
    """One for each store, so that serving it again replaces its schedule."""
    return re.sub(r"\W+", "-", f"{bucket.location.name}-{digest(bucket.uri)[:6]}").strip("-")


def _close_dead_runs(deployment: UUID) -> None:
    """A run that was killed still shows as running, and keeps the next from starting."""
    unfinished = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
    chosen = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"any_": unfinished}}}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            flow_run_filter=filters.FlowRunFilter.model_validate(chosen)
        ):
            client.set_flow_run_state(run.id, Crashed(message="Its process ended."), force=True)
