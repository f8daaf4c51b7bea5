"""Where models are kept: in a file, in a store's `models` folder, or beside their one result."""

from functools import lru_cache

from texseg.errors import TexsegError
from texseg.storage.model import Model
from texseg.storage.model_file import MAX_BYTES, DamagedModel
from texseg.storage.readers.listing import stat_file
from texseg.storage.store.arrays import write_group
from texseg.storage.store.bucket import Bucket, Damaged
from texseg.storage.store.debris import MODELS
from texseg.storage.store.journal import State, find_result, read_state


def write_own_model(bucket: Bucket, group: str, model: Model) -> None:
    write_group(bucket, f"{group}/model", {})  # so that Zarr readers see no stray file
    bucket.put(f"{group}/model/model.npz", model.to_bytes())


def write_shared_model(bucket: Bucket, model: Model) -> None:
    bucket.put_durably(f"{MODELS}/{model.id}.npz", model.to_bytes())


def load_model(bucket: Bucket, shared: str | None, group: str | None) -> Model:
    """The shared model with this id or, if there is none, the group's own."""
    key = f"{MODELS}/{shared}.npz" if shared else f"{group}/model/model.npz"
    try:
        return Model.from_bytes(bucket.require(key), f"{bucket.uri}/{key}")
    except DamagedModel as error:
        raise Damaged(bucket.uri, key) from error


@lru_cache(maxsize=4)
def read_model(bucket: Bucket, shared: str | None, group: str | None) -> Model:
    """`load_model` for workers, which ask at every step. Neither kind of file ever changes."""
    return load_model(bucket, shared, group)


def stored_model(bucket: Bucket, state: State, name: str | None) -> Model:
    """The model that labelled the image `name`; with no name, the store's shared one."""
    if name is not None:
        record = find_result(state, name)
        return load_model(bucket, record.model, None if record.model else record.group)
    if state.header.model:
        return load_model(bucket, state.header.model, None)
    raise TexsegError(
        f"{bucket.uri} has no shared model: each image has its own; "
        "name the image, or segment with --shared"
    )


def read_saved(path: str, name: str | None = None) -> Model:
    """The model in a file or, as `stored_model` chooses it, in a store."""
    bucket = Bucket.at(path)
    location = bucket.location
    if name is not None or not stat_file(location):
        if bucket.folder and not bucket.folder.exists():
            raise TexsegError(f"{location} does not exist")
        return stored_model(bucket, read_state(bucket), name)
    with location.blamed(), location.open() as stream:
        content = stream.read(MAX_BYTES)
    return Model.from_bytes(content, location.uri)


def check_vacant(path: str, overwrite: bool) -> None:
    """Refuse to save a model over a folder or, unless asked to, over a file."""
    bucket = Bucket.at(path)
    if bucket.folder and bucket.folder.is_dir():
        raise TexsegError(f"{bucket.uri} is a folder; name a file for the model")
    if not overwrite and stat_file(bucket.location):
        raise TexsegError(f"{bucket.uri} exists; pass --overwrite to replace it")
