"""Tells which protocol to check a component against."""

import inspect
from pathlib import Path

from pacframe.components import METHODS, configure, load_from_file, names_a_file, options_of
from pacframe.errors import InputError, unknown_name
from pacframe.registry import KINDS, default_registry

_FINAL_ANSWERS = {"explorer": "Phase", "evaluator": "Evaluation"}


def kinds_of(reference: str) -> list[str]:
    """What a name or "file.py:name" is: by the registry, or else by its methods."""
    registry = default_registry()
    if not names_a_file(reference):
        if registered := [kind for kind, name in registry.entries if name == reference and kind != "recipe"]:
            return registered
        if ":" in reference or (Path(reference).is_file() and not reference.endswith(".py")):
            return ["environment"]
        error = unknown_name(
            "component", reference, {name for kind, name in registry.entries if kind in KINDS}
        )
        raise InputError(f"{error} Or give file.py:name.")
    target = load_from_file(reference)
    made = (
        configure(target, {}, reference) if inspect.isfunction(target) and not options_of(target) else target
    )
    kinds = [kind for kind, method in METHODS.items() if hasattr(made, method)]
    if len(kinds) > 1:  # explorers and evaluators differ only in what they return
        returned = str(inspect.signature(getattr(made, METHODS[kinds[0]])).return_annotation)
        kinds = [kind for kind, answer in _FINAL_ANSWERS.items() if answer in returned]
        if len(kinds) != 1:
            raise InputError(f"{reference} could be of several kinds; say which with --kind.")
    return kinds or ["environment"]
