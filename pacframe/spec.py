"""What an environment or its user declares, and the value ranges that follow from it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from pacframe.arrays import Floats
from pacframe.errors import InputError
from pacframe.labels import Labels, as_labels
from pacframe.limits import MAX_ACTIONS, check_limit
from pacframe.task import Objective, Task, number_between, whole_number

Range: TypeAlias = tuple[float, float]

# A discounted episode is cut where its tail is worth this share of ε. Bounds add the tail back.
TAIL_SHARE = 0.02


def as_range(value: Any) -> Range | None:
    if value is None:
        return None
    try:
        low, high = map(float, value)
    except (TypeError, ValueError):
        raise InputError(f"A range is two numbers, low and high, not {value!r}.") from None
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise InputError(f"A range needs finite ends with low ≤ high, not ({low:g}, {high:g}).")
    return low, high


def _optional_labels(items: Iterable[Any] | None) -> Labels | None:
    return None if items is None else as_labels(items)


@frozen
class Spec:
    """Facts that the certificate may rest on. Nothing in here is ever inferred from data."""

    actions: Labels = field(converter=as_labels)
    # Every observation that can occur, where that is known.
    observations: Labels | None = field(default=None, converter=_optional_labels)
    markov: bool = False
    reward_range: Range | None = field(default=None, converter=as_range)
    return_range: Range | None = field(default=None, converter=as_range)
    # Every reward that can occur, where that is known.
    reward_values: tuple[float, ...] | None = None
    # Only a terminating step has a reward other than 0.
    pays_at_end: bool = False
    max_states: int | None = None
    distinguishability: float | None = None
    # The environment cuts episodes off after this many steps.
    time_limit: int | None = None
    # The same seed replays the same episodes. A real device does not.
    seeded: bool = True
    # What a positive final reward stands for, such as "crash".
    goal: str | None = None
    name: str = "environment"
    # Remarks that the certificate repeats.
    notes: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        if not self.actions.codes:
            raise InputError("An environment needs at least one action.")
        check_limit(len(self.actions), MAX_ACTIONS, "actions")
        if self.max_states is not None:
            whole_number("max_states", self.max_states)
        mu = self.distinguishability
        if mu is not None and number_between("distinguishability", mu, 0, math.inf) > 1:
            raise InputError(f"distinguishability must be at most 1, not {mu!r}.")

    @property
    def step_range(self) -> Range:
        """What one reward can be."""
        low, high = self.reward_range or (-math.inf, math.inf)
        if self.return_range is not None:
            if self.reward_range is None and self.return_range[0] >= 0:
                low = 0.0
            if low >= 0:
                high = min(high, self.return_range[1])
        return low, high

    def to_go_ranges(self, steps_left: Floats) -> tuple[Floats, Floats]:
        """The least and most that an episode can still earn with each number of steps left (at least 1)."""
        low, high = self.step_range
        if self.pays_at_end:
            return np.full_like(steps_left, min(low, 0.0)), np.full_like(steps_left, max(high, 0.0))
        # An episode may end after any step, so a single reward is possible too.
        floors, caps = np.minimum(low, steps_left * low), np.maximum(high, steps_left * high)
        if low >= 0 and self.return_range is not None:
            caps = np.minimum(caps, self.return_range[1])  # Wang et al., Lemma 5.1
        return floors, caps

    def to_go_range(self, objective: Objective) -> Range:
        floors, caps = self.to_go_ranges(np.array([objective.effective_horizon], np.float64))
        return float(floors[0]), float(caps[0])

    def value_range(self, objective: Objective) -> Range:
        """What a whole episode's return can be."""
        low, high = self.to_go_range(objective)
        if objective.horizon and self.return_range is not None:
            return max(low, self.return_range[0]), min(high, self.return_range[1])
        return low, high

    def episode_length(self, task: Task) -> int:
        """The steps that an episode needs to measure a policy."""
        objective = task.objective
        if objective.horizon:
            return objective.horizon
        low, high = self.to_go_range(objective)
        width = max(high, 0.0) - min(low, 0.0)
        tail = TAIL_SHARE * task.epsilon / width if 0 < width < math.inf else TAIL_SHARE / 2
        return 1 if objective.gamma == 0 else max(1, math.ceil(math.log(tail) / math.log(objective.gamma)))
