"""The `frontier` explorer: short episodes, planned towards thin edges and towards reward."""

from typing import ClassVar

import numpy as np
from attrs import evolve, frozen

from pacframe import RANDOM, Episodes, Model, Need, Phase, Policy, Request, State, View
from pacframe.arrays import Floats, Ints, segment_sums
from pacframe_memory.steering import depth_of, legal_pairs, towards_reward, towards_thin_edges

_FIRST_STEPS = 256
_LEAST_MARGIN = 6  # steps beyond the deepest state, in which its futures show
_EPISODES_PER_ROUND = 40  # the fewest to aim for: only an episode's start is sure of its state
_UNEVENNESS = 2.0  # the visits' arithmetic mean over their harmonic mean
_AMPLE_VISITS = 400  # for each (state, action), on average
# While rewarded episodes are both few and rare, the best one is replayed.
_FEW_SUCCESSES, _RARE_REWARD = 100, 0.25
_NEVER = np.iinfo(np.int64).max
# A round's batches, with their shares of its steps. A probe is a long random episode, which finds deeper
# states.
_AT_FIRST = [("probe", 0.125), ("uniform", 0.5)]
_WHILE_EVEN = [("probe", 0.05), ("uniform", 0.8), ("reward", 0.15)]
_WHILE_UNEVEN = [("probe", 0.1), ("uniform", 0.1), *[("thin", 0.1), ("reward", 0.1)] * 4]
_WHILE_MARKOV = [("probe", 0.1), *[("thin", 0.3), ("reward", 0.15)] * 2]
_ONCE_STEADY = [("probe", 0.05), ("uniform", 0.25), *[("reward", 0.0875)] * 8]
_ONCE_SETTLED = [("probe", 0.05), ("thin", 0.1), ("reward", 0.1), ("optimistic", 0.75)]


@frozen
class Frontier:
    """Plans towards thin edges and reward, in episodes a little deeper than the memory."""

    needs: ClassVar = {Need.LIVE}

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        if played is None:
            _begin_round(view, state)
        else:
            _note(view, state, played)
        if not state["batches"]:
            return Phase()
        aim, share = state["batches"].pop(0)
        state["aim"] = aim
        if aim == "replay":
            request = _replay(view, state["best"], share * state["steps"])
            state["unpaid replays"] += request.episodes
            return request
        steps, length = share * state["steps"], _length(view, state, aim, share)
        typical = (
            length if aim == "probe" else min(length, state["played"] / (1 + state["terminated"]) or length)
        )
        request = Request(episodes=max(1, round(steps / typical)), length=length)
        if view.previous is None or aim in ("probe", "uniform"):
            return request
        if aim == "optimistic" and view.previous.optimistic:
            return evolve(request, policy=view.previous.optimistic)
        model, random = view.previous.model, np.random.default_rng([view.seed, len(state["batches"])])
        untried = (state["visits"].reshape(model.shape) == 0) & legal_pairs(model, view.data.masks)
        if aim == "thin":
            policy = towards_thin_edges(model, state["visits"], untried, length, random)
            return evolve(request, policy=policy, random_share=min(0.25, 4 / length))
        policy = towards_reward(model, state["visits"], untried, view.objective, random)
        return evolve(request, policy=policy, random_share=min(0.15, 2 / length))


def _replay(view: View, actions: Ints, steps: float) -> Request:
    """The same actions, about one of them changed, and a few random ones after."""
    blind = Policy.constant(view.data.actions, view.data.observations).automaton
    policy = Policy.from_steps(blind, np.append(actions, RANDOM)[:, np.newaxis], RANDOM)
    length = min(len(actions) + 2, view.episode_length)
    return Request(policy, max(1, round(steps / length)), length, random_share=1 / (1 + len(actions)))


