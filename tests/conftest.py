import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("pacframe", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("pacframe")


@pytest.fixture
def shared_models():
    folder = Path(__file__).resolve().parents[2] / "shared" / "models"
    if not folder.is_dir():
        pytest.skip("AALpy's models are not in ../shared/models")
    return folder


@pytest.fixture
def command(tmp_path):
    """Runs `pacframe ...` in a fresh process, in the test's own folder."""

    def run(*arguments, **keywords):
        line = [sys.executable, "-m", "pacframe", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False, **keywords)

    return run
