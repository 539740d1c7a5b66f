"""What a run returns."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from attrs import asdict, field, frozen

from pacframe.arrays import Floats, Ints
from pacframe.display import Displayable
from pacframe.model import Model
from pacframe.policy import Policy

Status = Literal["certified", "converged", "incomplete"]


@frozen
class Certificate:
    """With probability at least 1 − δ over the whole run, given only `assumptions`:

        lower ≤ value of the policy ≤ optimal value ≤ upper.

    The conditional bounds hold in the same way if `condition` is true as well.
    """

    status: Status
    lower: float
    upper: float
    conditional_lower: float
    conditional_upper: float
    condition: str | None
    assumptions: tuple[str, ...]
    epsilon: float
    delta: float
    horizon: int | None
    discount: float | None
    episodes: int
    steps: int
    estimate: float | None = None  # of the policy's value; no guarantee
    baseline: float | None = None  # a log's own mean return
    beats_baseline: bool | None = None  # proven: `lower` is above the value of whatever wrote the log
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The fields, with None for a bound that is infinite."""
        fields = asdict(self).items()
        return {
            name: None if isinstance(value, float) and math.isinf(value) else value for name, value in fields
        }

    @property
    def verdict(self) -> str:
        """The certificate in one plain sentence."""
        chance = f"with probability at least {1 - self.delta:.10g}"
        if self.status == "certified":
            return f"The policy is within {self.epsilon:g} of optimal, {chance}."
        if self.status == "converged":
            return (
                f"The policy is within {self.epsilon:g} of optimal, {chance}, provided that {self.condition}."
            )
        if math.isinf(self.lower):
            return "Nothing is proven about the policy's value."
        return (
            f"The policy is not proven to be within {self.epsilon:g} of optimal; it is worth at least "
            f"{self.lower:.4g}, and no policy more than {self.upper:.4g}, {chance}."
        )


class Round(NamedTuple):
    """One point on the curve of bounds against effort."""

    episodes: int
    steps: int
    states: int
    lower: float
    upper: float
    conditional_lower: float
    conditional_upper: float


@frozen(eq=False, repr=False)
class Result(Displayable):
    model: Model
    policy: Policy
    certificate: Certificate
    # The environment, the recipe, each component with its options, and the versions that made the run.
    provenance: Mapping[str, Any] = field(factory=dict)
    rounds: tuple[Round, ...] = ()
    witness: tuple[Any, ...] | None = None  # the shortest input sequence seen to reach the goal
    candidate: Policy | None = None  # this round's best proposal, which may not be proven better yet
    candidate_estimate: float | None = None
    optimistic: Policy | None = None
    refutation: str | None = None  # this round's evidence against the model
    # Around each candidate's value, with `certificate.condition` where they rest on something undeclared.
    intervals: Floats | None = None
    estimates: Floats | None = None  # of each candidate's value; NaN where there is none
    best: int = 0  # the leading candidate's index
    listed: Ints | None = None  # as in `Candidates`

    def __repr__(self) -> str:
        found = self.certificate
        return f"Result({found.status}, lower={found.lower:.4g}, upper={found.upper:.4g}, {self.model!r})"

    @property
    def baseline(self) -> float | None:
        return self.certificate.baseline

    @property
    def missing(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs without data, in the states that were reached."""
        model = self.model
        if model.visits is None:
            return []
        outcomes = model.outcomes
        reached = np.asarray(model.visits.any(axis=1))
        reached[outcomes.successor[(outcomes.successor >= 0) & (model.visits.ravel()[outcomes.rows] > 0)]] = (
            True
        )
        pairs = np.argwhere((model.visits == 0) & reached[:, np.newaxis]).tolist()
        return [(model.states[state], model.actions[action]) for state, action in pairs]
