"""Tiny models whose exact values are known, and the runs that the kit makes on them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

import numpy as np
from attrs import evolve, frozen

from pacframe.arrays import Floats, segment_sums
from pacframe.building.transitions import Transition
from pacframe.model import Model
from pacframe.task import Objective

NEGLIGIBLE = 1e-13  # a discounted sum is cut where the weight of a step falls below this
ROUNDING = 1e-8
EPSILON = 0.2


def _observed(rows: Iterable[tuple[Any, Any, float, float, Any]], start: dict[Any, float]) -> Model:
    """From (state, action, reward, probability, successor), with the state as the observation."""
    outcomes = [
        Transition(state, action, state if to is None else to, reward, chance, to)
        for state, action, reward, chance, to in rows
    ]
    return Model.from_transitions(outcomes, [(state, state, chance) for state, chance in start.items()])


@cache
def ladder() -> Model:
    """Cash in at once for little, or climb first. Its returns lie in [0, 1]."""
    rows = [
        *[(0, 0, 1.0, 0.2, None), (0, 0, 0.0, 0.8, None), (0, 1, 0.0, 0.1, 0), (0, 1, 0.0, 0.9, 1)],
        *[(1, 0, 1.0, 0.8, None), (1, 0, 0.0, 0.2, None), (1, 1, 0.0, 0.5, 0), (1, 1, 0.0, 0.5, None)],
    ]
    return evolve(_observed(rows, {0: 1.0}), return_range=(0, 1))


@cache
def weather(masked: bool = False) -> Model:
    """Text labels, a random start, rewards of both signs, and episodes that may end."""
    rows = [
        *[("dry", "wait", -0.25, 0.7, "dry"), ("dry", "wait", 0.0, 0.3, "wet")],
        *[("dry", "sail", 0.5, 0.6, "wet"), ("dry", "sail", -0.5, 0.4, "dry")],
        *[("wet", "sail", 0.5, 0.5, "wet"), ("wet", "sail", -0.5, 0.5, None)],
        *([] if masked else [("wet", "wait", -0.25, 1.0, "dry")]),
    ]
    return _observed(rows, {"dry": 0.6, "wet": 0.4})


@cache
def parity() -> Model:
    """The action that pays is the parity of the flips so far, which no single observation tells."""
    rows = [
        Transition(state, action, seen, float(paid), 0.5 * chance, state ^ (seen == "flip"))
        for state in (0, 1)
        for action in (0, 1)
        for seen in ("keep", "flip")
        for paid, chance in ((action == state, 0.9), (action != state, 0.1))
    ]
    return Model.from_transitions(rows, [(0, "keep", 1.0)])


@cache
def rare() -> Model:
    """Outcomes that a small sample misses, which an interval from the sample's variance forgets."""
    rows = [(0, 0, 1.0, 0.998, None), (0, 0, 0.0, 0.002, None)]
    rows += [(0, 1, 0.0, 0.998, None), (0, 1, 1.0, 0.002, None)]
    return evolve(_observed(rows, {0: 1.0}), return_range=(0, 1))


@cache
def fate(bad: float, good: float, masked: bool = False) -> Model:
    """The first step decides what every later one pays, so returns spread over their whole range."""
    rows = [(0, 0, bad, 0.7, 1), (0, 0, good, 0.3, 2), (0, 1, bad, 0.3, 1), (0, 1, good, 0.7, 2)]
    rows += [(1, 1, bad, 1.0, 1), (2, 0, good, 1.0, 2), (2, 1, good, 1.0, 2)]
    return _observed(rows if masked else [*rows, (1, 0, bad, 1.0, 1)], {0: 1.0})


def action_values(model: Model, gamma: float, values: Floats) -> Floats:
    """One Bellman backup, of shape (S, A); −∞ where an action is unavailable."""
    outcomes = model.outcomes
    ahead = outcomes.reward + gamma * np.append(values, 0.0)[outcomes.successor]
    worth = segment_sums(outcomes.probability * ahead, outcomes.offsets).reshape(model.shape)
    return np.where(model.available, worth, -np.inf)


def steps_to_sum(objective: Objective) -> int:
    return objective.horizon or int(np.log(NEGLIGIBLE) / np.log(objective.gamma))


@cache
def exact_values(model: Model, objective: Objective, uniform: bool = False) -> Floats:
    """Of the optimal policy, or of the uniformly random one; by no planner, since planners are on trial."""
    values = np.zeros(len(model.states))
    for _ in range(steps_to_sum(objective)):
        worth = action_values(model, objective.gamma, values)
        values = worth.mean(axis=1, where=model.available) if uniform else worth.max(axis=1)
    return values


@frozen
class Problem:
    name: str
    model: Model
    objective: Objective
    # A simulator; one step at a time, with no list of observations; the same with no range either; a log.
    source: Literal["simulator", "steps", "unranged", "log"] = "simulator"
    goal: Literal["optimum", "intervals", "best"] = "optimum"
    steps: int = 20_000
    scale: int = 1  # multiplies the episodes that the kit's own explorer plays
    epsilon: float = EPSILON

    @property
    def starved(self) -> bool:
        return self.steps < 10

    @property
    def rescaled(self) -> bool:
        """Whether its returns are on a scale far from 1."""
        return self.epsilon != EPSILON

    @property
    def optimum(self) -> float:
        return self.model.start_value(exact_values(self.model, self.objective))


@cache
def problems() -> tuple[Problem, ...]:
    short, discounted = Objective(horizon=3), Objective(discount=0.6)
    long, patient = Objective(horizon=150), Objective(discount=0.98)
    return (
        Problem("a Markov chain of two states", ladder(), short),
        Problem("discounted rewards of both signs", weather(), discounted),
        Problem("an environment with hidden state", parity(), discounted),
        Problem("rare outcomes", rare(), Objective(horizon=1), steps=1000),
        Problem("large rewards over a long horizon", fate(0, 100), long, steps=60_000, epsilon=3000),
        Problem("small costs under a high discount", fate(-1e-4, 0), patient, steps=60_000, epsilon=1e-3),
        Problem("masked actions", weather(masked=True), short),
        Problem("observations that are not listed in advance", weather(), short, "steps", steps=1500),
        Problem("an environment with no declared range", ladder(), short, "unranged", steps=300),
        Problem("a comparison of policies", ladder(), short, goal="intervals"),
        Problem("a race between policies", parity(), short, goal="best"),
        Problem("a log", ladder(), short, "log", steps=3000),
        Problem("a log of cut episodes", weather(), discounted, "log", steps=3000),
        Problem("a log of large costs", fate(-1000, -100), short, "log", steps=3000, epsilon=600),
        Problem("a log with hidden state", parity(), short, "log", steps=3000),
        Problem("a budget of one step", ladder(), short, steps=1),
        Problem("a budget that ends within an episode", parity(), discounted, "steps", steps=7),
        Problem("a comparison with a budget of two steps", ladder(), short, goal="intervals", steps=2),
        Problem("a log of one row, with no next observation", parity(), short, "log", steps=1),
    )
