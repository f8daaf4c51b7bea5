"""Turn the fields of a settings model into a command's options."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from pydantic import BaseModel

from texseg.errors import TexsegError

F = TypeVar("F", bound=Callable[..., Any])

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT", help="Files, folders, globs or s3:// URLs.")
]
Store = Annotated[str, typer.Argument(metavar="STORE", help="A folder or an s3:// URL.")]

_SWITCHES = {
    "overwrite",
    "refit",
    "dry_run",
    "track",
}  # no store remembers these, so none has a --no
_VALUES = {
    **dict.fromkeys(("classes", "seed", "level", "workers", "tile", "scale"), "N"),
    **dict.fromkeys(("examples", "truth", "moved_from"), "DIR"),
    **dict.fromkeys(("include", "exclude", "band_pattern"), "PATTERN"),
    **dict.fromkeys(("resolution", "pixel_size"), "LENGTH"),
    **dict.fromkeys(("model", "mask"), "FILE"),
    "scheduler": "ADDRESS",
    "keep": "features",
}


def options_from(kind: type[BaseModel]) -> Callable[[F], F]:
    """Give a command an option for each field, in its `**options`. One left out is None.

    The values stay text: the settings model parses and checks them, as it does for the API.
    """

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        parameters = [each for each in signature.parameters.values() if each.name != "options"]
        for name, field in kind.model_fields.items():
            flag, annotation = f"--{name.replace('_', '-')}", field.annotation
            text: Any = list[str] if field.default == () else str
            metavar: str | None = _VALUES.get(name, "VALUE")
            if annotation in (bool, bool | None):
                flag += "" if name in _SWITCHES else f"/--no-{flag[2:]}"
                text, metavar = bool, None
            elif get_origin(annotation) is Literal:
                metavar = "|".join(get_args(annotation))
            default = f" [default: {field.default}]" if field.default and metavar else ""
            option = typer.Option(flag, metavar=metavar, help=f"{field.description}{default}")
            parameters.append(
                inspect.Parameter(
                    name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=None,
                    annotation=Annotated[text | None, option],
                )
            )
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """Parse `CLASS=VALUE` for each use of an option."""
    if wrong := [text for text in texts or () if "=" not in text]:
        raise TexsegError(f"{option} takes CLASS=VALUE, not {wrong[0]!r}")
    return {key.strip(): value for key, _, value in (text.partition("=") for text in texts or ())}
