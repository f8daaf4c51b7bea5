"""The order of the stages of a run over an archive."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from texseg.settings import RunSettings
from texseg.tasks import stages
from texseg.tasks.progress import Summary, Watcher

if TYPE_CHECKING:
    from distributed import Client

F = TypeVar("F", bound=Callable[..., Any])


def untracked(stage: F) -> F:
    return stage


def segment_archive(
    inputs: Sequence[str],
    store: str,
    settings: RunSettings,
    watcher: Watcher,
    client: "Client | None" = None,
    step: Callable[[Any], Any] = untracked,
) -> Summary:
    """Bring `store` up to date with `inputs`. `step` wraps each stage, for Prefect to track it.

    Within `process`, each image goes through ingest, fit, label, measure and commit at its own
    pace, so results appear from the start.
    """
    plan = step(stages.discover)(inputs, store, settings, watcher)
    if settings.dry_run:
        return stages.dry_run(plan, watcher)
    with stages.start(plan, watcher, client) as run:
        if plan.must_fit:
            step(stages.fit)(run)
        step(stages.process)(run)
        summary: Summary = step(stages.summarise)(run)
    return summary
