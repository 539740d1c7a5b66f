"""Ronca and De Giacomo 2021: PDFAs, AdaCT, Algorithms 1 and 2, and the parameters of an RDP."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pacframe
from pacframe import Component, Need, Recipe

_RESERVE = 0.05


@pacframe.hookimpl
def pacframe_components() -> Iterator[Component]:
    yield Component("explorer", "uniform", f"{__name__}.explorers:Uniform")
    yield Component("explorer", "uniform-log", f"{__name__}.uniform_log:UniformLog")
    yield Component("explorer", "algorithm-1", f"{__name__}.explorers:Algorithm1")
    yield Component("explorer", "algorithm-2", f"{__name__}.explorers:Algorithm2")
    yield Component("learner", "adact", f"{__name__}.learners:AdaCT")
    yield Component("learner", "history-clustering", f"{__name__}.clustering:HistoryClustering")
    yield Component("learner", "window", f"{__name__}.learners:Window")


@pacframe.hookimpl
def pacframe_recipes() -> Iterator[Recipe]:
    for number, summary, declared, delta_share in (
        (1, "which searches for the number of states", set(), 0.5),
        (2, "given a bound on the number of states", {Need.MAX_STATES}, 1.0),
    ):
        yield Recipe(
            f"rdp-{number}",
            f"Ronca and De Giacomo's Algorithm {number}, {summary}; runs to its budget.",
            explorer=f"algorithm-{number}",  # Algorithm 1, lines 1 to 10
            learner="adact",  # lines 11 to 13
            planner="value-iteration",  # lines 14 and 15
            policy_class="greedy",  # line 16
            evaluators=("monte-carlo", "confidence-set"),
            checks=("markov-check",),
            options={"adact.delta_share": delta_share, "value-iteration.schedule": "paper", "greedy.keep": 0},
            needs={Need.LIVE, Need.OPTIMUM, *declared},
            reserve=_RESERVE,
            stops_when_converged=False,
        )
    yield Recipe(
        "rdp-log",
        "AdaCT on a log of uniformly random actions, bounded on held-out episodes.",
        explorer="uniform-log",
        learner="adact",
        policy_class="pessimistic",
        evaluators=("confidence-set", "baseline"),
        checks=("markov-check",),
        needs={Need.LOG, Need.OPTIMUM},
    )


@pacframe.hookimpl
def pacframe_inspect(model: pacframe.Model, objective: pacframe.Objective | None) -> dict[str, Any]:
    from pacframe_automata.figures import inspection

    return inspection(model, objective)


@pacframe.hookimpl
def pacframe_cost(
    recipe: str, task: pacframe.Task, model: pacframe.Model | None, sizes: Mapping[str, int]
) -> dict[str, Any] | None:
    if recipe not in ("rdp-1", "rdp-2"):
        return None
    from pacframe_automata.figures import cost

    return cost(recipe, task, model, sizes)
