"""A recipe: a named, frozen choice of components."""

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from pacframe.vocabulary import as_words


@frozen
class Recipe:
    name: str
    summary: str
    explorer: str
    learner: str
    policy_class: str
    evaluators: tuple[str, ...]  # they share δ equally
    planner: str = "auto"
    # Evaluators that join in only where their needs are met.
    extras: tuple[str, ...] = ()
    # Evaluators that only look for evidence against an assumption. They get no δ, and are never swapped out.
    checks: tuple[str, ...] = ()
    # Keyed "component-name.option", so that a component swapped in inherits none of them.
    options: Mapping[str, Any] = field(factory=dict)
    needs: frozenset[str] = field(default=frozenset(), converter=as_words)
    # `auto` is the recipe of lowest rank whose needs are met. Without a rank it is only chosen by name, or
    # for a component that no ranked recipe can serve.
    rank: int | None = None
    # The share of a budget that exploration leaves for the certificate.
    reserve: float = 0.1
    stops_when_converged: bool = True
    notes: tuple[str, ...] = ()
