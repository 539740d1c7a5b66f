"""Names a cell by all that decides its result, so that an edited experiment never reuses a stale one."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from pacframe.components import names_a_file
from pacframe.registry import default_registry
from pacframe.sweeping.experiment import NAMED


class Resolver:
    """Finds the files that an experiment names, starting from its folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._version = folder, metadata.version("pacframe")
        self._digests: dict[tuple[str, str], list[str]] = {}

    def located(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The settings with absolute paths, for a worker."""
        found = dict(settings)
        for kind in settings.keys() & NAMED:
            chosen = settings[kind]
            found[kind] = (
                [self._absolute(kind, name) for name in chosen]
                if isinstance(chosen, list)
                else self._absolute(kind, chosen)
            )
        return found

    def key(self, settings: Mapping[str, Any]) -> str:
        """It holds no absolute path, so an experiment may be moved with its results."""
        digests = [self._version]
        for kind in sorted(settings.keys() & NAMED):
            for name in settings[kind] if isinstance(settings[kind], list) else [settings[kind]]:
                if (kind, name) not in self._digests:
                    self._digests[kind, name] = self._contents(kind, name)
                digests += self._digests[kind, name]
        text = json.dumps([settings, digests], sort_keys=True, default=str)
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

    def _absolute(self, kind: str, name: str) -> str:
        if (kind, name) in default_registry().entries:
            return name
        path = self._folder / Path(name).expanduser()
        is_model = kind == "environment" and (path.is_file() or (":" not in name and bool(path.suffix)))
        return str(path) if names_a_file(name) or is_model else name

    def _contents(self, kind: str, name: str) -> list[str]:
        if entry := default_registry().entries.get((kind, name)):
            return [entry.version]
        located = self._absolute(kind, name)
        if names_a_file(located):
            files = _with_neighbours(Path(located.rpartition(":")[0]))
        elif located != name or Path(name).is_absolute():
            files = [Path(located)]
        else:  # gym:module:ID, whose module may lie beside the experiment
            finder = ModuleFinder([str(self._folder)])
            with suppress(ImportError, SyntaxError, ValueError):
                finder.import_hook(name.partition(":")[2].rpartition(":")[0])
            files = _files_of(finder)
        return [hashlib.blake2b(file.read_bytes()).hexdigest() for file in files if file.is_file()]


def _with_neighbours(script: Path) -> list[Path]:
    """A Python file, and those that it imports from its own folder."""
    finder = ModuleFinder([str(script.parent)])
    with suppress(OSError, ImportError, SyntaxError, ValueError):  # the cell will say what is wrong with it
        finder.run_script(str(script))
    return [script, *_files_of(finder)]


def _files_of(finder: ModuleFinder) -> list[Path]:
    names = (getattr(module, "__file__", None) for module in finder.modules.values())
    return sorted(Path(name) for name in names if name)
