"""`texseg check`."""

from typing import Annotated

import typer

from texseg.cli.options import Store


def check(
    store: Store,
    repair: Annotated[
        bool,
        typer.Option("--repair", help="Rebuild the catalog, and mark damaged results as due."),
    ] = False,
) -> None:
    """Verify every chunk and model of a store by its checksum. Exits with 1 on damage."""
    from texseg.cli.display import Terminal, say, show_lines
    from texseg.tasks import check as task

    with Terminal() as terminal:
        found = task.check(store, repair=repair, watcher=terminal)
    show_lines("Faults of the store", found.faults)
    show_lines("Damaged results", [f"{name}: {fault}" for name, fault in found.damaged.items()])
    total = found.results + len(found.damaged)
    say(f"{found.results:,} of {total:,} results are sound, with {found.chunks:,} chunks")
    show_lines("Repairs", found.repairs)
    if not (found.is_sound or repair):
        say("To mend the store, run this again with --repair, and then run segment again.")
        raise typer.Exit(1)
