"""Tells which protocol to check a component against."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pacframe.components import METHODS, configure, load_from_file, names_a_file
from pacframe.errors import InputError, unknown_name
from pacframe.registry import default_registry

_FINAL_ANSWERS = {"explorer": "Phase", "evaluator": "Evaluation"}


def kinds_of(reference: str, options: Mapping[str, Any]) -> list[str]:
    """What a name or "file.py:name" is: by the registry, or else by its methods."""
    if names_a_file(reference):
        target = load_from_file(reference)
        return _by_methods(configure(target, options, reference) if inspect.isfunction(target) else target)
    components = [(kind, name) for kind, name in default_registry().entries if kind != "recipe"]
    if registered := [kind for kind, name in components if name == reference]:
        return registered
    if reference.endswith(".py"):
        raise InputError(f"Say which class in {reference} to check: {reference}:Name.")
    if ":" in reference or Path(reference).is_file():
        return ["environment"]
    if reference in default_registry().names("recipe"):
        raise InputError(
            f"{reference!r} is a recipe. Check its components; `pacframe plugins --json` names them."
        )
    raise unknown_name("component", reference, {name for _, name in components})


def _by_methods(component: Any) -> list[str]:
    kinds = [kind for kind, method in METHODS.items() if hasattr(component, method)]
    if hasattr(component, "advance"):  # explorers and evaluators differ only in what they return
        returned = str(inspect.signature(component.advance).return_annotation)
        kinds = [kind for kind in kinds if _FINAL_ANSWERS.get(kind, "") in returned]
        if len(_FINAL_ANSWERS.keys() & kinds) != 1:
            raise InputError("It could be an explorer or an evaluator; say which with --kind.")
    return kinds or ["environment"]
