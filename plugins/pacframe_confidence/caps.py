"""The declared limits on values, in the form that the backups read."""

from __future__ import annotations

import numpy as np
from attrs import evolve, frozen

from pacframe import Counts, Objective, Spec
from pacframe.arrays import Floats
from pacframe.limits import MAX_POLICY_ENTRIES, check_limit
from pacframe_confidence.betting import share_of


@frozen(eq=False)
class Caps:
    """Indexed by steps left − 1; under a discount there is one entry."""

    floors: Floats
    caps: Floats
    rewards: tuple[float, float]
    closed: bool  # no outcome, seen or not, leads to a state outside the automaton
    # Where single rewards have no limits, those of a whole return.
    returns: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, counts: Counts, spec: Spec, objective: Objective) -> Caps:
        steps = (
            np.arange(1.0, objective.horizon + 1)
            if objective.horizon
            else np.array([objective.effective_horizon])
        )
        check_limit(len(steps) * counts.shape[0], MAX_POLICY_ENTRIES, "(step, state) pairs")
        closed = spec.observations is not None and counts.automaton.is_markov
        caps = cls(*spec.to_go_ranges(steps), spec.step_range, closed)
        return caps if np.isfinite(caps.rewards).all() else evolve(caps, returns=spec.value_range(objective))

    @property
    def width(self) -> float:
        return float(min(max(self.caps[-1], 0.0) - min(self.floors[-1], 0.0), np.ptp(self.returns)))

    def negated(self) -> Caps:
        """Lower bounds are upper bounds on the negated rewards."""
        rewards, returns = ((-high, -low) for low, high in (self.rewards, self.returns))
        return Caps(-self.caps, -self.floors, rewards, self.closed, returns)


def state_share(counts: Counts, spec: Spec) -> float:
    """At most each state's share of δ. Where states are met as they come, the j-th has `share_of(j)`."""
    if spec.observations is not None or not counts.automaton.is_markov:
        return 1 / (counts.shape[0] + 1)
    return share_of(counts.shape[0] + 1)  # the start is the first


def with_observed_range(spec: Spec, counts: Counts) -> Spec:
    """For steering alone, where no range is declared. No bound may come from it."""
    if np.isfinite(spec.step_range).all():
        return spec
    low, high = counts.moments[:, 3].min(initial=0.0), counts.moments[:, 4].max(initial=0.0)
    return evolve(spec, reward_range=(low, high if high > 0 else max(high, -low / 100) or 1.0))
