"""Wang, Du, Yang and Kakade (2020), and the recipes that judge a whole class of policies at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve

import pacframe
from pacframe import Component, Need, Recipe

_ONE_BY_ONE = (
    "Each policy is played on its own episodes. Sharing them takes far fewer, but is only valid with a "
    "declared range and a declared Markov property (--markov): that the observation is the whole state."
)


@pacframe.hookimpl
def pacframe_components() -> Iterator[Component]:
    yield Component("policy_class", "epsilon-net", f"{__name__}.classes:EpsilonNet")
    yield Component("policy_class", "all", f"{__name__}.classes:All")
    yield Component("policy_class", "given", f"{__name__}.given:Given")
    yield Component("evaluator", "sim-all", f"{__name__}.sim_all:SimAll")
    yield Component("explorer", "warm-up", f"{__name__}.memory:WarmUp")
    yield Component("learner", "given-memory", f"{__name__}.memory:GivenMemory")


def _recipe(name: str, summary: str, policy_class: str, evaluator: str, *needs: Need, **rest: Any) -> Recipe:
    checks = () if evaluator == "monte-carlo" else ("markov-check",)
    return Recipe(
        name, summary, "idle", "markov", policy_class, (evaluator,), checks=checks, needs=needs, **rest
    )


def _on_learned_memory(recipe: Recipe, name: str, summary: str) -> Recipe:
    return evolve(
        recipe,
        name=name,
        summary=summary,
        explorer="warm-up",
        learner="evidence",
        options={f"{each}.learned": True for each in ("tape", "sim-all", "all", "epsilon-net")},
        needs=recipe.needs - {Need.MARKOV},
        rank=None,
        reserve=0.5,
    )


@pacframe.hookimpl
def pacframe_recipes() -> Iterator[Recipe]:
    learning, comparing = (Need.LIVE, Need.OPTIMUM, Need.MARKOV), (Need.LIVE, Need.COMPARISON)
    yield _recipe(
        "horizon-free", "Wang et al.'s Algorithm 3, with its constants.", "epsilon-net", "sim-all", *learning
    )
    search = _recipe(
        "search", "Races all policies of a small problem on shared episodes.", "all", "tape", *learning
    )
    yield search
    yield _on_learned_memory(
        search, "search-memory", "Learns a memory, freezes it, and races all its policies."
    )

    shared = _recipe(
        "compare-tape",
        "Compares policies on shared episodes.",
        "given",
        "tape",
        *comparing,
        Need.MARKOV,
        Need.RANGES,
        rank=10,
    )
    yield shared
    yield _on_learned_memory(
        shared, "compare-memory", "Learns a memory, freezes it, and shares episodes through it."
    )
    yield _recipe(
        "compare-each",
        "Compares policies by playing each one.",
        "given",
        "monte-carlo",
        *comparing,
        rank=20,
        notes=(_ONE_BY_ONE,),
    )

    logged = "given", "confidence-set", Need.LOG, Need.COMPARISON
    yield _recipe("compare-log", "Compares policies on a Markov log.", *logged, Need.MARKOV, rank=10)
    hidden = _recipe(
        "compare-log-memory", "Compares policies on a log, through its learned memory.", *logged, rank=20
    )
    yield evolve(hidden, learner="evidence")


@pacframe.hookimpl
def pacframe_cost(
    recipe: str, task: pacframe.Task, model: pacframe.Model | None, sizes: Mapping[str, int]
) -> dict[str, Any] | None:
    if recipe != "horizon-free":
        return None
    from pacframe_synthesis.constants import cost_report

    return cost_report(task, model, sizes)
