"""The `confirmed-edges` evaluator: an unconditional bound on the optimum where the state is hidden."""

import math
from typing import ClassVar

import numpy as np
from attrs import asdict, evolve, frozen

from pacframe import (
    END,
    LOST,
    Assumption,
    Automaton,
    Bound,
    Counts,
    Episodes,
    Evaluation,
    Need,
    Request,
    State,
    View,
)
from pacframe.kernels import follow_all
from pacframe_confidence.betting import share_of
from pacframe_confidence.caps import Caps
from pacframe_confidence.confirming import Confirmed, witness_length
from pacframe_confidence.optimism import optimistic_bound

# These decide when to play. The bound holds whatever they are.
_BATCH_EPISODES = 512
_ROUND_GROWTH = 0.3
_SLACK = 0.02
_PATIENCE = 4  # give up when this many times the steps have brought no sample, and little tightening
_UNUSABLE = "Distinguishability is of use only with a reward range, and two or more actions without masks."
_STUCK = "Some edges could not be confirmed: they come too late in an episode, or have too many rewards."


@frozen
class ConfirmedEdges:
    """Proves edges with the declared distinguishability, and is optimistic about every other one."""

    needs: ClassVar = {Need.LIVE, Need.OPTIMUM, Need.DISTINGUISHABILITY, Need.HISTORIES}

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Evaluation:
        data = view.data
        if len(data.actions) < 2 or data.masks is not None or not np.isfinite(view.spec.step_range).all():
            return Evaluation(notes=(_UNUSABLE,))
        if not state:
            _begin(view, state)
        if played is None:
            state["until"] = (1 + _ROUND_GROWTH) * data.steps_played
        elif len(played):
            _absorb(view, state, played)
        _bound(view, state)
        wanted, hopeful = _outlook(view, state)
        if wanted and hopeful and data.steps_played < state["until"] and not view.left.spent:
            return _request(view, state)
        optimum = Bound(state["upper"], {Assumption.DISTINGUISHABILITY})
        return Evaluation(optimum=optimum, pending=hopeful, notes=() if hopeful else (_STUCK,))


def _begin(view: View, state: State) -> None:
    distinguishability = view.spec.distinguishability or 1.0
    length = max(1, witness_length(distinguishability, len(view.data.actions)))
    state.update(confirmed=asdict(Confirmed(distinguishability, length, view.delta / 2)), mark=view.data.mark)
    state.update(counts=None, values=None, upper=math.inf, progress=(view.data.steps_played, math.inf))


def _outlook(view: View, state: State) -> tuple[bool, bool]:
    """Whether more episodes are wanted now, and whether they have lately been of any use."""
    if view.previous is None:
        return False, True
    found, epsilon, steps = view.previous.certificate, view.task.epsilon, view.data.steps_played
    # The policy comes first: this plays only once the run has all but converged.
    ready, gap = found.conditional_upper - found.lower <= 1.2 * epsilon, state["upper"] - found.lower
    if not ready or gap < 0.8 * state["progress"][1]:
        state["progress"] = steps, gap
    return ready and gap > epsilon, steps < _PATIENCE * max(
        state["progress"][0], _BATCH_EPISODES * view.episode_length
    )


def _absorb(view: View, state: State, played: Episodes) -> None:
    confirmed = Confirmed(**state["confirmed"])
    taken = confirmed.absorb(played, state["policy"].automaton, state["length"])
    state.update(confirmed=asdict(confirmed, recurse=False), collecting=2 * taken > len(played))
    if taken:
        state["progress"] = view.data.steps_played, state["progress"][1]


def _bound(view: View, state: State) -> None:
    """Steps are counted by the edges that were confirmed before they were played."""
    data = view.data
    automaton = Confirmed(**state["confirmed"]).automaton(data.actions, data.observations)
    earlier = state["policy"].automaton if "policy" in state else automaton
    counts = _under(automaton, Counts.of(data.since(state["mark"]), earlier))
    counts = counts if state["counts"] is None else _under(automaton, state["counts"]) + counts
    caps, delta = Caps.of(counts, view.spec, view.objective), view.delta / 2 * share_of(automaton.size + 1)
    found = optimistic_bound(
        counts, evolve(caps, closed=False), view.objective, delta, _SLACK * view.task.epsilon, state["values"]
    )
    state.update(
        counts=counts,
        mark=data.mark,
        values=found.values,
        policy=found.policy,
        upper=min(state["upper"], found.value),
    )


def _request(view: View, state: State) -> Request:
    """Optimism leads to unconfirmed edges, after which the policy is lost, and so uniform."""
    confirmed = state["confirmed"]
    shallow = state.get("collecting", True)
    state["length"] = (
        min(view.episode_length, 2 * confirmed["depth"] + confirmed["length"] + 2)
        if shallow
        else view.episode_length
    )
    return Request(
        state["policy"],
        max(_BATCH_EPISODES, int(0.03 * view.data.steps_played / state["length"])),
        state["length"],
    )


def _under(automaton: Automaton, counts: Counts) -> Counts:
    """The same steps, with the successors that are confirmed by now."""
    keys, (least, most) = counts.keys.copy(), counts.moments[:, 3:].T.copy()
    ended = keys[:, 4] == END
    source, action, seen = (keys[:, column].copy() for column in (0, 1, 3))
    following = follow_all(automaton.table, automaton.reward_cuts, source, action, seen, least)
    keys[:, 4] = np.where(ended, END, np.where(least == most, following, LOST))
    keys[:, 2] = 2 * np.searchsorted(automaton.reward_cuts, least) + ended
    return Counts(automaton, automaton.reward_cuts, keys[:0], counts.moments[:0], counts.starts[:0]) + evolve(
        counts, automaton=automaton, keys=keys
    )
