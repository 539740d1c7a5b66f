"""Explorers that need no model of their own."""

from typing import ClassVar

from attrs import frozen

from pacframe import Episodes, Need, Phase, Request, State, View

_FIRST_EPISODES = 4
_BACKUPS_PER_STEP = 30
_LONG_HORIZON = 1000


@frozen
class Optimistic:
    """Plays the policy behind the upper bound, which either earns that bound or lowers it."""

    needs: ClassVar = {Need.LIVE, Need.OPTIMISTIC_POLICY}

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        if played is not None:
            return Phase()
        previous = view.previous
        if previous is None:
            return Request(episodes=_FIRST_EPISODES)
        # Small batches near the end, so as not to overshoot; and with many actions, since a batch tries one a state.
        gap = previous.certificate.conditional_upper - (previous.candidate_estimate or 0.0)
        growth = (0.04 if gap < 1.5 * view.task.epsilon else 0.1) * max(
            0.15, min(1.0, 4 / len(view.spec.actions))
        )
        # On a large model a batch is also large enough to be worth the backups that follow it.
        backups = previous.model.available.size * min(view.objective.effective_horizon, _LONG_HORIZON)
        growth = max(growth, min(backups / _BACKUPS_PER_STEP / max(view.data.steps_played, 1), 0.5))
        return Request(previous.optimistic, max(_FIRST_EPISODES, int(growth * view.data.episodes_played)))


@frozen
class Idle:
    """Plays nothing: for a log, or for an evaluator that gathers its own episodes."""

    def advance(self, view: View, state: State, played: Episodes | None) -> Phase:
        return Phase()
