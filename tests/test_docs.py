"""The examples in the docs run as they are written, on the demo's images."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import texseg
from texseg.cli import application
from texseg.settings import ClusterSettings
from texseg.tasks import stages

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def in_process(tmp_path, monkeypatch):
    """Work in an empty folder, and spare each command the start of a cluster."""
    monkeypatch.chdir(tmp_path)
    opener = stages.open_cluster
    monkeypatch.setattr(stages, "open_cluster", lambda *_: opener(ClusterSettings(workers=0)))


@pytest.mark.parametrize("page", ["../README", "api", "archives", "cli", "legend", "store"])
def test_the_examples_run(page, cli, in_process):
    from texseg.storage.demo import write_demo_archive

    write_demo_archive(Path("texseg-demo"))
    text = (DOCS / f"{page}.md").read_text("utf-8")
    blocks, names = re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            status, output = cli(*shlex.split(line)[1:])
            assert status == 0, f"{line}\n{output}"


def test_the_examples_in_docstrings_hold():
    names = [each.name for each in pkgutil.walk_packages(texseg.__path__, "texseg.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(each.attempted for each in results) and not any(each.failed for each in results)


def test_the_demo_scores_its_images_and_ends_with_the_report(cli, in_process):
    status, output = cli("demo")
    assert status == 0 and float(re.search(r"mean +([\d.]+)", output)[1]) > 85
    assert Path(output.rpartition("report: ")[2].strip()).is_file()


@pytest.mark.parametrize("command", ["segment", "fit", "classes"])
def test_every_option_is_in_the_reference(command):
    from typer.main import get_command

    text = (DOCS / "cli.md").read_text("utf-8")
    for option in get_command(application([command])).commands[command].params:
        assert any(flag in text for flag in option.opts) or option.param_type_name == "argument"
