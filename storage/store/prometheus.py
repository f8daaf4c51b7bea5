"""A store's throughput, failures and novelty as Prometheus metrics.

They are read from the catalog, so they outlast the runs and hold wherever the work was done.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from statistics import fmean

from prometheus_client import REGISTRY, CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from texseg.errors import TexsegError
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import Record, State, is_store, read_state
from texseg.storage.store.lock import holder_of

_PACE_SECONDS = 60
_NOVELTY_SECONDS = 24 * 3600

Figure = tuple[str, str, float]  # a name, its meaning and its value


class StoreMetrics(Collector):
    """Reads the store at each scrape, unless it is given the `state` of a run that holds it."""

    def __init__(self, bucket: Bucket, state: State | None = None) -> None:
        self._bucket, self._state = bucket, state

    def describe(self) -> list[GaugeMetricFamily]:
        return []  # or the registry would read the store to learn the names

    def collect(self) -> Iterator[GaugeMetricFamily]:
        bucket = self._bucket
        state = self._state or (read_state(bucket) if is_store(bucket) else State())
        records = list(state.records.values())
        counts = Counter(record.status for record in records)
        images = GaugeMetricFamily("texseg_images", "Images.", labels=["store", "status"])
        for status in ("done", "failed", "pending"):
            images.add_metric([bucket.uri, status], counts[status])
        yield images
        running = self._state or (state.header.run and holder_of(bucket, state.header.run))
        lock = "running", "1 while a run holds the store's lock.", bool(running)
        for name, meaning, value in (lock, *_figures(records)):
            gauge = GaugeMetricFamily(f"texseg_{name}", meaning, labels=["store"])
            gauge.add_metric([bucket.uri], value)
            yield gauge


@contextmanager
def served(bucket: Bucket, host: str, port: int) -> Iterator[str]:
    """Answer scrapes for as long as the block lasts. Gives their address."""
    registry = CollectorRegistry()
    registry.register(StoreMetrics(bucket))
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise TexsegError(
            f"cannot serve metrics at {host}:{port}: {error.strerror}; choose another port"
        ) from None
    with server:
        try:
            yield f"http://{host}:{server.server_port}/metrics"
        finally:
            server.shutdown()


@contextmanager
def beside_dasks(bucket: Bucket, state: State) -> Iterator[None]:
    """Add a run's metrics to those of a Dask scheduler in this process."""
    metrics = StoreMetrics(bucket, state)
    REGISTRY.register(metrics)
    try:
        yield
    finally:
        REGISTRY.unregister(metrics)


def _figures(records: list[Record]) -> Iterator[Figure]:
    now = time.time()
    results = [
        (datetime.fromisoformat(each.finished).timestamp(), each)
        for each in records
        if each.finished
    ]
    last_minute = [each for finished, each in results if now - finished <= _PACE_SECONDS]
    last_day = [each for finished, each in results if now - finished <= _NOVELTY_SECONDS]
    novelty = [each.novelty or 0.0 for each in last_day] or [0.0]
    pixels, pace = sum(each.pixels for _, each in results), sum(each.pixels for each in last_minute)
    yield "pixels", "Pixels in all results.", pixels
    yield "work_seconds", "Workers' time on all results.", sum(r.seconds or 0 for _, r in results)
    yield "images_per_second", "Finished in the last minute.", len(last_minute) / _PACE_SECONDS
    yield "pixels_per_second", "Of images finished in the last minute.", pace / _PACE_SECONDS
    yield "novelty_mean", "Share of novel pixels, in the last day's results.", fmean(novelty)
    yield "novelty_max", "The same, in the most novel of them.", max(novelty)
    last = max((finished for finished, _ in results), default=0)
    yield "last_result_timestamp_seconds", "When the last result was finished.", last
