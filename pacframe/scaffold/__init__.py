"""Writes a new plugin's package."""

import re
import shlex
from importlib import resources
from importlib.util import find_spec
from pathlib import Path

from pacframe.errors import InputError, WriteError, unknown_name
from pacframe.registry import KINDS, canonical, default_registry
from pacframe.scaffold.templates import FILES

_NAME = re.compile(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 64


def example_command(name: str, kind: str) -> list[str]:
    choice = [name] if kind == "environment" else ["enemy-grid", f"--{kind.replace('_', '-')}", name]
    return ["pacframe", "learn", *choice, "--horizon", "10", "--max-steps", "50000"]


def write_plugin(name: str, kind: str, folder: Path) -> list[Path]:
    """Returns the files that it wrote. It never replaces one."""
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    # The prefix keeps a name such as "json" or "class" from meaning anything else to Python.
    distribution = f"pacframe-{canonical(name)}"
    package = distribution.replace("-", "_")
    _check_name(name, kind, package)
    words = {
        "name": name,
        "kind": kind,
        "kind_words": kind.replace("_", " "),
        "distribution": distribution,
        "package": package,
        "cls": _class_name(name, kind),
        "command": shlex.join(example_command(name, kind)),
    }
    files = {folder / path.format(**words): text.format(**words) for path, text in FILES.items()}
    example = resources.files(__name__).joinpath("examples", f"{kind}.py").read_text("utf-8")
    files[folder / "src" / package / f"{kind}.py"] = example.replace("Example", words["cls"])
    try:
        if folder.is_file() or (folder.exists() and any(folder.iterdir())):
            raise InputError(f"{folder} already exists. Choose another name, or move it away.")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise WriteError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return sorted(files)


def _check_name(name: str, kind: str, package: str) -> None:
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InputError(
            f"{name!r} cannot name a plugin. Use up to {_LONGEST_NAME} ASCII letters and digits, with single "
            "hyphens or underscores between them, such as my-learner."
        )
    registry = default_registry()
    if entry := registry.entries.get((kind, name)):
        raise InputError(
            f"{entry.distribution} already has the {kind.replace('_', ' ')} {name!r}. Choose another name."
        )
    if registry.has_plugin(name) or find_spec(package):
        raise InputError(f"A plugin named {name!r} is already installed. Choose another name.")


def _class_name(name: str, kind: str) -> str:
    """It always holds the kind, so it is no keyword; and it begins with a letter."""
    own, suffix = ("".join(word.capitalize() for word in re.split("[-_]", text)) for text in (name, kind))
    return suffix + own if own[0].isdigit() else own.removesuffix(suffix) + suffix
