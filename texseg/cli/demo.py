"""`texseg demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    folder: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="Where to put everything.")
    ] = Path("texseg-demo"),
) -> None:
    """Segment a stained slide and a few texture mosaics, and write a report."""
    from texseg.api.archives import segment_archive
    from texseg.cli.display import Terminal, say, show_summary
    from texseg.storage.demo import write_demo_archive
    from texseg.tasks.report import report

    images, truth = write_demo_archive(folder)
    say(f"Put scikit-image's slide, and mosaics of its textures, in {images}")
    store = folder / "results.zarr"
    with Terminal() as terminal:
        summary = segment_archive(images, store, truth=truth, watcher=terminal)
        page = report(store)
    show_summary(summary)
    say(f"The pictures are in the report: {page}")
    raise typer.Exit(1 if summary.failed else 0)
