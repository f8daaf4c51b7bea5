"""`texseg scores`."""

import json
from typing import Annotated

import typer

from texseg.cli.options import Store


def scores(
    store: Store,
    image: Annotated[str | None, typer.Option(metavar="NAME", help="Only this image's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show each class's scores against the truth, and the confusion matrix."""
    from texseg.storage.store.scores import open_scores

    found = open_scores(store, image)
    if as_json:
        figures = {"accuracy": found.accuracy, "kappa": found.kappa, "classes": found.by_class()}
        print(json.dumps(figures | found.to_json(), indent=2))
    else:
        from texseg.cli.class_tables import show_class_scores, show_matrix

        show_class_scores(found)
        show_matrix(found)
