"""`texseg serve`."""

from typing import Annotated, Any

import typer

from texseg.cli.options import Inputs, Output, given
from texseg.errors import TexsegError

ONCE = {"overwrite", "refit", "moved_from", "dry_run", "track"}  # not for every night


def serve(
    inputs: Inputs,
    store: Output,
    cron: Annotated[
        str | None, typer.Option(metavar="EXPR", help='When to run, in local time: "0 2 * * *".')
    ] = None,
    every: Annotated[
        int | None, typer.Option(min=1, metavar="SECONDS", help="Run now, and then this often.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Of a local Prefect server; else 4200."),
    ] = None,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Of the Prometheus metrics; else 9464."),
    ] = None,
    **options: Any,
) -> None:
    """Segment new and changed images on a schedule, until stopped.

    It uses the configured Prefect API, or else starts a server on the loopback. A run that falls
    due while another is going is dropped.
    """
    if (cron is None) == (every is None):
        raise TexsegError('say when to run, with either --cron "0 2 * * *" or --every SECONDS')
    from texseg.cli.display import say
    from texseg.flows.schedule import schedule_of, serve_archive
    from texseg.settings import RunSettings, checked

    settings = checked(RunSettings, given(options))
    serve_archive(inputs, store, settings, schedule_of(cron, every), say, port, metrics_port)
