"""Tables with a row for each class: the legend, its scores, and what is confused."""

from typing import TYPE_CHECKING

from rich.table import Column, Table
from rich.text import Text

from texseg.cli.display import console, plain, say

if TYPE_CHECKING:
    from texseg.metrics.confusion import Confusion
    from texseg.storage.model import Model


def show_classes(model: "Model") -> None:
    shares = model.shares
    table = _table("class", "name", "colour", *["area"] * bool(shares), right=("class", "area"))
    for number, name, colour in model.classes:
        swatch = Text.assemble(("  ", f"on {colour}"), " ") if console.is_terminal else Text()
        area = [f"{shares.get(number, 0):.1%}"] if shares else []
        table.add_row(str(number), plain(name), swatch + colour, *area)
    console.print(table)


def show_held_out(confusion: "Confusion | None") -> None:
    if not confusion:
        return
    say("On marks that were held out of the teaching:")
    table = _table("class", "pixels", "right", "taken for", right=("pixels", "right"))
    for row, (name, own) in enumerate(confusion.by_class().items()):
        if own["pixels"]:
            table.add_row(
                plain(name), f"{own['pixels']:,}", f"{own['recall']:.0%}", _mistakes(confusion, row)
            )
        else:
            table.add_row(plain(name), "0", "-", "not tested: mark it in a second place")
    console.print(table)


def show_class_scores(confusion: "Confusion") -> None:
    say(
        f"Against the truth, with classes paired by {confusion.matched_by}: "
        f"{confusion.accuracy:.1%} right, kappa {confusion.kappa:.2f}"
    )
    figures, classes = ("IoU", "precision", "recall"), confusion.by_class()
    renamed = any(own["found"] != name for name, own in classes.items())
    table = _table(
        "true class",
        *["paired with"] * renamed,
        "pixels",
        *figures,
        "taken for",
        right=("pixels", *figures),
    )
    for row, (name, own) in enumerate(classes.items()):
        names = (name, own["found"] or "-")[: 1 + renamed]
        values = (f"{own[figure]:.2f}" for figure in figures)
        table.add_row(*map(plain, names), f"{own['pixels']:,}", *values, _mistakes(confusion, row))
    console.print(table)


def show_matrix(confusion: "Confusion") -> None:
    """Never wrapped, as a matrix that is squeezed loses its digits."""
    say("Pixels of each true class (rows), by the class that was found:")
    counts = ([f"{count:,}" for count in row] for row in confusion.counts.tolist())
    rows = [
        ["", *confusion.found],
        *([name, *row] for name, row in zip(confusion.true, counts, strict=True)),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        say("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


def _mistakes(confusion: "Confusion", row: int) -> Text:
    return plain(", ".join(f"{name} {share:.0%}" for name, share in confusion.mistakes(row)[:3]))


def _table(*headings: str, right: tuple[str, ...]) -> Table:
    columns = (
        Column(name, justify="right" if name in right else "left", overflow="fold")
        for name in headings
    )
    return Table(*columns, box=None, pad_edge=False)
