"""`texseg status`."""

import json
from typing import Annotated

import typer

from texseg.cli.options import Store


def status(
    store: Store,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Add each failure's kind and traceback.")
    ] = False,
) -> None:
    """Show what is done, failed and pending, also during a run."""
    from texseg.storage.store.bucket import Bucket
    from texseg.storage.store.status import read_status

    found = read_status(Bucket.at(store), verbose)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        from texseg.cli.display import show_status

        show_status(found)
