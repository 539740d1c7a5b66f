"""Exploration that ignores what it sees: the policy π_p of Definition 7, and the algorithms' schedules."""

import math
from typing import ClassVar

import numpy as np
from attrs import field, frozen, validators

from pacframe import Ending, Episodes, InputError, Need, Phase, Request, State, View
from pacframe.limits import MAX_EPISODE_LENGTH
from pacframe_automata.tables import Problem, algorithm_1_steps, algorithm_2_steps, stop_probability

_FIRST_EPISODES = 16
# The driver never splits a request this small, so the episodes depend on the seed alone.
_REQUEST_STEPS = 1 << 18
_LONGEST_RUN = 50  # in mean lengths: π_p goes on for longer with a chance of e⁻⁵⁰


def _request(
    view: View, episodes: float, p: float, length: int | None, max_steps: float = math.inf
) -> Request:
    if length is None:
        length = int(min(_LONGEST_RUN / p, MAX_EPISODE_LENGTH)) if p else view.episode_length
    typical = min(length, view.objective.horizon or math.inf, 1 / p if p else math.inf)
    episodes = max(1, int(min(episodes, _REQUEST_STEPS / typical)))
    return Request(episodes=episodes, length=length, stop_probability=p, max_steps=max_steps)


@frozen
class Uniform:
    """Uniformly random actions, in rounds that grow geometrically."""

    needs: ClassVar = {Need.LIVE}
    provides: ClassVar = {Need.UNIFORM_EXPLORATION}

    stop_probability: float = field(default=0.0, validator=[validators.ge(0), validators.lt(1)])
    # None leaves the end to the stop action or, without one, to the objective.
    length: int | None = field(default=None, validator=validators.optional(validators.ge(1)))
    growth: float = field(default=1.5, validator=[validators.gt(1), validators.le(1000)])

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        done = state["episodes"] = state.get("episodes", 0) + (len(played) if played is not None else 0)
        if played is None and done >= state.get("goal", 0):
            state["goal"] = max(_FIRST_EPISODES, math.ceil(done * self.growth))
        if done >= state["goal"] or view.left.spent:
            return Phase()
        return _request(view, state["goal"] - done, self.stop_probability, self.length)


@frozen
class Algorithm2:
    """Ronca and De Giacomo's Algorithm 2: π_p with p = 1/(10·max_states + 1), keeping every episode."""

    needs: ClassVar = {Need.LIVE, Need.MAX_STATES}
    provides: ClassVar = {Need.UNIFORM_EXPLORATION}

    # The paper relearns after every episode; here, each time that the episodes have grown by this factor.
    growth: float = field(default=1.5, validator=[validators.gt(1), validators.le(1000)])

    def preflight(self, view: View) -> None:
        n = view.spec.max_states or 1
        _require_budget(view, "Algorithm 2", algorithm_2_steps(_easiest(view, n), n))

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        p = stop_probability(view.spec.max_states or 1)  # line 1
        return Uniform(p, growth=self.growth).advance(view, state, played)  # lines 3 to 5


def action_limit(ell: int) -> int:
    """Algorithm 1, line 2: k, which counts stop actions too."""
    return math.ceil(2 * (10 * ell + 1) * ell**2 * (ell + 5 * math.log(ell)))


@frozen
class Algorithm1:
    """Ronca and De Giacomo's Algorithm 1: iteration ℓ allows ℓ states, and plays Õ(ℓ⁴) fresh steps."""

    needs: ClassVar = {Need.LIVE}
    provides: ClassVar = {Need.UNIFORM_EXPLORATION, Need.STATE_BOUND}

    def preflight(self, view: View) -> None:
        _require_budget(view, "Algorithm 1", algorithm_1_steps(_easiest(view, 1)))

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        if not state or state["actions"] >= action_limit(state["ell"]):
            state.update(ell=state.get("ell", 0) + 1, actions=0, episodes=0)  # lines 1 and 3
        ell = state["ell"]
        p, k = stop_probability(ell), action_limit(ell)  # line 2
        if played is not None:  # line 6; an episode that ends by itself costs a stop action too
            state["actions"] += played.steps + int(np.count_nonzero(played.ending != Ending.BUDGET))
            state["episodes"] += len(played)
        left = k - state["actions"]
        if left <= 0 or view.left.spent:  # line 4
            return Phase(forget=left <= 0, state_bound=ell)
        # Line 5, for a batch that is likely to fit, and with room for its stop actions. The learner drops an
        # episode that met the hard stop (line 7).
        episodes = max(1, int(left / 3 * (state["episodes"] + 1) / (state["actions"] + 1 / p)))
        return _request(view, episodes, p, None, max_steps=left - (episodes - 1))


def _easiest(view: View, n: int) -> Problem:
    low, high = view.spec.step_range
    span = max(high, 0.0) - min(low, 0.0)
    return Problem.easiest(view.task, len(view.spec.actions), n, span if math.isfinite(span) else 1.0)


def _require_budget(view: View, name: str, log_steps: float) -> None:
    if not view.task.budget.limited:
        raise InputError(
            f"{name} never stops, so it needs {Need.BUDGET}. Its theorem asks for over "
            f"10^{max(0.0, log_steps) // math.log(10):.0f} steps here (see `pacframe budget`), though a few "
            "million often find a good policy. The recipe 'memory' stops by itself, and on far less data."
        )
