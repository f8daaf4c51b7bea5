"""Give stored results an edited legend, without computing features again."""

from collections.abc import Callable
from dataclasses import replace

from texseg.storage.model import Model
from texseg.storage.readers import ImageInfo
from texseg.storage.store.arrays import ChunkedArray, read_group, write_group
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import Record, read_state
from texseg.storage.store.saved import stored_model, write_own_model, write_shared_model
from texseg.storage.store.writer import Writer, group_path, idle_state, new_attempt, writing
from texseg.tasks.commit import summary_of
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
    records = [each for each in state.records.values() if each.group and each.model == old.id]
    records = records if shared else [state.records[str(name)]]
    with writing(bucket, state) as writer:
        if shared:
            write_shared_model(bucket, new)
        watcher.start("relabel", len(records))
        for index, record in enumerate(records):
            records[index] = _relabel(writer, record, old, new)
            watcher.advance(1)
        current = state.header.model
        writer.commit(records, model=new.id if current == old.id else current)
        writer.tidy()
    return new


def _relabel(writer: Writer, record: Record, old: Model, new: Model) -> Record:
    """Copy a result to a fresh group. On a disk the copies are links, and take no space."""
    bucket, source = writer.bucket, str(record.group)
    target, table = group_path(new_attempt(), writer.run), new.legend.conversion(old.legend.numbers)
    merged = new.legend.numbers != old.legend.numbers
    for key in bucket.sizes(source):
        if not (merged and key.startswith(f"{source}/labels/c")):
            bucket.copy(key, target + key.removeprefix(source))
    attrs = read_group(bucket, source)
    info, labels = ImageInfo.from_json(attrs["info"]), ChunkedArray.open(bucket, f"{source}/labels")
    if merged:
        copy = replace(labels, path=f"{target}/labels")
        for tile in Grid(info.plane_shape, info.shape, max(labels.chunks)).tiles():
            copy.write(tile.region(), table[labels.read(tile.region())])
        # The scores are those of other labels. The next run that has the truth scores these.
        attrs["scores"], record = {}, record._replace(truth=None)
    tally = Tally.from_classes(attrs["classes"], table)
    attrs |= describe(new, tally) | {"model": record.model and new.id}
    if not record.model:
        write_own_model(bucket, target, new)
    write_group(bucket, target, attrs)
    return record._replace(group=target, **summary_of(attrs))
