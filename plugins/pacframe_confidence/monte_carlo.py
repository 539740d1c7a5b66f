"""Bounds from fresh episodes of a frozen policy (docs/guarantees.md, "Fresh episodes")."""

import hashlib
import math
from typing import ClassVar

import numpy as np
from attrs import frozen

from pacframe import Candidates, Episodes, Evaluation, InputError, Need, Request, State, View
from pacframe.arrays import Floats
from pacframe.limits import check_limit
from pacframe_confidence.betting import add_moments, mean_intervals, no_moments, share_of
from pacframe_confidence.returns import return_bounds

MAX_CANDIDATES = 1_000_000
# These decide when to play. The bounds hold whatever they are.
_PILOT = 32
_GLANCE_STEPS = 0.04  # of all steps, to keep a lower bound at hand long before the gap can close
_GLANCE_DELTA = 0.1
_UNNEEDED_END_DELTA = 0.05


@frozen
class MonteCarlo:
    """Plays each candidate itself; valid whatever the environment hides."""

    needs: ClassVar = {Need.LIVE}

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Evaluation:
        if played is None:
            _begin_round(view, state)
        else:
            _record(view, state, played)
        due = state["due"]
        spent = played is not None and not len(played)
        if not spent and _learning(view, state) and not due.any():
            due[0] = _episodes_to_close_gap(view, state)
        if not spent and due.any():
            state["playing"] = index = int(np.argmax(due > 0))
            return Request(view.candidates[index], int(due[index]))
        counts = state["low"][:, 0]
        estimates = (
            np.where(counts > 0, state["totals"] / counts.clip(min=1), np.nan) if counts.any() else None
        )
        return Evaluation(_intervals(view, state), estimates=estimates)


def _learning(view: View, state: State) -> bool:
    """One candidate, whose lower bound has to meet somebody else's bound on the optimum."""
    return view.task.goal == "optimum" and len(state["due"]) == 1


def _fingerprint(candidates: Candidates) -> tuple[str, int]:
    digest, size = hashlib.blake2b(digest_size=16), 0
    for batch in candidates.batches():
        size += len(batch)
        check_limit(size, MAX_CANDIDATES, "policies to play one by one")
        digest.update(f"{batch.automaton.fingerprint} {batch.fallback} {batch.starts.tolist()}".encode())
        digest.update(batch.tables.data)
    return digest.hexdigest(), size


def _begin_round(view: View, state: State) -> None:
    fingerprint, size = _fingerprint(view.candidates)
    in_earnest = view.task.goal != "optimum" or size > 1 or view.phase.last or _room(view, None) > 0
    if state.get("fingerprint") != fingerprint or (in_earnest and not state["in_earnest"]):
        state.update(fingerprint=fingerprint, in_earnest=in_earnest, share=0.0, totals=np.zeros(size))
        state.update(low=no_moments(size), high=no_moments(size))
    state["due"] = due = np.zeros(size, np.int64)
    if not _learning(view, state):
        due[:] = _episodes_to_separate(view, state)
    elif not state["in_earnest"] and view.data.episodes_played:
        steps_each = state["steps"] / state["episodes"] if state.get("episodes") else view.episode_length
        affordable = (_GLANCE_STEPS * view.data.steps_played - state.get("glanced", 0)) // max(steps_each, 1)
        due[0] = affordable if affordable >= _PILOT and math.isfinite(_width(view)) else 0


def _width(view: View) -> float:
    floor, cap = view.spec.value_range(view.objective)
    return cap - floor


