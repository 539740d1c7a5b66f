from types import SimpleNamespace

import pytest

from installing import Site, run_command


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path / "site-packages", monkeypatch)
    yield site
    site.forget()


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs `pacframe …` in this process, in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = run_command(arguments)
        return SimpleNamespace(status=status, **capfd.readouterr()._asdict())

    return run
