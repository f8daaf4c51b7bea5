"""`texseg classes`."""

from typing import Annotated

import typer

from texseg.cli.options import pairs


def classes(
    place: Annotated[str, typer.Argument(metavar="MODEL|STORE", help="A model file or a store.")],
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Divide a class in two. The others do not change."),
    ] = None,
    merge: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Join classes, under the number and name of the first."),
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=NAME", help="Name a class: 1=water.")
    ] = None,
    colour: Annotated[
        list[str] | None,
        typer.Option("--colour", "--color", metavar="CLASS=COLOUR", help="As '#1f77b4' or navy."),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose classes, in a store with no shared model."),
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Also write the model to this new file.")
    ] = None,
) -> None:
    """List, split, merge, name and colour the classes of a model or a store.

    The file, or every result in the store, is changed in place.
    """
    from texseg.api.archives import edit_classes, edited
    from texseg.cli.class_tables import show_classes, show_held_out
    from texseg.cli.display import Terminal
    from texseg.storage.readers.listing import stat_file
    from texseg.storage.store.bucket import Bucket
    from texseg.storage.store.saved import check_vacant, read_saved
    from texseg.tasks.legend.areas import with_counted_areas

    groups = [[key.strip() for key in group.split(",")] for group in merge or ()]
    divided, names, colours = split or [], pairs(name, "--name"), pairs(colour, "--colour")
    if save:
        check_vacant(save, overwrite=False)
    model, bucket = read_saved(place, image), Bucket.at(place)
    is_edited = bool(divided or groups or names or colours)
    if not stat_file(bucket.location):
        if is_edited:
            edits = {"split": divided, "merge": groups, "names": names, "colours": colours}
            with Terminal() as terminal:
                model = edit_classes(place, **edits, image=image, watcher=terminal)  # type: ignore[arg-type]
        model = with_counted_areas(bucket, model, image)
    elif is_edited:
        model = edited(model, divided, groups, names, colours)
        model.save(place)
    if save:
        model.save(save)
    show_classes(model)
    if not is_edited:
        show_held_out(model.held_out)