def _record(view: View, state: State, played: Episodes) -> None:
    index = state["playing"]
    if not state["share"]:  # an attempt takes its share of δ when it first plays
        pool = "earnest attempts" if state["in_earnest"] else "glances"
        state[pool] = state.get(pool, 0) + 1
        state["share"] = share_of(state[pool]) * (1 - _GLANCE_DELTA if state["in_earnest"] else _GLANCE_DELTA)
        if view.task.goal != "optimum" and state[pool] > 1:
            raise InputError("compare needs the same policies in every round.")
    if view.task.goal != "optimum" and played.overruled.any():
        number = view.candidates.number(index)
        raise InputError(f"Policy {number} chose an action that the environment's mask forbids.")
    least, most = return_bounds(played, view.spec, view.objective)
    if math.isfinite(_width(view)):
        add_moments(state["high"][index], most)
    add_moments(state["low"][index], np.nan_to_num(least, neginf=0.0))
    state["totals"][index] += played.returns(view.objective.gamma).sum()
    state["due"][index] = max(0, state["due"][index] - len(played))
    state["steps"] = state.get("steps", 0) + played.steps
    state["episodes"] = state.get("episodes", 0) + len(played)
    state["glanced"] = state.get("glanced", 0) + (0 if state["in_earnest"] else played.steps)


def _intervals(view: View, state: State) -> Floats:
    # A comparison has one attempt only, so it keeps all of δ.
    share = (state["share"] or 1.0) if view.task.goal == "optimum" else 1.0
    delta = view.delta * share / len(state["low"])
    high_share = _UNNEEDED_END_DELTA if _learning(view, state) else 0.5
    limits = view.spec.value_range(view.objective)
    return mean_intervals(state["low"], state["high"], limits, delta * (1 - high_share), delta * high_share)


def _room(view: View, measured: float | None) -> float:
    """How far under the candidate's value its lower bound may lie, and still close the gap."""
    if view.previous is None:
        return -math.inf
    estimates = view.candidates.estimates
    found = view.previous.certificate
    # A run that goes on after it has converged is working towards the unconditional bound.
    within_reach = found.status == "converged" and found.upper - found.lower < 2 * view.task.epsilon
    upper = found.upper if within_reach else found.conditional_upper
    value = measured if measured is not None else upper if estimates is None else estimates[0]
    return float(view.task.epsilon - (upper - value)) if math.isfinite(upper) else -math.inf


def _episodes_to_close_gap(view: View, state: State) -> int:
    """Plays on while an episode here narrows the gap more than one spent on exploring would."""
    count, epsilon = state["low"][0, 0], view.task.epsilon
    if not state["in_earnest"]:
        return 0
    if count < _PILOT:
        return _PILOT
    mean = state["low"][0, 1] / count
    margin, room = mean - _intervals(view, state)[0, 0], _room(view, mean)
    if view.phase.last:
        wanted = margin > max(room, epsilon / 8) and (view.task.budget.limited or math.isfinite(margin))
    else:
        # Both the margin and the bound on the optimum shrink as the root of their episodes, and an episode
        # here also adds to the counts behind that bound.
        above, others = max(epsilon - room, epsilon / 4), max(1.0, view.data.episodes_played - count)
        wanted = margin > room > -margin and 2 * margin / count > above / others and count < 2 * others
    return int(max(_PILOT, count / 8)) if wanted else 0


def _episodes_to_separate(view: View, state: State) -> Floats:
    """For several candidates: more episodes for those that are still too wide, or still in the race."""
    counts, epsilon = state["low"][:, 0], view.task.epsilon
    low, high = _intervals(view, state).T
    if view.task.goal == "intervals":
        excess = np.minimum((high - low) / (2 * epsilon), 2.0)
        wanted, growth = excess > 1, 0.7 * (excess**2 - 1)
    else:
        wanted, growth = (
            high > low.max() + (epsilon if view.task.goal == "best" else epsilon / 2),
            np.full(len(low), 0.25),
        )
    due = np.where(wanted, np.maximum(_PILOT, growth * counts), 0.0)
    # A small budget is spread over all of them.
    affordable = min(
        view.left.episodes,
        view.left.steps * state.get("episodes", 1) / max(state.get("steps", view.episode_length), 1),
    )
    return np.ceil(due * min(1.0, affordable / max(due.sum(), 1.0)))
