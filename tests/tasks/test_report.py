import shutil

import pytest

import texseg

QUICK = {"method": "hmt", "classes": 2, "workers": 0}


def test_a_second_report_draws_only_what_changed(cli, archive, store, stripes, save):
    texseg.segment_archive(archive, store, **QUICK)
    status, message = cli("report", store)
    assert (status, "report/index.html" in message) == (0, True)
    before = {path: path.stat().st_mtime_ns for path in (store / "report/sheets").iterdir()}
    save(archive / "a.png", stripes((4, 5))[0], modified=1.5e9)
    texseg.segment_archive(archive, store, workers=0)
    texseg.report(store)
    after = {path: path.stat().st_mtime_ns for path in (store / "report/sheets").iterdir()}
    assert (len(after), len(after.items() & before.items())) == (6, 4)


def test_a_page_that_is_not_a_report_is_kept(archive, store, tmp_path):
    texseg.segment_archive(archive / "sub", store, **QUICK)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(texseg.TexsegError, match="not a texseg report"):
        texseg.report(store, tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_labels_are_shown_when_the_pixels_are_gone(archive, store):
    texseg.segment_archive(archive / "sub", store, pixels=False, **QUICK)
    shutil.rmtree(archive)
    texseg.report(store)
    (sheet,) = (store / "report/sheets").glob("*.js")
    assert '"labels":"data:image/png' in sheet.read_text()
    assert "the image is not shown" in sheet.read_text()
