"""`texseg segment`."""

from typing import Annotated, Any

import typer

from texseg.cli.options import Inputs, Output, given
from texseg.errors import TexsegError


def segment(
    inputs: Inputs,
    store: Output,
    reset: Annotated[
        list[str] | None,
        typer.Option(metavar="OPTION", help="Use an option's default, not the store's value."),
    ] = None,
    **options: Any,
) -> None:
    """Segment new and changed images into a store.

    Running it again is always safe: it does only what is left. Options that are left out are
    those that the store was made with.
    """
    from texseg.api.archives import segment_archive
    from texseg.cli.class_tables import show_class_scores, show_held_out
    from texseg.cli.display import Terminal, show_summary
    from texseg.settings import RunSettings

    values = given(options)
    for name in (each.lstrip("-").replace("-", "_") for each in reset or ()):
        if name not in RunSettings.model_fields:
            raise TexsegError(f"--reset {name}: there is no such option")
        values.setdefault(name, RunSettings.model_fields[name].default)
    with Terminal() as terminal:
        summary = segment_archive(inputs, store, watcher=terminal, **values)
    show_held_out(summary.held_out)
    if summary.confusion:
        show_class_scores(summary.confusion)
    show_summary(summary, dry_run=bool(options["dry_run"]))
    raise typer.Exit(1 if summary.failed else 0)