def _begin_round(view: View, state: State) -> None:
    if not state:
        state.update(
            soonest=np.empty(0, np.int64), played=0, terminated=0, settled=False, depth=0, automaton=""
        )
        state.update({"unpaid replays": 0}, paid=0, most=0.0, best=None, best_return=0.0, rewarding=True)
    previous, steps_so_far = view.previous, view.data.steps_played
    if previous is None:
        state.update(steps=_FIRST_STEPS, batches=list(_AT_FIRST))
        return
    model = previous.model
    fingerprint = "markov" if model.automaton.is_markov else model.automaton.fingerprint
    if state["automaton"] != fingerprint:
        state.update(automaton=fingerprint, since=steps_so_far)
    # Small rewards are worth bounding. Once that is done, the search for a larger one goes on.
    state["rewarding"] = view.data.rewarded_steps(previous.certificate.status == "incomplete") > 0
    # Once the memory has outlasted new data, what is left is to choose the policy, and then to bound it.
    ample = _AMPLE_VISITS * model.available.sum()
    steady = steps_so_far - state["since"] > min(state["since"] / 2, ample) and not previous.refutation
    if view.task.budget.limited and not state["rewarding"]:
        steady = False  # there is nothing to bound, and random play may still find a reward
    settled = bool(steady and steps_so_far > ample)
    gap = previous.certificate.conditional_upper - (previous.candidate_estimate or 0.0)
    if settled:  # the bounds rest on the steps since the automaton froze, so those set the pace
        counted = steps_so_far - (0 if model.automaton.is_markov else state["since"])
        batches, steps = _ONCE_SETTLED, (0.06 if gap < 1.5 * view.task.epsilon else 0.12) * counted
    elif view.spec.markov:  # with no memory to find, a few large batches do as well, and take less time
        batches, steps = _WHILE_MARKOV, 0.5 * steps_so_far
    else:
        while_even = _ONCE_STEADY if steady else _WHILE_EVEN
        batches, steps = while_even if _evenly_covered(model, view) else _WHILE_UNEVEN, 0.25 * steps_so_far
    # One lucky episode teaches a learner nothing. Its variations show which steps mattered.
    lucky = 0 < state["paid"] < _FEW_SUCCESSES and state["paid"] < _RARE_REWARD * view.data.episodes_played
    lucky &= state["unpaid replays"] < _FEW_SUCCESSES  # as where the start is random
    state.update(
        settled=settled,
        depth=max(depth_of(model), int(state["soonest"][state["soonest"] < _NEVER].max(initial=0))),
        steps=min(max(_FIRST_STEPS, steps), max(view.left.steps, 1)),
        visits=np.zeros(model.available.size) if model.visits is None else model.visits.ravel(),
        batches=[("replay", 0.4)] * lucky + batches,
    )


def _evenly_covered(model: Model, view: View) -> bool:
    """Then planning has little to add, and random actions make any two histories comparable."""
    if model.visits is None:
        return False
    visits = 1 + model.visits[model.visits.any(axis=1, keepdims=True) & legal_pairs(model, view.data.masks)]
    return bool(visits.size and visits.mean() * (1 / visits).mean() < _UNEVENNESS)


def _note(view: View, state: State, played: Episodes) -> None:
    """Keeps the visits current between batches, and how soon each observation, paid or not, has come."""
    state["played"] += played.steps
    state["terminated"] += int(played.terminated.sum())
    if state["settled"] and not state["batches"]:
        return  # the large last batch says nothing new
    gains = _gains(played)
    _note_returns(state, played, gains)
    soonest = np.full(2 * len(played.observations), _NEVER)
    soonest[: len(state["soonest"])] = state["soonest"]
    np.minimum.at(soonest, 2 * played.observation + (gains > 0), played.step_numbers)
    state["soonest"] = soonest
    if view.previous is not None:
        memories = view.previous.model.automaton.trace(played)
        pairs = (memories * np.int64(len(played.actions)) + played.action)[memories >= 0]
        state["visits"] = state["visits"] + np.bincount(pairs, minlength=state["visits"].size)


def _gains(played: Episodes) -> Floats:
    """The rewards; or where steps usually cost, how far above that, an ending being worth the cost of one."""
    cost = max(0.0, -float(np.median(played.reward[:_FIRST_STEPS]))) if played.steps else 0.0
    gains = played.reward + cost
    gains[played.terminal_steps] += cost
    return gains


def _note_returns(state: State, played: Episodes, gains: Floats) -> None:
    """How many episodes have met about the largest reward, and the shortest of the best episodes."""
    most = float(gains.max(initial=state["most"]))
    if most > 2 * state["most"]:  # what was paid until now was a decoy
        state.update({"unpaid replays": 0}, paid=0)
    returns = segment_sums(gains, played.offsets)
    paid = int(np.count_nonzero(segment_sums(1.0 * (gains > most / 2), played.offsets)))
    state.update(most=most, paid=state["paid"] + paid)
    if state["aim"] == "replay" and paid:
        state["unpaid replays"] = 0
    if len(played) and returns.max() > 0:
        best = int(np.lexsort((played.lengths, -returns))[0])
        if state["best"] is None or (returns[best], len(state["best"])) > (
            state["best_return"],
            played.lengths[best],
        ):
            state.update(best=played.between(best, best + 1).action.copy(), best_return=float(returns[best]))


def _length(view: View, state: State, aim: str, share: float) -> int:
    short: int = state["depth"] + max(_LEAST_MARGIN, state["depth"] // 3)
    if aim == "probe":
        length = max(2 * short, int(share * state["steps"]))
    elif aim in ("uniform", "thin") and state["rewarding"]:  # else the reward may lie deeper
        length = short
    else:
        length = max(short, int(state["steps"] / _EPISODES_PER_ROUND))
        if view.objective.discount is not None and aim in (
            "reward",
            "optimistic",
        ):  # later steps count for little
            length = min(length, max(short, round(2 * view.objective.effective_horizon) * state["settled"]))
    return min(length, view.episode_length)
