"""Reads an experiment file into cells, each one call of `learn`. docs/sweeps.md specifies the file."""

import itertools
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from pacframe.errors import InputError, unknown_name
from pacframe.limits import check_file, check_limit
from pacframe.running.setup import LiveKeywords, task_of
from pacframe.spec import as_range
from pacframe.task import whole_number

MAX_CELLS = 100_000
_MAX_FILE_BYTES = 10_000_000

NAMED = ("environment", "recipe", "learner", "explorer", "planner", "policy_class", "evaluator")
COUNTS = ("horizon", "max_states", "max_episodes", "max_steps", "seed")
NUMBERS = ("discount", "epsilon", "delta", "distinguishability", "max_seconds")
_FLAGS = ("markov", "save_episodes")
_PLURALS = {f"{name}{'es' if name.endswith('s') else 's'}": name for name in (*NAMED, "seed")}
_OF_THE_SWEEP = ("out", "workers", "scheduler", "overwrite", "resume")
_KEYWORDS = LiveKeywords.__annotations__.keys() - {*_OF_THE_SWEEP, "on_play"}


@frozen
class Cell:
    labels: dict[str, str]  # what the table calls its environment and components
    settings: dict[str, Any]  # `environment` and the keywords of `learn`, as written


@frozen
class Experiment:
    folder: Path  # where its paths start
    cells: list[Cell]
    out: Path
    workers: int | None
    scheduler: str | None
    overwrite: bool


def read_experiment(path: Path) -> Experiment:
    check_file(path, _MAX_FILE_BYTES)
    try:
        return _experiment(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError, OSError) as error:
        raise InputError(f"{path} is not a valid TOML file: {error}.") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _experiment(document: dict[str, Any], path: Path) -> Experiment:
    written = _with_underscores(document, {*_KEYWORDS, *_PLURALS, *_OF_THE_SWEEP})
    own = {key: written.pop(key) for key in _OF_THE_SWEEP if key in written}
    for key, kind in (("out", str), ("scheduler", str), ("overwrite", bool), ("resume", bool)):
        if not isinstance(own.get(key, kind()), kind):
            raise InputError(f"{key} must be {'text' if kind is str else 'true or false'}, not {own[key]!r}.")
    axes: dict[str, list[Cell]] = {}
    for key, value in written.items():
        name = _PLURALS.get(key, key)
        if name not in (*_KEYWORDS, "environment"):
            raise unknown_name("key", key, {*_KEYWORDS, *_PLURALS, *_OF_THE_SWEEP})
        if name in axes:
            raise InputError(f"Give {name} or its plural, not both.")
        axes[name] = [_choice(name, each) for each in _values(key, name, value)]
    if "environment" not in axes:
        raise InputError('It lists no environments. Add a line such as environments = ["river-swim"].')
    axes.setdefault("seed", [Cell({}, {"seed": 0})])
    check_limit(math.prod(map(len, axes.values())), MAX_CELLS, "cells")
    order = sorted(
        axes, key=lambda name: (NAMED.index(name) if name in NAMED else len(NAMED), name == "seed", name)
    )
    return Experiment(
        path.resolve().parent,
        [_combined(choices) for choices in itertools.product(*(axes[name] for name in order))],
        path.parent / Path(own.get("out") or f"{path.stem}-results").expanduser(),
        whole_number("workers", own["workers"]) if "workers" in own else None,
        own.get("scheduler"),
        own.get("overwrite", False),
    )


def _with_underscores(table: Mapping[str, Any], known: set[str]) -> dict[str, Any]:
    """A keyword may be spelled as on the command line, max-steps."""
    renamed = {
        key.replace("-", "_") if key.replace("-", "_") in known else key: value
        for key, value in table.items()
    }
    if len(renamed) < len(table):
        raise InputError("A key is given twice, once with hyphens and once with underscores.")
    return renamed


def _values(key: str, name: str, value: Any) -> list[Any]:
    if key == "seeds" and not isinstance(value, list):
        check_limit(whole_number("seeds", value), MAX_CELLS, "seeds")
        return list(range(int(value)))
    # A range is a list already, and so are evaluators that work together.
    if not isinstance(value, list) or key == "evaluator" or name not in (*NAMED, *COUNTS, *NUMBERS, "markov"):
        return [value]
    if not value:
        raise InputError(f"{key} is empty, which leaves nothing to run.")
    if len(set(map(repr, value))) < len(value):
        raise InputError(f"{key} lists a value twice.")
    return value


def _choice(name: str, value: Any) -> Cell:
    """One value of one key. A table names an environment or a component, with settings of its own."""
    if name not in NAMED:
        return Cell({}, {name: _checked(name, value)})
    table = _with_underscores(value, _KEYWORDS) if isinstance(value, dict) else {"name": value}
    chosen, label = table.pop("name", None), table.pop("label", None)
    names = chosen if name == "evaluator" and isinstance(chosen, list) else [chosen]
    if not (names and all(isinstance(each, str) and each for each in names)):
        raise InputError(f"Each {name} must be a name in quotes, or a table with a name; not {value!r}.")
    described = ", ".join([" + ".join(names), *(f"{key}={item}" for key, item in _flattened(table).items())])
    settings = {key: _checked(key, table.pop(key)) for key in sorted(table.keys() & _KEYWORDS)}
    prefix = "" if name in ("environment", "recipe") else f"{name}."
    options = {
        key if "." in key else prefix + key: item
        for key, item in (settings.get("options", {}) | _flattened(table)).items()
    }
    shown = described.replace(", options.", ", ") if label is None else str(label)
    return Cell({name: shown}, settings | {name: chosen, "options": options})


def _checked(key: str, value: Any) -> Any:
    if key in COUNTS:
        return whole_number(key, value, least=0 if key == "seed" else 1)
    if key in NUMBERS and (isinstance(value, bool) or not isinstance(value, int | float)):
        raise InputError(f"{key} must be a number, not {value!r}.")
    if key in _FLAGS and not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, not {value!r}.")
    if key.endswith("_range"):
        return as_range(value if isinstance(value, list) else [value])
    if key == "options":
        if not isinstance(value, dict):
            raise InputError(f"options must be a table, not {value!r}.")
        return _flattened(value)
    return float(value) if key in NUMBERS else value


def _flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads learner.depth = 4 as a table within a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": item for name, item in _flattened(value).items()}
        else:
            flat[key] = value
    return flat


def _combined(choices: tuple[Cell, ...]) -> Cell:
    """The file's own keys, and then the tables' settings, which replace them."""
    labels: dict[str, str] = {}
    settings: dict[str, Any] = {"options": {}}
    for choice in sorted(choices, key=lambda choice: bool(choice.labels)):
        if choice.labels and choice.settings.keys() & {"horizon", "discount"}:
            settings = {key: value for key, value in settings.items() if key not in ("horizon", "discount")}
        labels |= choice.labels
        settings |= choice.settings | {"options": settings["options"] | choice.settings.get("options", {})}
    task_of(settings)  # refuses a bad objective, accuracy or budget before anything runs
    return Cell(labels, settings)
