"""What the user asks for: the objective, the accuracy and the budget."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, Literal

from attrs import field, frozen

from pacframe.errors import InputError
from pacframe.limits import MAX_EPISODE_LENGTH, check_limit


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """`value` as an int; 1e6 is accepted, since that is how people write a budget."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def number_between(name: str, value: Any, low: float, high: float, *, low_too: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (low < number < high or (low_too and number == low)):
        start = f"at least {low:g}" if low_too else f"above {low:g}"
        wanted = f"a finite number {start}" if high == math.inf else f"{start} and below {high:g}"
        raise InputError(f"{name} must be {wanted}, not {value!r}.")
    return number


def _horizon(value: Any) -> int | None:
    return None if value is None else whole_number("horizon", value)


def _epsilon(value: Any) -> float:
    return number_between("epsilon", value, 0, math.inf)


def _delta(value: Any) -> float:
    return number_between("delta", value, 0, 1)


@frozen
class Objective:
    """The expected sum of `horizon` rewards, or the expected discounted sum."""

    horizon: int | None = field(default=None, converter=_horizon)
    discount: float | None = None

    def __attrs_post_init__(self) -> None:
        if (self.horizon is None) == (self.discount is None):
            given = "neither was" if self.horizon is None else "both were"
            raise InputError(f"Give exactly one of horizon and discount; {given} given.")
        if self.horizon is not None:
            check_limit(self.horizon, MAX_EPISODE_LENGTH, "steps of horizon")
        else:
            number_between("discount", self.discount, 0, 1, low_too=True)

    @property
    def gamma(self) -> float:
        return 1.0 if self.discount is None else float(self.discount)

    @property
    def effective_horizon(self) -> float:
        return self.horizon or 1 / (1 - self.gamma)

    def __str__(self) -> str:
        return f"horizon {self.horizon}" if self.horizon else f"discount {self.discount:g}"


@frozen
class Budget:
    """An amount of real interaction; infinite where there is no limit."""

    steps: float = math.inf
    episodes: float = math.inf
    seconds: float = math.inf

    @classmethod
    def of(cls, max_steps: Any = None, max_episodes: Any = None, max_seconds: Any = None) -> Budget:
        return cls(
            math.inf if max_steps is None else whole_number("max_steps", max_steps),
            math.inf if max_episodes is None else whole_number("max_episodes", max_episodes),
            math.inf if max_seconds is None else number_between("max_seconds", max_seconds, 0, math.inf),
        )

    @property
    def limited(self) -> bool:
        return min(self.steps, self.episodes, self.seconds) < math.inf

    @property
    def spent(self) -> bool:
        return self.steps < 1 or self.episodes < 1 or self.seconds <= 0


@frozen
class Task:
    objective: Objective
    epsilon: float = field(default=0.05, converter=_epsilon)
    delta: float = field(default=0.05, converter=_delta)
    budget: Budget = Budget()
    # An ε-optimal policy; every candidate's value to ±ε; or a candidate within ε of the best one.
    goal: Literal["optimum", "intervals", "best"] = "optimum"
