"""The default planner. Its methods only propose values; a plain backup proves them, as in `bounds`."""

from attrs import frozen

from pacframe import Model, Objective, Plan
from pacframe_planning.bounds import proven
from pacframe_planning.horizon import backward_induction
from pacframe_planning.policy_iteration import FEW_STATES, policy_iteration
from pacframe_planning.shortlist import shortlist_iteration
from pacframe_planning.tables import table_of


@frozen
class Auto:
    """Sweeps over the likely actions where the model mixes fast, and else ordered policy iteration."""

    def plan(self, model: Model, objective: Objective, tolerance: float) -> Plan:
        table, gamma = table_of(model, objective), objective.gamma
        if objective.horizon:
            return proven(backward_induction(model, table, objective.horizon, tolerance), tolerance)
        found = shortlist_iteration(table, gamma, tolerance) if table.states > FEW_STATES else None
        backup, bracket = found or policy_iteration(table, gamma, tolerance)
        return proven(backup.plan(model, bracket), tolerance)
