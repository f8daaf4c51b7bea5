"""What Prefect's UI shows of a run: its log, progress, dashboard, tables and overlays."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import Any

import httpx
from prefect import artifacts, get_client, get_run_logger
from prefect.client.schemas import StateType
from prefect.context import FlowRunContext

from texseg.errors import TexsegError
from texseg.repeating import every
from texseg.tasks.progress import Summary, Watcher

_SHOWN_FAILURES = 100
_UPDATE_SECONDS = 2


class RunCancelled(TexsegError):
    """The run was cancelled in Prefect."""

    exit_status = 130


class Tracker(Watcher):
    """Tells Prefect of a run, as well as the watcher that the run came with."""

    overlays = 4

    def __init__(self, other: Watcher) -> None:
        self._other, self._log = other, get_run_logger()
        self._cancelled = Event()
        self._progress: dict[str, list[float]] = {}  # of each stage: images done, and in all
        self._bars: dict[str, tuple[Any, str]] = {}  # its artifact, and what that shows

    def say(self, message: str) -> None:
        self._log.info(message)

    def dashboard(self, address: str) -> None:
        super().dashboard(address)
        artifacts.create_link_artifact(
            address, "Dask dashboard", "dashboard", "While the run lasts"
        )

    def start(self, stage: str, images: int) -> None:
        self._other.start(stage, images)
        self._log.info("Images to %s: %d", stage, images)
        self._counts = self._progress[stage] = [0, images]

    def advance(self, images: float, pixels: int = 0, more: int = 0) -> None:
        self._other.advance(images, pixels, more)
        self._counts[0] += images
        self._counts[1] += more

    def pulse(self) -> None:
        if self._cancelled.is_set():
            raise RunCancelled("the run was cancelled in Prefect; run it again to go on")

    def show(self, name: str, picture: str) -> None:
        as_text = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", name)  # a description is Markdown
        artifacts.create_image_artifact(picture, "overlay", as_text)

    def sum_up(self, summary: Summary) -> None:
        figures = {
            "images done": summary.done,
            "images failed": len(summary.failed),
            **{f"skipped: {reason}": count for reason, count in summary.skipped.items()},
            "megapixels": round(summary.pixels / 1e6, 1),
            "seconds": round(summary.seconds, 1),
            **{f"mean {name}": round(value, 2) for name, value in summary.scores.items()},
        }
        if summary.held_out:
            for name, own in summary.held_out.by_class().items():
                figures |= (
                    {f"held out, {name}, % right": round(100 * own["recall"], 1)}
                    if own["pixels"]
                    else {}
                )
        if summary.unused:
            figures["annotations not used"] = len(summary.unused)
        for line in summary.unused[:_SHOWN_FAILURES]:
            self._log.warning("Not used: %s", line)
        if summary.most_novel:
            name, share = summary.most_novel
            figures[f"novel pixels in {name}, %"] = round(100 * share, 1)
        rows = [{"figure": name, "value": value} for name, value in figures.items()]
        outcome = f"{summary.done:,} done, {len(summary.failed):,} failed"
        artifacts.create_table_artifact(rows, "summary", outcome)
        self._log.info(outcome)
        failures = list(summary.failed.items())[:_SHOWN_FAILURES]
        for name, cause in failures:
            self._log.error("%s failed: %s", name, cause)
        if failures:
            table = [{"image": name, "cause": cause} for name, cause in failures]
            artifacts.create_table_artifact(table, "failures", "Each with its cause")

    @contextmanager
    def following(self) -> Iterator[None]:
        """Keep in touch with the API from a thread, so that a slow one holds up no work."""
        try:
            with every(_UPDATE_SECONDS, self._exchange_news):
                yield
        finally:
            self._exchange_news()

    def _exchange_news(self) -> None:
        with suppress(httpx.HTTPError):  # the run outlives an outage of the API
            self._update_bars()
            self._look_for_cancellation()

    def _update_bars(self) -> None:
        for stage, (done, total) in list(self._progress.items()):
            percent = min(round(100 * done / total, 1), 100.0) if total else 100.0
            text = f"{stage}: {percent:.0f}% of {total:,.0f} images"
            if stage not in self._bars:
                bar = artifacts.create_progress_artifact(percent, f"progress-{stage}", text)
            elif (bar := self._bars[stage][0], text) != self._bars[stage]:
                artifacts.update_progress_artifact(bar, percent, text)
            self._bars[stage] = bar, text

    def _look_for_cancellation(self) -> None:
        """Prefect itself signals a run of a deployment, but not one that a user started."""
        context = FlowRunContext.get()
        if context and context.flow_run and not context.flow_run.deployment_id:
            with get_client(sync_client=True) as client:
                state = client.read_flow_run(context.flow_run.id).state_type
            if state in (StateType.CANCELLING, StateType.CANCELLED):
                self._cancelled.set()
