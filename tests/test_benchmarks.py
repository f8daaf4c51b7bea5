"""The benchmarks still run. Nothing here depends on a time."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize("script", sorted(BENCHMARKS.glob("*.py")), ids=lambda path: path.stem)
def test_each_script_finds_what_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    assert runpy.run_path(script)["__doc__"]


def test_the_speed_benchmark_fills_its_tables():
    options = "--only methods outputs --methods auto --sizes 128 --bands 1 --archive 0 --seed 0"
    command = [sys.executable, BENCHMARKS / "speed.py", *options.split()]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| 128², grey")]
    assert [len(row) for row in rows] == [7, 11, 11]
    assert all(float(cell) >= 0 for row in rows for cell in row[2:])
