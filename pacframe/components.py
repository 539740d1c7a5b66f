"""Turns what the user wrote (a name, "file.py:name", a class or an instance) into a configured component."""

import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

import attrs
import msgspec
import numpy as np

from pacframe.errors import InputError, PacframeError, unknown_name
from pacframe.protocols import Evaluator, Explorer, ModelLearner, Planner, PolicyClass
from pacframe.registry import default_registry

PROTOCOLS: dict[str, type] = {
    "explorer": Explorer,
    "learner": ModelLearner,
    "planner": Planner,
    "policy_class": PolicyClass,
    "evaluator": Evaluator,
}


def names_a_file(reference: object) -> bool:
    return isinstance(reference, str) and reference.rpartition(":")[0].endswith(".py")


def load_from_file(reference: str) -> Any:
    """The object that "file.py:name" names. The file may import its neighbours."""
    filename, _, name = reference.rpartition(":")
    path = Path(filename).resolve()
    module_name = f"_pacframe_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise InputError(f"{filename}: no such file.")
        sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.parent))
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[module_name]
            raise InputError(f"{filename} failed to load: {type(error).__name__}: {error}") from error
    found = vars(sys.modules[module_name])
    if name not in found:
        raise unknown_name(f"name in {filename},", name, (known for known in found if known[0] != "_"))
    return found[name]


def locate(kind: str, choice: Any) -> Any:
    """The class or instance behind a choice."""
    if not isinstance(choice, str):
        return choice
    return load_from_file(choice) if names_a_file(choice) else default_registry().entry(kind, choice).load()


def option_fields(target: Any) -> dict[str, Any]:
    """The attrs fields of a class or an instance that a user may set."""
    cls = target if isinstance(target, type) else type(target)
    return {field.alias: field for field in attrs.fields(cls) if field.init} if attrs.has(cls) else {}


def literal(value: Any) -> Any:
    """Command-line text as the number, boolean or list that it spells, or else as it is."""
    if isinstance(value, str):
        spelled = {"True": "true", "False": "false", "None": "null"}.get(value, value)
        for text in (spelled, f"[{spelled}]") if "," in value else (spelled,):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(text)
    return value


def _converted(value: Any, annotation: Any, what: str) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    spelled = literal(value)
    problems = []
    for attempt in (spelled,) if annotation is Any else (value, spelled, [spelled]):
        try:
            return msgspec.convert(attempt, annotation, strict=False)
        except msgspec.ValidationError as error:
            problems.append(error)
        except TypeError:  # a type that msgspec cannot check is left to the component's own validators
            return value
    raise InputError(f"{what} cannot be {value!r}: {problems[0]}.")


def configure(target: Any, options: Mapping[str, Any], name: str) -> Any:
    """An instance of `target` with `options`, each checked against its field's type and validators."""
    fields = option_fields(target)
    for option in options.keys() - fields.keys():
        raise unknown_name(f"option of {name},", option, fields)
    hints = get_type_hints(target if isinstance(target, type) else type(target)) if options else {}
    values = {
        option: _converted(value, hints.get(fields[option].name, Any), f"The option {option!r} of {name}")
        for option, value in options.items()
    }
    try:
        if inspect.isclass(target) or inspect.isfunction(target):
            return target(**values)
        return attrs.evolve(target, **values) if values else target
    except PacframeError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {error.args[0] if error.args else error}") from error


def make(kind: str, choice: Any, options: Mapping[str, Any] | None = None) -> Any:
    """A component of this kind, ready to use. This is how a plugin gets another plugin's component."""
    component = configure(locate(kind, choice), options or {}, name_of(choice))
    if kind in PROTOCOLS and not isinstance(component, PROTOCOLS[kind]):
        method = next(name for name in vars(PROTOCOLS[kind]) if name[0] != "_")
        raise InputError(f"{name_of(choice)} is no {kind.replace('_', ' ')}: it has no method {method!r}.")
    return component


def name_of(choice: Any) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)
