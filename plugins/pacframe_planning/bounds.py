"""What one Bellman backup proves. docs/guarantees.md has the proof.

With d = Tv − v and π greedy for v, both π's values and the optimal ones lie between Tv + min d · Σ (γc)ʲ and
Tv + max d · Σ (γc)ʲ. The sums run from j = 1 over the steps that are left, and c is the least or the most
chance that a step does not end the episode, whichever makes the bound wider. Rounding is added to both sides.
"""

import math
from typing import NamedTuple

from pacframe import Plan
from pacframe.values import PrecisionError

ROUNDOFF = 2.0**-53


class Residual(NamedTuple):
    low: float
    high: float
    size: float  # the largest magnitude among v and Tv


class Bracket(NamedTuple):
    shift: float  # from Tv to the bracket's middle
    error: float  # the bracket's width
    noise: float  # the part of that width which is due to rounding

    def ends_search(self, tolerance: float) -> bool:
        """Whether the tolerance is proven, or rounding alone rules that out and little else is left."""
        return self.error <= tolerance or (self.noise > tolerance and self.error <= 2 * self.noise)


class Arithmetic(NamedTuple):
    """All that the bounds need to know of a model."""

    going_on: tuple[float, float]  # around every row's chance that the episode goes on
    rounding: float  # a backup's error, for each unit of `Residual.size`

    @classmethod
    def of(cls, ending: tuple[float, float], deviation: float, longest: int) -> "Arithmetic":
        """From the least and most chance of an end, the worst |Σp − 1| and the most outcomes in a row."""
        relative = (2 * longest + 6) * ROUNDOFF + deviation
        least = max(0.0, 1 - ending[1] - 2 * relative) if ending[1] else 1.0
        return cls((least, min(1.0, 1 - ending[0] + 2 * relative)), 2 * relative)

    @property
    def endless(self) -> bool:
        """Whether no episode ends, so that a constant added to all values changes no choice."""
        return self.going_on[0] == 1

    def bracket(self, residual: Residual, gamma: float, steps_left: float = math.inf) -> Bracket:
        near, far = (_geometric_sum(gamma * chance, steps_left) for chance in self.going_on)
        slack = self.rounding * residual.size
        low, high = residual.low - slack, residual.high + slack
        below, above = min(low * near, low * far), max(high * near, high * far)
        last_digits = 16 * ROUNDOFF * max(abs(below), abs(above))
        error = above - below + 2 * slack + last_digits
        return Bracket((below + above) / 2, error, 2 * slack * (1 + far) + last_digits)

    def repeated(self, low: float, high: float, slack: float, times: int) -> Bracket:
        """Undiscounted: for `times` more of a block of steps that changed the values by `low` to `high`."""
        block = Arithmetic((float(self.endless), 1.0), 1.0)
        return block.bracket(Residual(float(low), float(high), slack), 1.0, times)


def _geometric_sum(ratio: float, terms: float) -> float:
    if ratio == 0 or ratio == 1:
        return ratio and terms
    return -math.expm1(terms * math.log(ratio)) * ratio / (1 - ratio)


def proven(plan: Plan, tolerance: float) -> Plan:
    if not plan.error <= tolerance:
        raise PrecisionError.of(plan, tolerance)
    return plan
