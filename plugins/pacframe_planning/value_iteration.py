"""Value iteration: v ← Tv from zero, until `bounds` proves the tolerance."""

import math
from typing import Literal

import numpy as np
from attrs import frozen

from pacframe import Model, Objective, Plan, Policy
from pacframe_planning.bounds import proven
from pacframe_planning.horizon import backward_induction
from pacframe_planning.tables import Table, centre, table_of


@frozen
class ValueIteration:
    """Plain value iteration, or backward induction under a horizon."""

    # "paper" makes exactly the iterations of Ronca and De Giacomo's Algorithm 1, line 14, under a discount.
    schedule: Literal["residual", "paper"] = "residual"

    def plan(self, model: Model, objective: Objective, tolerance: float) -> Plan:
        table = table_of(model, objective)
        if objective.horizon:
            return proven(backward_induction(model, table, objective.horizon, tolerance), tolerance)
        return proven(self._discounted(model, table, objective.gamma, tolerance), tolerance)

    def _discounted(self, model: Model, table: Table, gamma: float, tolerance: float) -> Plan:
        largest_reward = float(np.abs(model.dynamics.reward).max())
        # These suffice in exact arithmetic, so only rounding can leave the tolerance unproven after them.
        iterations = paper_iterations(largest_reward, gamma, tolerance)
        values = np.zeros(table.states + 1)
        if iterations == 0:
            first = Policy.from_steps(model.automaton, model.available.argmax(axis=1))
            return Plan(first, values[:-1], 3 * largest_reward / (1 - gamma))
        for _ in range(iterations):
            if self.schedule == "residual":
                centre(values, table)
            backup = table.back_up(values, gamma)
            values, bracket = backup.values, table.arithmetic.bracket(backup.residual, gamma)
            if self.schedule == "residual" and bracket.ends_search(tolerance):
                break
        return backup.plan(model, bracket)


def paper_iterations(largest_reward: float, gamma: float, epsilon: float) -> int:
    """Line 14, with the 6 · R_max that the proof of Lemma 2 needs in place of 2 · R_max."""
    if largest_reward == 0:
        return 0
    logarithm = math.log(6 * largest_reward) - math.log(epsilon) - 2 * math.log1p(-gamma)
    return max(0, math.ceil(logarithm / (1 - gamma)))
