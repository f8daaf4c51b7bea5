"""`texseg report`."""

from typing import Annotated

import typer

from texseg.cli.options import Store


def report(
    store: Store,
    output: Annotated[
        str | None,
        typer.Option(
            "-o", "--output", metavar="DIR", help="Where to write. [default: STORE/report]"
        ),
    ] = None,
) -> None:
    """Write an HTML report of a store, which works offline."""
    from texseg.cli.display import Terminal, say, show_lines
    from texseg.tasks import report as task

    with Terminal() as terminal:
        page, damage = task.write_report(store, output, terminal)
    show_lines("Not shown", damage)
    say(f"The report is {page}")
    raise typer.Exit(1 if damage else 0)
