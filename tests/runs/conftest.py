import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pacframe.components import load_from_file

WORLDS = Path(__file__).with_name("worlds.py")


@pytest.fixture
def world():
    """A class or function of worlds.py, by name."""
    return lambda name: load_from_file(f"{WORLDS}:{name}")


@pytest.fixture
def worlds_file(tmp_path):
    return Path(shutil.copy(WORLDS, tmp_path))


@pytest.fixture
def files():
    return lambda folder: {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, which saves its start-up; returns its status, output and errors."""
    from pacframe.cli import main

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["pacframe", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capfd.readouterr()

    return run


class Threads(ThreadPoolExecutor):
    size, close = 3, ThreadPoolExecutor.shutdown


@pytest.fixture
def threads(monkeypatch):
    """Workers that cost no start-up. Each thread has its own copy of an environment, as on Dask."""
    for module in ("running.workers", "sweeping.api"):
        monkeypatch.setattr(f"pacframe.{module}.open_pool", lambda *_: Threads(3))
