"""The default planner. Its methods only propose values; a plain backup proves them, as in `bounds`."""

import math

import numpy as np
from attrs import frozen

from pacframe import Model, Objective, Plan
from pacframe.arrays import Floats
from pacframe_planning.bounds import Bracket, proven
from pacframe_planning.horizon import backward_induction
from pacframe_planning.policy_iteration import FEW_STATES, policy_iteration
from pacframe_planning.tables import Backup, Table, centre, table_of

_MAX_ROUNDS = 30
_WINDOW = 4  # sweeps over which the rate of contraction is measured
_PATIENCE = 200  # the most sweeps that may still seem needed at that rate


@frozen
class Auto:
    """Modified policy iteration while the model mixes fast, and else ordered sweeps with exact evaluation."""

    def plan(self, model: Model, objective: Objective, tolerance: float) -> Plan:
        table, gamma = table_of(model, objective), objective.gamma
        if objective.horizon:
            return proven(backward_induction(model, table, objective.horizon, tolerance), tolerance)
        found = _modified_policy_iteration(table, gamma, tolerance) if table.states > FEW_STATES else None
        backup, bracket = found or policy_iteration(table, gamma, tolerance)
        return proven(backup.plan(model, bracket), tolerance)


def _modified_policy_iteration(table: Table, gamma: float, tolerance: float) -> tuple[Backup, Bracket] | None:
    """None if it would take long."""
    values: Floats | None = np.zeros(table.states + 1)
    for _ in range(_MAX_ROUNDS):
        if values is None:
            break
        backup = table.back_up(values, gamma)
        bracket = table.arithmetic.bracket(backup.residual, gamma)
        if bracket.ends_search(tolerance):
            return backup, bracket
        values = _evaluate_roughly(table.chain(backup.policy), backup.values, gamma, bracket.error, tolerance)
    return None


def _evaluate_roughly(chain: Table, values: Floats, gamma: float, error: float, tolerance: float) -> Floats | None:
    """Sweeps under one policy, until a better policy would gain more than another sweep."""
    errors, wanted = [error], max(error / 50, tolerance / 2)
    while errors[-1] > wanted:
        backup = chain.back_up(values, gamma)
        values, bracket = backup.values, chain.arithmetic.bracket(backup.residual, gamma)
        if bracket.ends_search(wanted):
            break
        errors.append(bracket.error)
        if len(errors) > _WINDOW:
            gained = math.log(errors[-1 - _WINDOW] / errors[-1]) / _WINDOW
            if gained * _PATIENCE < math.log(errors[-1]) - math.log(max(tolerance, bracket.noise)):
                return None
    centre(values, chain)
    return values
