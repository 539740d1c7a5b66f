"""The `optimistic` and `idle` explorers."""

from typing import ClassVar

import numpy as np
from attrs import frozen

import pacframe
from pacframe import Counts, Episodes, Explorer, Need, Phase, Request, Result, State, View

_FEWEST_EPISODES = 4
_BACKUPS_PER_STEP = 30
_LONG_HORIZON = 1000
_PATIENCE = 2  # rounds


@frozen
class Optimistic:
    """Plays the policy behind the upper bound, which either earns that bound or lowers it."""

    needs: ClassVar = {Need.LIVE, Need.OPTIMISTIC_POLICY}

    # Optimism tries a pair many times before it looks further, so this explorer takes over for as long as
    # each round finds new pairs. None leaves it all to optimism.
    scout: str | None = "frontier"

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        previous = view.previous
        if played is None:
            _decide_on_scouting(view.data.counts, state)
        if self.scout and state["scouting"]:
            scout: Explorer = pacframe.make("explorer", self.scout)
            return scout.advance(view, state.setdefault("scout", {}), played)
        if played is not None:
            return Phase()
        if previous is None:
            return Request(episodes=_FEWEST_EPISODES)
        episodes = int(_growth(view, previous) * view.data.episodes_played)
        return Request(previous.optimistic, max(_FEWEST_EPISODES, episodes))


def _decide_on_scouting(counts: Counts, state: State) -> None:
    """It goes on while rounds find new pairs, and a little longer if a known state has untried ones."""
    tried, known = np.count_nonzero(counts.visits), counts.entries[0]
    in_vain = 0 if tried > state.get("tried", -1) else state["in vain"] + 1
    patience = _PATIENCE if (counts.legal[known] & (counts.visits[known] == 0)).any() else 0
    state.update({"in vain": in_vain}, scouting=in_vain <= patience, tried=tried)


def _growth(view: View, previous: Result) -> float:
    """Small near the end, so as not to overshoot, and with many actions, since a batch tries one a state."""
    gap = previous.certificate.conditional_upper - (previous.candidate_estimate or 0.0)
    growth = 0.04 if gap < 1.5 * view.task.epsilon else 0.1
    growth *= max(0.15, min(1.0, 4 / len(view.spec.actions)))
    # On a large model, a batch must also be worth the backups that follow it.
    backups = previous.model.available.size * min(view.objective.effective_horizon, _LONG_HORIZON)
    return max(growth, min(backups / _BACKUPS_PER_STEP / max(view.data.steps_played, 1), 0.5))


@frozen
class Idle:
    """Plays nothing: for a log, or for an evaluator that gathers its own episodes."""

    def advance(self, view: View, state: State, played: Episodes | None) -> Phase:
        return Phase()
