"""Wang, Du, Yang and Kakade (2020), and the recipes that judge a whole class of policies at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from attrs import evolve

import pacframe
from pacframe import Component, Need, Recipe

_ONE_BY_ONE = (
    "Each policy is played on its own episodes. The evaluator tape shares them and takes far fewer, given a "
    "declared range and a declared Markov property (--markov): that the observation is the whole state."
)
_CONDITIONAL = (
    "Replayed episodes rest on the learned memory, so only the conditional bounds tighten. For a lower bound "
    "without that condition, use the recipe memory."
)


@pacframe.hookimpl
def pacframe_components() -> Iterator[Component]:
    yield Component("policy_class", "epsilon-net", f"{__name__}.classes:EpsilonNet")
    yield Component("policy_class", "all", f"{__name__}.classes:All")
    yield Component("policy_class", "given", f"{__name__}.given:Given")
    yield Component("evaluator", "sim-all", f"{__name__}.sim_all:SimAll")
    yield Component("evaluator", "play-undecided", f"{__name__}.undecided:PlayUndecided")
    yield Component("explorer", "warm-up", f"{__name__}.memory:WarmUp")
    yield Component("learner", "given-memory", f"{__name__}.memory:GivenMemory")


def _on_learned_memory(recipe: Recipe, name: str, summary: str, notes: tuple[str, ...] = ()) -> Recipe:
    return evolve(
        recipe,
        name=name,
        summary=summary,
        explorer="warm-up",
        learner="evidence",
        checks=("markov-check",),
        options={f"{each}.learned": True for each in ("tape", "sim-all", "all", "epsilon-net")},
        needs=recipe.needs - {Need.MARKOV},
        rank=None,
        reserve=0.5,
        notes=notes,
    )


@pacframe.hookimpl
def pacframe_recipes() -> Iterator[Recipe]:
    # The evaluators gather their own episodes.
    recipe = partial(Recipe, explorer="idle", learner="markov", checks=("markov-check",))
    learning = partial(recipe, needs={Need.LIVE, Need.OPTIMUM, Need.MARKOV})
    yield learning(
        "horizon-free",
        "Wang et al.'s Algorithm 3, with its constants.",
        policy_class="epsilon-net",
        evaluators=("sim-all",),
    )
    search = learning(
        "search", "Races all policies of a small problem.", policy_class="all", evaluators=("tape",)
    )
    yield search
    yield _on_learned_memory(
        search, "search-memory", "Learns a memory, freezes it, and races all its policies.", (_CONDITIONAL,)
    )

    comparing = partial(recipe, policy_class="given")
    shared = comparing(
        "compare-tape",
        "Compares policies on shared episodes.",
        evaluators=("tape",),
        checks=("play-undecided", "markov-check"),
        needs={Need.LIVE, Need.COMPARISON, Need.MARKOV, Need.RANGES},
        rank=10,
    )
    yield shared
    yield _on_learned_memory(shared, "compare-memory", "Learns a memory, and shares episodes through it.")
    yield comparing(
        "compare-each",
        "Compares policies by playing each one.",
        evaluators=("monte-carlo",),
        checks=("play-undecided",),
        needs={Need.LIVE, Need.COMPARISON},
        rank=20,
        notes=(_ONE_BY_ONE,),
    )
    logged = partial(comparing, evaluators=("confidence-set",))
    yield logged(
        "compare-log",
        "Compares policies on a Markov log.",
        needs={Need.LOG, Need.COMPARISON, Need.MARKOV},
        rank=10,
    )
    yield logged(
        "compare-log-memory",
        "Compares policies on a log, through its learned memory.",
        learner="evidence",
        needs={Need.LOG, Need.COMPARISON},
        rank=20,
    )


@pacframe.hookimpl
def pacframe_cost(
    recipe: str, task: pacframe.Task, model: pacframe.Model | None, sizes: Mapping[str, int]
) -> dict[str, Any] | None:
    if recipe != "horizon-free":
        return None
    from pacframe_synthesis.constants import cost_report

    return cost_report(task, model, sizes)
