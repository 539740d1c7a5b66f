"""Confidence bounds, optimistic exploration, and the recipes built from them."""

from collections.abc import Iterator

import pacframe
from pacframe import Component, Need, Recipe


@pacframe.hookimpl
def pacframe_components() -> Iterator[Component]:
    yield Component("explorer", "optimistic", f"{__name__}.explorers:Optimistic")
    yield Component("explorer", "idle", f"{__name__}.explorers:Idle")
    yield Component("learner", "markov", f"{__name__}.markov:MarkovLearner")
    yield Component("policy_class", "greedy", f"{__name__}.proposals:Greedy")
    yield Component("policy_class", "pessimistic", f"{__name__}.proposals:Pessimistic")
    yield Component("evaluator", "confidence-set", f"{__name__}.confidence_set:ConfidenceSet")
    yield Component("evaluator", "monte-carlo", f"{__name__}.monte_carlo:MonteCarlo")
    yield Component("evaluator", "tape", f"{__name__}.tape:Tape")
    yield Component("evaluator", "confirmed-edges", f"{__name__}.confirmed_edges:ConfirmedEdges")
    yield Component("evaluator", "baseline", f"{__name__}.baseline:Baseline")
    yield Component("evaluator", "markov-check", f"{__name__}.markov_check:MarkovCheck")


@pacframe.hookimpl
def pacframe_recipes() -> Iterator[Recipe]:
    yield Recipe(
        "markov",
        "Optimistic exploration to a certified stop.",
        explorer="optimistic",
        learner="markov",
        policy_class="greedy",
        evaluators=("monte-carlo", "confidence-set"),
        checks=("markov-check",),
        needs={Need.LIVE, Need.OPTIMUM, Need.MARKOV},
        rank=10,
    )
    for name, summary, learner, declared, rank in (
        ("log-markov", "The best pessimistic policy on a Markov log.", "markov", {Need.MARKOV}, 10),
        ("log-memory", "Learns a log's memory, and bounds it on held-out episodes.", "evidence", set(), 20),
    ):
        yield Recipe(
            name,
            summary,
            explorer="idle",
            learner=learner,
            policy_class="pessimistic",
            evaluators=("confidence-set", "baseline"),
            checks=("markov-check",),
            needs={Need.LOG, Need.OPTIMUM, *declared},
            rank=rank,
        )
