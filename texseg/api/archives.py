"""Segment an archive into a store, and edit the store's legend."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from texseg.flows import archive
from texseg.settings import RunSettings, checked
from texseg.storage.model import Model
from texseg.storage.store.bucket import Bucket
from texseg.tasks.legend.relabel import edit_legend
from texseg.tasks.progress import Summary, Watcher

if TYPE_CHECKING:
    from distributed import Client

Place = str | PathLike[str]


def segment_archive(
    inputs: Place | Iterable[Place],
    store: Place,
    *,
    client: "Client | None" = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Summary:
    """Bring a store up to date with files, folders, globs and URLs, as `texseg segment` does.

    Unless it is given a `client`, a `scheduler` or `workers=0`, it starts worker processes, so a
    script must call it under `if __name__ == "__main__":`.

    Args:
        watcher: Hears of the run's progress.
        **options: The command's options, such as `method`, `shared` or `model`. Those
            left out are the store's.
    """
    if isinstance(model := options.get("model"), Model):
        with TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.npz"))
            options["model"] = path
            return segment_archive(inputs, store, client=client, watcher=watcher, **options)
    settings = checked(RunSettings, options)
    places = [fspath(each) for each in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    if not settings.dry_run and (settings.track or _prefect_is_configured()):
        from texseg.flows.tracked import run_tracked

        return run_tracked(places, fspath(store), settings, watcher or Watcher(), client)
    return archive.segment_archive(places, fspath(store), settings, watcher or Watcher(), client)


def edit_classes(
    store: Place,
    *,
    split: Iterable[int | str] = (),
    merge: Iterable[Sequence[int | str]] = (),
    names: Mapping[Any, str] | None = None,
    colours: Mapping[Any, str] | None = None,
    image: str | None = None,
    workers: int | None = None,
    watcher: Watcher | None = None,
) -> Model:
    """Split, merge, name and colour the classes of a store's shared model, in every result.

    Only a split computes features again. Returns the model as it now is.

    Args:
        split: Classes to divide in two.
        merge: Groups of classes. Each takes the number, name and colour of its first.
        image: Edit the model of this image instead, where each has its own.
        workers: For a split of over 16 megapixels, as for `segment_archive`.
    """
    split = [split] if isinstance(split, int | str) else list(split)

    def edit(model: Model) -> Model:
        return edited(model, split, merge, names or {}, colours or {})

    return edit_legend(Bucket.at(store), image, edit, watcher or Watcher(), bool(split), workers)


def edited(
    model: Model,
    split: Iterable[int | str],
    merge: Iterable[Sequence[int | str]],
    names: Mapping[Any, str],
    colours: Mapping[Any, str],
) -> Model:
    for key in split:
        model = model.split(key)
    for group in merge:
        model = model.merge(*group)
    return model.rename(names).recolour(colours)


def _prefect_is_configured() -> bool:
    """Importing Prefect takes a second, so ask it only if something could name an API."""
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    named = profiles.is_file() and b"PREFECT_API_URL" in profiles.read_bytes()
    named = named or "PREFECT_API_URL" in os.environ or Path("prefect.toml").is_file()
    if not named and "prefect" not in sys.modules:
        return False
    from texseg.flows.tracked import has_api

    return has_api()
