import os
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from texseg.errors import TexsegError
from texseg.storage.exports.paths import file_stems, staged


@given(st.sets(st.text("./\\:aA ", max_size=6), max_size=8))
@example({"../a", "/etc/a", "C:\\a", "a/../../b", "nul.png", "A.png", "a.png", "é" * 300})
def test_names_become_distinct_paths_inside_the_folder(names):
    stems = file_stems(names).values()
    assert len({stem.casefold() for stem in stems}) == len(names)
    for path in (kind(stem) for stem in stems for kind in (PurePosixPath, PureWindowsPath)):
        assert not path.anchor
        assert all(part.strip(". ") and len(part.encode()) < 200 for part in path.parts)


def test_an_ordinary_name_is_kept():
    assert file_stems(["été/a [1].png#2"]) == {"été/a [1].png#2": "été/a [1].png#2"}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyError), staged(tmp_path / "a", tmp_path) as path:
        path.write_text("half")
        raise KeyError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_a_link_cannot_lead_out_of_the_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sub").symlink_to(tmp_path)
    with (
        pytest.raises(TexsegError, match="leads out"),
        staged(tmp_path / "out/sub/a", tmp_path / "out"),
    ):
        pass
