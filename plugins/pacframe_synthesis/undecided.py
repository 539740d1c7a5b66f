"""Gathers episodes for an evaluator that only reads counts, such as `confidence-set`, in a comparison."""

from typing import ClassVar

import numpy as np
from attrs import frozen

from pacframe import Episodes, Evaluation, Need, Request, State, View

_POLICIES_PER_ROUND = 16
_GROWTH = 0.15
_LEAST_EPISODES = 4


@frozen
class PlayUndecided:
    """In a round in which no evaluator played, plays candidates that are undecided. It proves nothing."""

    needs: ClassVar = {Need.LIVE, Need.COMPARISON}

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Evaluation:
        if played is None:
            state["due"] = _undecided(view)
            state["episodes"] = max(
                _LEAST_EPISODES, int(_GROWTH * view.data.episodes_played / max(1, len(state["due"])))
            )
        if view.left.spent or not state["due"]:
            return Evaluation()
        return Request(view.candidates[state["due"].pop()], state["episodes"])


def _undecided(view: View) -> list[int]:
    previous = view.previous
    if (
        previous is None
        or previous.intervals is None
        or view.data.episodes_played > previous.certificate.episodes
    ):
        return []
    low, high = previous.intervals.T
    epsilon = view.task.epsilon
    undecided = high - low > 2 * epsilon if view.task.goal == "intervals" else high > low.max() + epsilon
    chosen = np.random.default_rng(view.seed).permutation(np.flatnonzero(undecided))
    return [int(index) for index in chosen[:_POLICIES_PER_ROUND]]
