"""`texseg fit`."""

from typing import Annotated, Any

import typer

from texseg.cli.options import Inputs, given


def fit(
    inputs: Inputs,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")
    ],
    previous: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Keep this model's numbers for classes that persist."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    **options: Any,
) -> None:
    """Learn one model, and so one legend, from many images."""
    from texseg.cli.class_tables import show_classes, show_held_out
    from texseg.cli.display import Terminal, show_lines, show_traceback
    from texseg.settings import FitSettings, checked
    from texseg.storage.store.saved import check_vacant, read_saved
    from texseg.tasks.stages import fit_archive

    settings = checked(FitSettings, given(options))
    check_vacant(output, overwrite)
    earlier = read_saved(previous) if previous else None
    with Terminal() as terminal:
        model, left_out, unused = fit_archive(inputs, settings, terminal, earlier)
    model.save(output)
    show_classes(model)
    show_held_out(model.held_out)
    show_lines("Not used", unused)
    show_lines("Left out", [failure.message for failure in left_out])
    show_traceback(next((each.traceback for each in left_out if each.kind == "bug"), None))
    raise typer.Exit(1 if left_out else 0)
