"""Learns hidden memory from little data, and then treats it as an MDP."""

from collections.abc import Iterator

import pacframe
from pacframe import Component, Need, Recipe


@pacframe.hookimpl
def pacframe_components() -> Iterator[Component]:
    yield Component("learner", "evidence", f"{__name__}.learner:Evidence")
    yield Component("explorer", "frontier", f"{__name__}.frontier:Frontier")


@pacframe.hookimpl
def pacframe_recipes() -> Iterator[Recipe]:
    yield Recipe(
        "memory",
        "Learns the automaton, then treats it as an MDP.",
        explorer="frontier",
        learner="evidence",
        policy_class="greedy",
        evaluators=("monte-carlo", "confidence-set"),
        extras=("confirmed-edges",),
        checks=("markov-check",),
        needs={Need.LIVE, Need.OPTIMUM},
        rank=20,
    )
