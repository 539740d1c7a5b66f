"""The `frontier` explorer: short episodes, planned towards thin edges and towards reward."""

from typing import Any, ClassVar

import numpy as np
from attrs import evolve, frozen

import pacframe
from pacframe import RANDOM, Episodes, Model, Need, Objective, Phase, Planner, Policy, Request, State, View
from pacframe.arrays import Floats, segment_sums

_FIRST_STEPS = 256
_SHORTEST = 8
_EPISODES_PER_ROUND = 40  # the fewest to aim for: only an episode's start is sure of its state
_UNEVENNESS = 2.0  # the visits' arithmetic mean over their harmonic mean
_AMPLE_VISITS = 400  # for each (state, action), on average
_SAMPLED_STEPS = 1 << 15
# A round's batches, with their shares of its steps.
_WHILE_EVEN = [("probe", 0.05), ("uniform", 0.8), ("reward", 0.15)]
_WHILE_UNEVEN = [("probe", 0.1), ("uniform", 0.1), *[("thin", 0.1), ("reward", 0.1)] * 4]
_ONCE_SETTLED = [("probe", 0.05), ("thin", 0.1), ("reward", 0.1), ("optimistic", 0.75)]


@frozen
class Frontier:
    """Plans towards the edges with least data and towards reward, in episodes a little deeper than the memory."""

    needs: ClassVar = {Need.LIVE, Need.HISTORIES}

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        model = view.previous.model if view.previous else None
        if played is None:
            _begin_round(view, state, model)
        elif model is not None and state["visits"] is not None:
            memories = model.automaton.trace(played)
            pairs = (memories * np.int64(len(model.actions)) + played.action)[memories >= 0]
            state["visits"] = state["visits"] + np.bincount(pairs, minlength=state["visits"].size)
        if played is not None and not state["batches"]:
            return Phase()
        aim, steps = state["batches"].pop(0)
        full, short = view.episode_length, state["depth"] + max(_SHORTEST - 2, state["depth"] // 3)
        roomy = max(short, int(state["steps"] / _EPISODES_PER_ROUND))
        if view.objective.discount is not None:  # later steps count for little
            roomy = min(
                roomy, max(short, round(2 * view.objective.effective_horizon) * state.get("settled", 0))
            )
        length = min(
            full, {"probe": max(2 * short, int(steps)), "uniform": short, "thin": short}.get(aim, roomy)
        )
        typical = min(length, state["typical"]) if aim != "probe" else length
        request = Request(episodes=max(1, round(steps / typical)), length=length)
        if model is None or aim in ("probe", "uniform"):
            return request
        if aim == "optimistic" and view.previous and view.previous.optimistic:
            return evolve(request, policy=view.previous.optimistic)
        random = np.random.default_rng([view.seed, len(state["batches"])])
        policy = _planned(model, state["visits"], aim == "thin", length, view.objective, random)
        return evolve(request, policy=policy, random_share=0.25 if aim == "thin" else min(0.15, 2 / length))


def _begin_round(view: View, state: State, model: Model | None) -> None:
    data = view.data
    if model is None or view.previous is None:
        state.update(depth=0, typical=_FIRST_STEPS, steps=_FIRST_STEPS, visits=None)
        state["batches"] = [("probe", _FIRST_STEPS / 8), ("uniform", _FIRST_STEPS / 2)]
        return
    automaton = model.automaton
    fingerprint = "markov" if automaton.is_markov else automaton.fingerprint
    if state.get("automaton") != fingerprint:
        state.update(automaton=fingerprint, since=data.steps_played, searched=0)
    if data.steps_played > 1.2 * state["searched"]:
        _measure(data.episodes, model, state)
        state["searched"] = data.steps_played
    # Settled: the memory has outlasted a good share of new data, so what is left is to bound it.
    settled = data.steps_played > max(1.5 * state["since"], _AMPLE_VISITS * model.available.sum())
    state["settled"] = settled = settled and not view.previous.refutation
    gap = view.previous.certificate.conditional_upper - (view.previous.candidate_estimate or 0.0)
    growth = 0.25 if not settled else 0.06 if gap < 1.5 * view.task.epsilon else 0.12
    state["steps"] = steps = min(max(_FIRST_STEPS, growth * data.steps_played), max(view.left.steps, 1))
    state["visits"] = np.zeros(model.available.size) if model.visits is None else model.visits.ravel()
    batches = _ONCE_SETTLED if settled else _WHILE_EVEN if _evenly_covered(model) else _WHILE_UNEVEN
    state["batches"] = [(aim, share * steps) for aim, share in batches]


def _evenly_covered(model: Model) -> bool:
    """Then planning has little to add, and random actions make any two histories comparable."""
    if model.visits is None:
        return False
    visits = 1 + model.visits[model.visits.any(axis=1)]
    return bool(visits.size and visits.mean() * (1 / visits).mean() < _UNEVENNESS)


def _measure(episodes: Episodes, model: Model, state: State) -> None:
    """How deep the deepest state or observation lies, and how soon episodes end by themselves."""
    episodes = episodes.between(
        int(np.searchsorted(episodes.offsets[:-1], episodes.steps - 8 * _SAMPLED_STEPS, side="right")) - 1
        if episodes.steps > 8 * _SAMPLED_STEPS
        else 0
    )
    numbers, depth = episodes.step_numbers, 0
    for codes in (model.automaton.trace(episodes) + 2, 2 * episodes.observation + (episodes.reward > 0)):
        soonest = np.full(codes.max(initial=0) + 1, episodes.steps)
        np.minimum.at(soonest, codes, numbers)
        depth = max(depth, int(soonest[soonest < episodes.steps].max(initial=0)))
    state["depth"] = depth
    state["typical"] = max(1.0, episodes.steps / max(1, int(episodes.terminated.sum())))


def _planned(
    model: Model, visits: Floats, thin: bool, length: int, objective: Objective, random: Any
) -> Policy:
    """The best policy for a bonus on thin edges, or for a draw from the model's posterior."""
    outcomes, rows = model.outcomes, model.outcomes.rows
    untried = (visits == 0).reshape(model.shape)
    if thin:
        bonus = np.maximum(
            random.exponential(size=len(visits)) / (1 + visits),
            np.repeat(untried.mean(axis=1), model.shape[1]),
        )
        outcomes, objective = evolve(outcomes, reward=bonus[rows]), Objective(horizon=length)
    else:
        drawn = random.gamma(outcomes.probability * visits[rows] + 0.5)
        spread = np.ptp(outcomes.reward) / np.sqrt(1 + visits) / objective.effective_horizon**0.5
        reward = outcomes.reward + (spread * np.abs(random.normal(size=len(visits))))[rows]
        outcomes = evolve(
            outcomes, probability=drawn / segment_sums(drawn, outcomes.offsets)[rows], reward=reward
        )
    planner: Planner = pacframe.make("planner", "auto")
    tolerance = 1e-3 * max(float(np.abs(outcomes.reward).max()), 1e-9) * objective.effective_horizon
    policy = planner.plan(evolve(model, dynamics=outcomes), objective, tolerance).policy
    return evolve(policy, table=np.where(untried.any(axis=1), RANDOM, policy.table), fallback=RANDOM)
