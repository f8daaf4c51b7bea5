"""Give stored results an edited legend, without computing features again."""

from collections.abc import Callable
from dataclasses import replace

from texseg.storage.model import Model
from texseg.storage.store.arrays import ChunkedArray, write_group
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.debris import IN_GROUP
from texseg.storage.store.journal import Record, read_state
from texseg.storage.store.saved import stored_model, write_own_model, write_shared_model
from texseg.storage.store.verify import read_result
from texseg.storage.store.writer import Writer, group_path, idle_state, new_attempt, writing
from texseg.tasks.commit import with_figures
from texseg.tasks.measure import Tally, describe
from texseg.tasks.progress import Watcher
from texseg.tasks.tiling import Grid


def edit_legend(
    bucket: Bucket, name: str | None, edit: Callable[[Model], Model], watcher: Watcher
) -> Model:
    """Edit a stored model and every result that it labelled. They are all committed at once."""
    read_state(bucket)  # refuses a place that is no store
    state = idle_state(bucket, watcher.say)
    old = stored_model(bucket, state, name)
    new = edit(old)
    if new.id == old.id:
        return old
    shared = name is None or state.records[name].model is not None
    with writing(bucket, state) as writer:
        give_legend(writer, old, new, watcher, None if shared else name)
        writer.tidy()
    return new


def give_legend(
    writer: Writer, old: Model, new: Model, watcher: Watcher, name: str | None = None
) -> None:
    """Relabel the results of the shared model `old`, or the one of the image `name`."""
    header, known = writer.state.header, writer.state.records
    records = (
        [known[name]] if name else [r for r in known.values() if r.group and r.model == old.id]
    )
    if not name:
        write_shared_model(writer.bucket, new)
    watcher.start("relabel", len(records))
    for index, record in enumerate(records):
        # A damaged result keeps its legend until it is renewed.
        records[index] = record if record.damage else _relabel(writer, record, old, new)
        watcher.advance(1)
    if header.model == old.id:
        given = header.given_model or (None if header.fitted_on else old.id)
        writer.commit(records, model=new.id, given_model=given)
    else:
        writer.commit(records)


def _relabel(writer: Writer, record: Record, old: Model, new: Model) -> Record:
    """Copy a result to a fresh group. On a disk the copies are links, and take no space."""
    bucket, source = writer.bucket, str(record.group)
    target, table = group_path(new_attempt(), writer.run), new.legend.conversion(old.legend.numbers)
    merged = new.legend.numbers != old.legend.numbers
    attrs, info = read_result(bucket, source)
    for name in (key.removeprefix(f"{source}/") for key in bucket.sizes(source)):
        is_rewritten = name == "zarr.json" or (merged and name.startswith("labels/c"))
        if IN_GROUP.fullmatch(name) and not is_rewritten:
            bucket.copy(f"{source}/{name}", f"{target}/{name}")
    labels = ChunkedArray.open(bucket, f"{source}/labels")
    if merged:
        copy = replace(labels, path=f"{target}/labels")
        for block in Grid(info.plane_shape, info.shape, max(labels.chunks[-2:])).blocks():
            copy.write(block.region(), table[labels.read(block.region())])
        # The scores are those of other labels. The next run that has the truth scores these.
        attrs |= {"scores": {}, "truth": None}
    tally = Tally.from_classes(attrs["classes"], table)
    attrs |= describe(new, tally) | {"model": record.model and new.id}
    attrs["run"] = attrs.get("run", {}) | {"entry": writer.state.number, "recipe": record.recipe}
    if not record.model:
        write_own_model(bucket, target, new)
    write_group(bucket, target, attrs)
    return with_figures(record._replace(group=target), attrs)
