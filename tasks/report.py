"""Write the HTML report of a store. A second run draws only the results that are new."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from texseg.errors import TexsegError
from texseg.storage.exports.result import Result
from texseg.storage.readers.finding import Finder
from texseg.storage.report import overview, sheets
from texseg.storage.store.bucket import Bucket
from texseg.storage.store.journal import Record, read_state
from texseg.storage.store.saved import read_model
from texseg.tasks.discover import Input
from texseg.tasks.progress import Watcher

_FOLDER = "report"
_THREADS = min(os.cpu_count() or 1, 4)  # decoding and encoding release the GIL
_BATCH = 64  # images that are handed to the threads at once


def report(store: Input, folder: Input | None = None, *, watcher: Watcher | None = None) -> str:
    """Write static pages that show a store's results and failures. Returns the page to open.

    Args:
        folder: Where to write. By default, `report` in the store.
    """
    bucket, watcher = Bucket.at(store), watcher or Watcher()
    state = read_state(bucket)
    target = Bucket.at(folder) if folder else Bucket(bucket.location.child(_FOLDER))
    present, finder = _prepare(target), Finder()
    records = sorted(state.records.values(), key=lambda record: record.name)

    def row(record: Record) -> dict[str, Any]:
        entry = overview.row(record, state.outdated(record))
        if record.group:
            with suppress(FileNotFoundError):  # a run has just replaced the result
                result = Result.open(bucket, record.group, finder)
                entry |= overview.figures(result) | {"key": sheets.draw(result, target, present)}
        return entry

    rows: list[dict[str, Any]] = []
    watcher.start("report", len(records))
    with ThreadPoolExecutor(_THREADS) as threads:
        for start in range(0, len(records), _BATCH):
            for entry in threads.map(row, records[start : start + _BATCH]):
                rows.append(entry)
                watcher.advance(1)
    model = read_model(bucket, state.header.model, None) if state.header.model else None
    target.put(overview.PAGE, overview.page(bucket.location.name, state.header, model, rows))
    used = {key for entry in rows if "key" in entry for key in sheets.files(entry["key"])}
    target.delete(*filter(sheets.is_ours, present - used))
    return f"{target.uri}/{overview.PAGE}"


def _prepare(target: Bucket) -> set[str]:
    """The pictures of an earlier report. A page that is not ours is not replaced."""
    target.make_folder()
    names = target.children()
    if overview.PAGE in names and overview.MARK not in target.get(overview.PAGE)[:1024]:
        raise TexsegError(
            f"{target.uri}/{overview.PAGE} is not a texseg report; choose another folder with -o"
        )
    return set(target.sizes(sheets.FOLDER))
