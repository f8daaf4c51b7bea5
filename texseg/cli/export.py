"""`texseg export`."""

from typing import Annotated

import typer

from texseg.cli.options import Store

_FORMATS = "geotiff|ome-zarr|png|gpkg|geojson|csv"


def export(
    store: Store,
    output: Annotated[str, typer.Option("-o", "--output", metavar="DIR", help="Where to write.")],
    kind: Annotated[
        str, typer.Option("--format", metavar=_FORMATS, help="What to write.")
    ] = "geotiff",
    include: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Only the images that match.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that exist.")
    ] = False,
) -> None:
    """Write a store's results as rasters, polygons or a table of areas."""
    from texseg.cli.display import Terminal, say, show_lines
    from texseg.tasks import export as task

    with Terminal() as terminal:
        done = task.export(
            store, output, kind, include=include or (), overwrite=overwrite, watcher=terminal
        )
    show_lines("Failed", [f"{name}: {cause}" for name, cause in done.failed.items()])
    if done.without_result:
        say(f"{done.without_result:,} skipped: failed or pending in the store")
    count = len(done.files)
    say(f"Wrote {done.files[0]}" if count == 1 else f"Wrote {count:,} files to {output}")
    raise typer.Exit(1 if done.failed else 0)
