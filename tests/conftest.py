import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")

LONG_AGO = 1_600_000_000  # a run waits for a file that is newer than a second or two


@pytest.fixture(scope="session")
def data():
    """The folder of outside data: suites, oracles and real files."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TEXSEG_DATA", default))
    if not folder.is_dir():
        pytest.skip("the outside data is absent; name its folder in TEXSEG_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_prefect_home(tmp_path_factory):
    """No test may report to the Prefect server of whoever runs it."""
    for name in ("PREFECT_API_URL", "PREFECT_PROFILES_PATH"):
        os.environ.pop(name, None)
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))


@pytest.fixture(scope="session")
def stripes():
    """Makes `(image, truth)`: equal upright stripes of plainly different textures, 1 to 5."""

    def make(kinds=(1, 2), shape=(128, 256), seed=0):
        rng = np.random.default_rng(seed)
        y, x = np.indices(shape)
        noise = rng.standard_normal(shape)
        textures = [
            70 + 40 * np.sin(1.3 * y) + 6 * noise,
            170 + 40 * np.sin(0.9 * x) + 6 * noise,
            120 + 35 * noise,
            215 + 4 * noise,
            30 + 20 * np.sin(0.5 * (x + y)) + 2 * noise,
        ]
        truth = np.array(kinds, np.uint8)[x * len(kinds) // shape[1]]
        return np.choose(truth - 1, textures).clip(0, 255).astype(np.uint8), truth

    return make


@pytest.fixture(scope="session")
def save():
    """Writes an array as an image file that has long been finished, and returns its path."""

    def write(path, pixels, modified=LONG_AGO):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        os.utime(path, (modified, modified))
        return path

    return write


@pytest.fixture
def archive(tmp_path, stripes, save):
    """A folder of three images, and their truth in the folder `truth` beside it."""
    for seed, (name, kinds) in enumerate({"a": (1, 2), "b": (2, 3), "sub/c": (3, 1)}.items()):
        image, truth = stripes(kinds, seed=seed)
        save(tmp_path / "images" / f"{name}.png", image)
        save(tmp_path / "truth" / f"{name}.png", truth)
    return tmp_path / "images"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture(scope="session")
def cli():
    """Runs the command in this process. Returns its exit status and all that it printed."""
    from typer.testing import CliRunner

    from texseg.cli import app
    from texseg.errors import TexsegError

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=True)
        if isinstance(result.exception, TexsegError):
            return result.exception.exit_status, f"{result.output}{result.exception}"
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        return result.exit_code, result.output

    return run


@pytest.fixture
def shell():
    """Starts the real command, in a session of its own, with `faults/sitecustomize.py` armed."""
    import psutil

    started = []

    def start(*arguments, **faults):
        environment = {f"FAULT_{name.upper()}": str(value) for name, value in faults.items()}
        if faults:
            paths = Path(__file__).parent / "faults", os.environ.get("PYTHONPATH", "")
            environment["PYTHONPATH"] = os.pathsep.join(map(str, paths))
        process = psutil.Popen(
            [sys.executable, "-m", "texseg", *map(str, arguments)],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            for each in (*process.children(recursive=True), process):
                each.kill()
            process.wait()
        process.stdout.close()
