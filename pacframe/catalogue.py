"""What is installed, as `pacframe plugins` lists it."""

import inspect
from typing import Any

import attrs

from pacframe.components import option_type, options_of
from pacframe.digests import summarised
from pacframe.errors import InputError
from pacframe.registry import KINDS, Entry, default_registry


def catalogue() -> dict[str, Any]:
    """Ready for JSON. It imports every component, so it also finds those that fail only when used."""
    registry = default_registry()
    components, problems = [], list(registry.problems)
    for entry in (registry.entry(kind, name) for kind in KINDS for name in registry.names(kind)):
        try:
            components.append(_component(entry, entry.load()))
        except InputError as error:
            problems.append((entry.plugin, str(error)))
    recipes = [registry.entry("recipe", name) for name in registry.names("recipe")]
    slots = "explorer", "learner", "planner", "policy_class", "evaluators"
    return {
        "components": components,
        "recipes": [
            _heading(entry, entry.target.summary) | {slot: getattr(entry.target, slot) for slot in slots}
            for entry in recipes
        ],
        "problems": [{"plugin": plugin, "reason": reason} for plugin, reason in problems],
        "blocked": registry.blocked,
    }


def _heading(entry: Entry, summary: str) -> dict[str, Any]:
    names = "kind", "name", "plugin", "distribution", "version"
    return {name: getattr(entry, name) for name in names} | {"summary": summary}


def _component(entry: Entry, target: Any) -> dict[str, Any]:
    options = [
        {
            "name": name,
            "type": inspect.formatannotation(option_type(target, option)),
            "required": option.default is option.empty,
            "default": _default(option),
        }
        for name, option in options_of(target).items()
    ]
    return _heading(entry, (target.__doc__ or "").strip().partition("\n")[0]) | {"options": options}


def _default(option: inspect.Parameter) -> Any:
    if option.default is attrs.NOTHING:  # how attrs marks a default from a factory
        return "computed"
    return None if option.default is option.empty else summarised(option.default)
