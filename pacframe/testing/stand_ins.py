"""The simplest components that can fill a run around the one under test."""

from __future__ import annotations

import math
import random
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, frozen

from pacframe.arrays import END, UNKNOWN
from pacframe.automaton import Automaton
from pacframe.episodes import Ending, Episodes
from pacframe.model import Model, Outcomes
from pacframe.policy import Policy
from pacframe.protocols import (
    Candidates,
    Evaluation,
    Phase,
    Planner,
    PolicyBatch,
    Request,
    State,
    View,
)
from pacframe.recipe import Recipe
from pacframe.sources import open_environment
from pacframe.testing.problems import Problem
from pacframe.vocabulary import Need

ROUNDS = 4
_LOGGED_LENGTH = 5


@frozen
class Uniform:
    """Three times as many random episodes in each round."""

    stops: bool
    scale: int
    provides: ClassVar = {Need.UNIFORM_EXPLORATION}

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        if played is not None or not view.live:
            return Phase(last=view.round + 1 >= ROUNDS)
        return Request(episodes=16 * self.scale * 3**view.round, stop_probability=0.1 * self.stops)


class Recorder:
    """Plays one batch of random episodes, and keeps it."""

    def __init__(self, episodes: int) -> None:
        self._episodes = episodes
        self.played: list[Episodes] = []

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        if played is None:
            return Request(episodes=self._episodes)
        self.played.append(played)
        return Phase(last=True)


@frozen
class LastObservation:
    needs: ClassVar = ()

    def learn(self, view: View) -> Model:
        return Model.from_counts(view.data.counts)


@frozen
class FewPolicies:
    """Two stationary policies and one that depends on the step; unless `fixed`, their order changes."""

    fixed: bool

    @property
    def provides(self) -> set[str]:
        return {Need.FIXED_CANDIDATES} if self.fixed else set()

    def propose(self, view: View, planner: Planner) -> Candidates:
        data = view.data
        automaton = Automaton.markov(data.actions, data.observations)
        states = np.arange(automaton.size)
        tables = np.array([[0 * states] * 2, [0 * states + 1] * 2, [states % 2, 1 - states % 2]])
        tables = np.roll(tables, 0 if self.fixed else view.round, axis=0) % len(data.actions)
        if data.masks is not None:
            tables = np.where(data.masks[states, tables], tables, data.masks.argmax(axis=1))
        if not self.fixed and view.task.goal == "optimum" and view.seed % 2:
            tables = tables[:1]  # as the default recipes propose
        batch = PolicyBatch(automaton, tables, (0, 1))
        return Candidates(lambda: iter([batch]), math.log(len(batch)))


@frozen
class Silent:
    """Proves nothing."""

    provides: ClassVar = {Need.OPTIMISTIC_POLICY}

    def advance(self, view: View, state: State, played: Episodes | None) -> Evaluation:
        return Evaluation(optimistic=view.candidates[0])


def slots(fixed: bool) -> dict[str, Any]:
    """The keywords that fill a run, but for its explorer."""
    return {
        "recipe": Recipe("conformance", "The kit fills every slot.", "", "", "", ()),
        "learner": LastObservation(),
        "policy_class": FewPolicies(fixed),
        "evaluator": Silent(),
    }


class Stepped:
    """A model played one step at a time, which does not list its observations."""

    def __init__(self, model: Model, ranged: bool) -> None:
        self.spec = evolve(model.spec, observations=None, reward_values=None)
        if not ranged:
            self.spec = evolve(self.spec, reward_range=None, return_range=None)
        self._model, self._dice, self._state = model, random.Random(0), 0

    def _draw(self, outcomes: Outcomes, row: int) -> tuple[Any, float, bool]:
        first, last = outcomes.offsets[row : row + 2].tolist()
        [drawn] = self._dice.choices(range(first, last), outcomes.probability[first:last].tolist())
        self._state = int(outcomes.successor[drawn])
        seen = self._model.observations[outcomes.observation[drawn]]
        return seen, float(outcomes.reward[drawn]), self._state == END

    def reset(self, seed: int | None) -> Any:
        if seed is not None:
            self._dice.seed(seed)
        return self._draw(self._model.start, 0)[0]

    def step(self, action: Any) -> tuple[Any, float, bool]:
        actions = self._model.actions
        return self._draw(self._model.outcomes, self._state * len(actions) + actions.code(action))


def random_log(problem: Problem, seed: int) -> Episodes:
    model, length = problem.model, problem.objective.horizon or _LOGGED_LENGTH
    simulator: Any = open_environment(model, {}, problem.objective)
    policy = Policy.constant(model.actions, model.observations)
    request = Request(policy, max(1, problem.steps // length), min(length, problem.steps))
    log: Episodes = simulator.play(request, seed)
    return evolve(log, observation=[UNKNOWN], ending=[Ending.HORIZON]) if problem.steps == 1 else log
