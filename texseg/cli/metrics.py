"""`texseg metrics`."""

import time
from typing import Annotated

import typer

from texseg.cli.options import Store


def metrics(
    store: Store,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Serve them on this port.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
) -> None:
    """Print or serve a store's throughput, failures and novelty, for Prometheus."""
    from prometheus_client import generate_latest

    from texseg.storage.store.bucket import Bucket
    from texseg.storage.store.journal import read_state
    from texseg.storage.store.prometheus import StoreMetrics, served

    bucket = Bucket.at(store)
    if port is None:
        read_state(bucket)  # refuses a wrong path. A server may start before its store exists.
        typer.echo(generate_latest(StoreMetrics(bucket)), nl=False)
        return
    with served(bucket, host, port) as address:
        typer.echo(f"Metrics: {address}")
        while True:
            time.sleep(3600)
