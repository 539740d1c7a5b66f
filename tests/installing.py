"""Installs a plugin's folder for one test, as pip would but in no time. `nox -s wheel` uses real installs."""

import importlib
import shutil
import sys
import tomllib
from pathlib import Path

from pacframe.cli import main
from pacframe.registry import default_registry

ROOT = Path(__file__).resolve().parents[1]


class Site:
    """A site-packages folder of its own, which this process and its children search."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        folder.mkdir()
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder))

    def add(self, distribution, entry_points, modules=None, version="1.0"):
        info = self.folder / f"{distribution.replace('-', '_')}-{version}.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: {version}\n")
        lines = [f"{name} = {module}\n" for name, module in entry_points.items()]
        (info / "entry_points.txt").write_text("".join(["[pacframe]\n", *lines]))
        for name, source in (modules or {}).items():
            (self.folder / f"{name}.py").write_text(source, "utf-8")
        self.forget()

    def install(self, source):
        settings = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))
        for package in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
            shutil.copytree(source / package, self.folder / Path(package).name, dirs_exist_ok=True)
        project = settings["project"]
        self.add(project["name"], project["entry-points"]["pacframe"], version=project["version"])

    def forget(self):
        """Makes the next use of pacframe see the folder as a new process would."""
        own = {path.stem for path in self.folder.iterdir()}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
        importlib.invalidate_caches()
        default_registry.cache_clear()


def run_command(arguments):
    """Runs `pacframe …` in this process, and returns its exit status."""
    before, sys.argv = sys.argv, ["pacframe", *map(str, arguments)]
    try:
        main()
    except SystemExit as stop:
        return stop.code or 0
    finally:
        sys.argv = before
