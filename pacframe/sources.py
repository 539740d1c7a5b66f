"""Opens whatever the user names: an environment, a model or a log."""

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from pacframe.building.goals import with_goal
from pacframe.components import configure, literal, load_from_file, names_a_file
from pacframe.episodes import Episodes
from pacframe.errors import EnvironmentFailed, InputError, LimitError, PacframeError, unknown_name
from pacframe.files.atomic import write_files
from pacframe.files.documents import naming
from pacframe.files.model import load_model, model_bytes
from pacframe.limits import MAX_LOG_FILE_BYTES, check_file
from pacframe.model import Model
from pacframe.protocols import BatchEnvironment, Environment
from pacframe.registry import default_registry
from pacframe.spec import Spec
from pacframe.task import Objective

Options = Mapping[str, Any]
_MODEL_OF_A_RUN = "model.json"


def _resolve(source: Any, options: Options, objective: Objective | None) -> tuple[Any, Options]:
    """The object behind a name or a path, and the options that it has not used."""
    registry = default_registry()
    if isinstance(source, str) and source in registry.names("environment"):
        source = configure(registry.entry("environment", source).load(), options, source)
    elif names_a_file(source):
        source = _made(load_from_file(source), options, source)
    elif (
        isinstance(source, str | os.PathLike)
        and Path(source).suffix == ".py"
        and ":" not in Path(source).name
    ):
        raise InputError(f"Name the class or function that makes the environment: {source}:NAME.")
    elif isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        model = read_model(Path(source), options)
        if (
            objective is not None
            and model.goal is None
            and model.visits is None
            and not model.outcomes.reward.any()
        ):
            raise InputError(
                f"{source} has no rewards, so there is nothing to maximise. To pay 1 for reaching a label "
                "that contains a word, give the option goal (--set goal=WORD)."
            )
        return model, {}
    elif not isinstance(source, type):
        return (source.build(objective) if hasattr(source, "build") else source), options
    else:
        source = _made(source, options, source.__name__)
    return (source.build(objective) if hasattr(source, "build") else source), {}


def holds_a_model(folder: str | os.PathLike[str]) -> bool:
    """As a run's folder does."""
    return Path(folder, _MODEL_OF_A_RUN).is_file()


def _is_path(text: str) -> bool:
    return Path(text).is_file() or holds_a_model(text) or (":" not in text and bool(Path(text).suffix))


def _made(target: Any, options: Options, name: str) -> Any:
    """A class or a function is called with the options; anything else is the environment itself."""
    if attrs.has(target) or not callable(target):
        return configure(target, options, name)
    arguments = {key: literal(value) for key, value in options.items()}
    try:
        with suppress(ValueError):  # a callable written in C may have no signature
            inspect.signature(target).bind(**arguments)
    except TypeError as error:
        raise InputError(f"{name} does not fit the options given with --set: {error}.") from None
    try:
        return target(**arguments)
    except PacframeError:
        raise
    except Exception as error:
        raise EnvironmentFailed(f"{name} raised {type(error).__name__}: {error}") from error


def open_environment(source: Any, options: Options, objective: Objective) -> Environment | BatchEnvironment:
    resolved, unused = _resolve(source, options, objective)
    if isinstance(getattr(resolved, "spec", None), Spec) and isinstance(
        resolved, Environment | BatchEnvironment
    ):
        refuse_options(unused, "This environment")
        return resolved
    registry = default_registry()
    named = isinstance(source, str | os.PathLike) and isinstance(resolved, Model)
    opened = registry.hook.pacframe_open_environment(source=resolved, options=unused, objective=objective)
    if opened is None and isinstance(resolved, str):
        error = unknown_name("environment", source, registry.names("environment"))
        raise InputError(f"{error} Or give gym:ID, a model file or file.py:name.")
    if opened is None:
        raise InputError(
            f"{resolved!r} is no environment. Give a name, a Gymnasium environment, a Model, or an object "
            "with spec, reset and step; for a device with reset and step alone, use pacframe.black_box."
        )
    if named:
        opened.spec = attrs.evolve(opened.spec, name=Path(source).name)
    return opened  # type: ignore[no-any-return]


def open_model(source: Any, options: Options | None = None, objective: Objective | None = None) -> Model:
    """A known model, from a built-in domain's name, a file or itself."""
    resolved, unused = _resolve(source, options or {}, objective)
    if isinstance(resolved, Model):
        refuse_options(unused, "A model")
        return resolved
    if isinstance(resolved, str) and ":" not in resolved:
        raise unknown_name("model", source, default_registry().names("environment"))
    raise InputError(f"{source!r} is no known model: its probabilities are hidden. Use learn.")


def refuse_options(options: Options, what: str) -> None:
    if options:
        raise InputError(f"{what} has no option {next(iter(options))!r}.")


def read_with_goal(read: Callable[[Path], Model], path: Path, options: Options) -> Model:
    """Reads a model file whose only option is `goal`, and names the file in any complaint."""
    for name in options.keys() - {"goal"}:
        raise unknown_name("option of a model file", name, ["goal"])
    with naming(path):
        model = read(path)
        return with_goal(model, str(options["goal"])) if "goal" in options else model


def read_model(path: Path, options: Options) -> Model:
    path = path / _MODEL_OF_A_RUN if holds_a_model(path) else path
    check_file(path)
    if path.suffix.lower() == ".json":
        return read_with_goal(load_model, path, options)
    model: Model | None = default_registry().hook.pacframe_read_model(path=path, options=options)
    if model is None:
        raise InputError(
            f"{path}: no installed plugin reads a model from a {path.suffix!r} file. For a log, use fit."
        )
    return model


def write_model(model: Model, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".json":
        write_files({path: model_bytes(model)})
    elif (text := default_registry().hook.pacframe_model_text(model=model, suffix=suffix)) is not None:
        write_files({path: text.encode()})
    else:
        raise InputError(f"{path}: no installed plugin writes a model as {suffix!r}.")


def read_log(source: Any, columns: Mapping[str, str] | None = None) -> Episodes:
    """A log as `Episodes`, from a path or a data frame."""
    if isinstance(source, Episodes):
        return source
    if isinstance(source, str | os.PathLike) and _is_path(os.fspath(source)) and not Path(source).is_dir():
        check_file(Path(source), MAX_LOG_FILE_BYTES)
    try:
        log: Episodes | None = default_registry().hook.pacframe_read_log(source=source, columns=columns or {})
    except MemoryError:
        raise LimitError("The log needs more memory than there is: about 100 bytes a row.") from None
    if log is None:
        what = source if isinstance(source, str | os.PathLike) else f"the type {type(source).__name__}"
        raise InputError(
            f"No installed plugin reads a log from {what}. Give a .csv, .tsv, .jsonl or .parquet file, or a "
            "data frame; from a spreadsheet, save as CSV UTF-8."
        )
    return log


def write_log(episodes: Episodes, path: str | os.PathLike[str]) -> None:
    """Writes a log that `read_log` reads back, in the format that the suffix names."""
    if not default_registry().hook.pacframe_write_log(episodes=episodes, path=Path(path)):
        raise InputError(f"{path}: no installed plugin writes a log as {Path(path).suffix!r}.")
