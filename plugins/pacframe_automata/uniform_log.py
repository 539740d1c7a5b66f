"""Lets a learner that needs uniform exploration use a log, once the log's actions look uniform."""

from typing import ClassVar

import numpy as np
from attrs import field, frozen, validators
from scipy.special import chdtrc

from pacframe import Episodes, InputError, Need, Phase, State, View
from pacframe.arrays import Ints

_FALSE_ALARM = 1e-6
_CHECKED_STEPS = 1 << 19  # the driver has shuffled the episodes
_LEAST_EXPECTED = 5  # for Pearson's approximation


@frozen
class UniformLog:
    """Plays nothing, and refuses a log whose actions are clearly not uniform. No bound rests on that."""

    needs: ClassVar = {Need.LOG, Need.HISTORIES}
    provides: ClassVar = {Need.UNIFORM_EXPLORATION, Need.STATE_BOUND}

    # Where max_states is not declared. AdaCT's threshold grows only with its logarithm.
    state_bound: int = field(default=1000, validator=validators.ge(1))

    def preflight(self, view: View) -> None:
        log = view.data.episodes
        log = log.between(0, int(np.searchsorted(log.offsets[:-1], _CHECKED_STEPS)))
        seen, later = log.before, log.step_numbers > 0
        previous = np.where(later, 1 + 2 * np.roll(log.action, 1) + (np.roll(log.reward, 1) > 0), 0)
        masks = 0 * seen if log.masks is None else np.unique(log.masks, axis=0, return_inverse=True)[1][seen]
        contexts = {
            "overall": 0 * seen,
            "given the last observation": seen,
            "given the previous action and reward": previous,
        }
        for name, context in contexts.items():
            if _p_value(log, context * np.int64(len(log.observations)) + masks, seen) < _FALSE_ALARM:
                raise InputError(
                    f"The log's actions are not uniformly random ({name}), which this learner needs. "
                    "The default learner, 'evidence', takes a log of any policy."
                )

    def advance(self, view: View, state: State, played: Episodes | None) -> Phase:
        return Phase(state_bound=view.spec.max_states or self.state_bound)


def _p_value(log: Episodes, context: Ints, seen: Ints) -> float:
    """Pearson's test that each context's actions are uniform over the legal ones, which it must determine."""
    actions = len(log.actions)
    _, example, context, totals = np.unique(
        context, return_index=True, return_inverse=True, return_counts=True
    )
    legal = np.full(len(totals), actions) if log.masks is None else log.masks.sum(axis=1)[seen[example]]
    cells, counts = np.unique(context * actions + log.action, return_counts=True)
    squares = np.bincount(cells // actions, counts.astype(np.float64) ** 2, len(totals))
    usable = totals >= _LEAST_EXPECTED * legal
    freedom = (legal - 1)[usable].sum()
    return float(chdtrc(freedom, (squares * legal / totals - totals)[usable].sum())) if freedom else 1.0
