"""`texseg classes`."""

from typing import Annotated

import typer

from texseg.cli.options import pairs


def classes(
    place: Annotated[str, typer.Argument(metavar="MODEL|STORE", help="A model file or a store.")],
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
    """List, merge, name and colour the classes of a model or a store.

    The file, or every result in the store, is changed in place. No feature is computed again.
    """
    from texseg.api.archives import edit_classes, edited
    from texseg.cli.display import Terminal, show_classes
    from texseg.storage.readers import Location
    from texseg.storage.readers.listing import stat_file
    from texseg.storage.store.saved import check_vacant, read_saved

    groups = [[key.strip() for key in group.split(",")] for group in merge or ()]
    names, colours = pairs(name, "--name"), pairs(colour, "--colour")
    if save:
        check_vacant(save, overwrite=False)
    model = read_saved(place, image)
    if groups or names or colours:
        if stat_file(Location.parse(place)):
            model = edited(model, groups, names, colours)
            model.save(place)
        else:
            with Terminal() as terminal:
                model = edit_classes(
                    place, merge=groups, names=names, colours=colours, image=image, watcher=terminal
                )
    if save:
        model.save(save)
    show_classes(model)
