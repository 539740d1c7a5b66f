"""Turns what the user wrote (a name, "file.py:name", a class or an instance) into a configured component."""

import dataclasses
import hashlib
import inspect
import math
import reprlib
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, get_type_hints

import attrs
import msgspec
import numpy as np

from pacframe.errors import InputError, PacframeError, unknown_name
from pacframe.registry import KINDS, default_registry
from pacframe.vocabulary import Need, as_words

# The method that makes an object a component of each kind.
METHODS = {
    "explorer": "advance",
    "learner": "learn",
    "planner": "plan",
    "policy_class": "propose",
    "evaluator": "advance",
}


def names_a_file(reference: object) -> bool:
    return isinstance(reference, str) and reference.rpartition(":")[0].endswith(".py")


def read_source(reference: str) -> tuple[Path, bytes]:
    """The file in "file.py:name", and its text."""
    filename = reference.rpartition(":")[0]
    path = Path(filename).expanduser().resolve()
    try:
        return path, path.read_bytes()
    except OSError as error:
        raise InputError(f"{filename}: {error.strerror}.") from None


def load_from_file(reference: str) -> Any:
    """The object that "file.py:name" names, as the file is now. The file may import its neighbours."""
    filename, _, name = reference.rpartition(":")
    path, source = read_source(reference)
    module_name = f"_pacframe_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if module_name not in sys.modules:
        sys.modules[module_name] = module = ModuleType(module_name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException as error:
            del sys.modules[module_name]
            if isinstance(error, KeyboardInterrupt):
                raise
            raise InputError(f"{filename} failed to load: {type(error).__name__}: {error}") from error
    found = vars(sys.modules[module_name])
    if name not in found:
        raise unknown_name(f"name in {filename},", name, (known for known in found if known[0] != "_"))
    return found[name]


def locate(kind: str, choice: Any) -> Any:
    """The class, factory function or instance behind a choice."""
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    if not isinstance(choice, str):
        return choice
    if choice.endswith(".py"):
        raise InputError(f"Say which class in {choice} is the {kind.replace('_', ' ')}: {choice}:Name.")
    return load_from_file(choice) if names_a_file(choice) else default_registry().entry(kind, choice).load()


def name_of(choice: Any) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)


def is_factory(target: Any) -> bool:
    return inspect.isclass(target) or inspect.isroutine(target) or isinstance(target, partial)


# Components make one another in every round.
_signature: Callable[[Any], inspect.Signature] = lru_cache(inspect.signature)


def options_of(target: Any) -> dict[str, inspect.Parameter]:
    """What its constructor takes by name, which for an attrs or data class is its fields."""
    try:
        parameters = _signature(target if is_factory(target) else type(target)).parameters
    except ValueError:  # a built-in type
        return {}
    return {
        name: each
        for name, each in parameters.items()
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }


def option_type(target: Any, option: inspect.Parameter) -> Any:
    """Each annotation is resolved alone, so that one imported only for type checkers spoils no other."""
    if option.annotation is option.empty:
        return type(option.default) if isinstance(option.default, bool | str) else Any
    holder = SimpleNamespace(__annotations__={"option": option.annotation})
    module = sys.modules.get(getattr(target, "__module__", ""))
    try:
        return get_type_hints(holder, vars(module) if module else {})["option"]
    except (NameError, AttributeError):
        return Any


def needs_of(kind: str, component: Any) -> frozenset[str]:
    """A learner that does not say gets whole episodes; one that reads only counts says `needs = ()`."""
    if kind == "learner" and not hasattr(component, "needs"):
        return frozenset({Need.HISTORIES})
    return as_words(getattr(component, "needs", ()))


def provided_by(component: Any) -> frozenset[str]:
    return as_words(getattr(component, "provides", ()))


def literal(value: Any) -> Any:
    """Command-line text as the number, boolean or list that it spells, or else as it is."""
    if isinstance(value, str):
        spelled = {"True": "true", "False": "false", "None": "null"}.get(value, value)
        for text in (spelled, f"[{spelled}]") if "," in value else (spelled,):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(text)
    return value


def _converted(value: Any, annotation: Any, what: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    spelled = value.tolist() if isinstance(value, np.ndarray) and annotation is not Any else literal(value)
    attempts = [spelled] if annotation is Any else [value, spelled, [spelled]]
    problems = []
    for attempt in attempts:
        try:
            converted = msgspec.convert(attempt, annotation, strict=False)
        except msgspec.ValidationError as error:
            problems.append(error)
        except (TypeError, NameError):  # a type that msgspec cannot check is left to the component
            return literal(value)
        else:
            if isinstance(converted, float) and math.isnan(converted):
                raise InputError(f"{what} cannot be NaN.")
            return converted
    raise InputError(f"{what} cannot be {reprlib.repr(value)}: {problems[0]}.")


def checked_options(target: Any, options: Mapping[str, Any], name: str) -> dict[str, Any]:
    """`options`, each as the type that its annotation names."""
    known = options_of(target)
    for option in sorted(options.keys() - known.keys()):
        raise unknown_name(f"option of {name},", option, known)
    return {
        option: _converted(value, option_type(target, known[option]), f"The option {option!r} of {name}")
        for option, value in options.items()
    }


def configure(target: Any, options: Mapping[str, Any], name: str) -> Any:
    """An instance of `target` with `options`, each checked against its type and by the constructor."""
    values = checked_options(target, options, name)
    if is_factory(target):
        for option, its in options_of(target).items():
            if its.default is its.empty and option not in values:
                raise InputError(f"{name} needs its option {option!r}, which has no default.")
        build = target
    elif not values:
        return target
    elif attrs.has(type(target)) or dataclasses.is_dataclass(target):
        build = partial(attrs.evolve if attrs.has(type(target)) else dataclasses.replace, target)
    else:
        raise InputError(f"This {name} is already made, so it takes no options; give its class.")
    try:
        return build(**values)
    except PacframeError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {error.args[0] if error.args else error}") from error


def make(kind: str, choice: Any, options: Mapping[str, Any] | None = None) -> Any:
    """A component of this kind, ready to use. This is how a plugin gets another plugin's component."""
    component = configure(locate(kind, choice), options or {}, name_of(choice))
    if kind in METHODS and not callable(getattr(component, METHODS[kind], None)):
        raise InputError(
            f"{name_of(choice)} is no {kind.replace('_', ' ')}: it has no method {METHODS[kind]!r}."
        )
    return component
