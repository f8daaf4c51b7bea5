"""The scores of a whole store, from the confusion matrices in its records."""

import json
from collections.abc import Iterable
from os import PathLike

from texseg.errors import TexsegError
from texseg.metrics.confusion import Confusion
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import Record, find_result, read_state


def open_scores(store: str | PathLike[str], name: str | None = None) -> Confusion:
    """The confusion matrix of all the scored images of a store, or of the image `name`."""
    state = read_state(bucket := Bucket.at(store))
    if found := pooled([find_result(state, name)] if name else state.records.values()):
        return found
    raise TexsegError(
        f"{name or bucket.uri} has no confusion matrix; run segment with --truth, "
        "and with --overwrite if an older release scored it"
    )


def pooled(records: Iterable[Record]) -> Confusion | None:
    """One legend is paired with the truth once. Images with their own are paired one by one."""
    scored = [record for record in records if record.confusion]
    if not scored:
        return None
    parts = (Confusion.from_json(json.loads(str(record.confusion))) for record in scored)
    if len({record.model or record.name for record in scored}) > 1:
        return Confusion.added(part.in_true_classes() for part in parts)
    kinds = set()

    def noted(part: Confusion) -> Confusion:
        kinds.add(part.matched_by)
        return part

    whole = Confusion.added(map(noted, parts))
    if kinds == {"overlap"}:
        return Confusion.by_overlap(whole.true, whole.found, whole.counts)
    # An image whose truth has no class of the legend was paired by overlap, which does not count.
    pairs = tuple(whole.found.index(name) if name in whole.found else -1 for name in whole.true)
    return Confusion(whole.true, whole.found, whole.counts, pairs, min(kinds - {"overlap"}))
