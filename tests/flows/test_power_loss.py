"""A model of a power cut: names survive at once, but a file holds only what was flushed.

That is ext4 at its worst. The second model is the other extreme: no name survives until its folder
is flushed, but deletions do.
"""

import errno
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import texseg
from texseg.storage import disk
from texseg.storage.store.bucket import Bucket
from texseg.tasks import run as run_module

run = partial(texseg.segment_archive, workers=0, method="hmt", tile=300)


class Disk:
    """Watches the flushes below `root`, and keeps what a cut would leave around each change."""

    def __init__(self, root, monkeypatch):
        self.root, self.data, self.names, self.cuts = root, set(), set(), []
        self.held = []  # open files, so that no inode's number is used twice
        monkeypatch.setattr(disk, "fsync", self.fsync)
        monkeypatch.setattr(disk, "flush_disk", self.flush_all)
        monkeypatch.setattr(run_module, "_COMMIT_SECONDS", 0)
        for name in ("put", "delete"):
            monkeypatch.setattr(Bucket, name, self.watched(getattr(Bucket, name)))

    def watched(self, action):
        def call(bucket, *keys):
            action(bucket, *keys)
            if keys and "locks" not in keys[0] and (len(keys) != 2 or "notes/" in keys[0]):
                self.cut()

        return call

    def fsync(self, path):
        self.cut()
        self.keep(path)

    def flush_all(self, _):
        self.cut()
        for path in (self.root, *self.root.rglob("*")):
            self.keep(path)
        return True

    def keep(self, path):
        if path.is_dir():
            self.names.update(path.iterdir())
        elif "locks" not in path.parts and path.stat().st_ino not in self.data:
            self.data.add(path.stat().st_ino)
            self.held.append(path.open("rb"))

    def cut(self):
        files = {
            path: path.read_bytes() if path.stat().st_ino in self.data else b""
            for path in self.root.rglob("*")
            if "locks" not in path.parts and path.is_file()
        }
        named = {
            path: content
            for path, content in files.items()
            if all(
                each in self.names for each in (path, *path.parents) if self.root in each.parents
            )
        }
        self.cuts += [left for left in (files, named) if left not in self.cuts]

    def restore(self, left, folder):
        for path, content in left.items():
            target = folder / path.relative_to(self.root)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        return folder


def done(store):
    catalog = texseg.open_catalog(store)
    return set(catalog.index[catalog.group.notna()])


@pytest.mark.parametrize("few_files", [48, 1], ids=["file by file", "whole disk"])
def test_no_cut_leaves_damage_or_loses_a_finished_run(
    few_files, archive, store, stripes, save, tmp_path, monkeypatch
):
    big = save(archive / "big.png", stripes((1, 2, 3), (520, 530))[0])
    with monkeypatch.context() as patch:
        patch.setattr(disk, "_FEW_FILES", few_files)
        watched = Disk(store, patch)
        run(archive, store, shared=few_files == 1)
        first, watched.cuts = watched.cuts, []
        run(archive, store)  # nothing to do
        run(archive, store, truth=archive.parent / "truth")
        texseg.edit_classes(store, merge=[(1, 2)], image=None if few_files == 1 else "a.png")
        run(archive, store, classes=2, overwrite=True)
        watched.cut()
    for file in watched.held:
        file.close()
    assert len(first) > 10 and len(watched.cuts) > 20
    for number, left in enumerate(watched.cuts):
        after = watched.restore(left, tmp_path / f"later-{number}")
        assert texseg.check(after).is_sound and len(done(after)) == 4
    model = {"model": texseg.fit(archive, method="hmt")} if few_files == 1 else {}
    whole = texseg.segment(big, method="hmt", tile=300, **model).labels
    resumable = [left for left in first if any("label-" in path.name for path in left)]
    for number, left in enumerate(first[::4] + resumable[::2]):
        after = watched.restore(left, tmp_path / f"first-{number}")
        assert not run(archive, after, shared=few_files == 1).failed
        assert texseg.check(after).is_sound
        assert np.array_equal(texseg.open_result(after, "big.png").labels, whole)


@pytest.mark.parametrize("lost", ["labels/c.0.0", "image/c.0.0.0", "model/model.npz"])
def test_a_note_that_outlived_its_data_is_not_trusted(lost, stripes, save, tmp_path, store):
    class Cut(texseg.tasks.progress.Watcher):
        def advance(self, *_):
            raise KeyboardInterrupt

    path = save(tmp_path / "big.png", stripes((1, 2, 3), (520, 530))[0])
    with pytest.raises(KeyboardInterrupt):
        run(path, store, watcher=Cut())
    assert list(store.glob("work/*/*/notes/label-0"))
    next(store.glob(f"results/*/{lost}")).write_bytes(b"")
    assert run(path, store).done == 1 and texseg.check(store).is_sound
    whole = texseg.segment(path, method="hmt", tile=300)
    assert np.array_equal(texseg.open_result(store, "big.png").labels, whole.labels)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can flush one file system")
def test_the_whole_disk_is_flushed_in_one_call():
    assert disk.flush_disk(Path(__file__).parent)


def test_a_disk_without_hard_links_gets_a_remedy(archive, store, monkeypatch):
    def link(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    with pytest.raises(texseg.TexsegError, match=r"no hard links.*another disk"):
        run(archive, store)
