"""`plan` and `value`: what a known model allows without sampling."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pacframe.arrays import Bools, Floats
from pacframe.chain import Chain
from pacframe.components import make
from pacframe.errors import InputError
from pacframe.files.policy import as_policy
from pacframe.labels import Labels
from pacframe.model import Model, Outcomes
from pacframe.protocols import Plan, Planner
from pacframe.sources import open_model
from pacframe.task import Objective, number_between

DEFAULT_EPSILON = 1e-6
_RELATIVE_ERROR = 1e-13  # of a discounted value, against the largest reward, unless rounding forbids it
_WORST_RELATIVE_ERROR = 1e-4  # that rounding may leave unproven, against the largest value


class PrecisionError(InputError):
    """Rounding keeps a planner from proving its tolerance; `plan` is what it did prove."""

    plan: Plan

    @classmethod
    def of(cls, plan: Plan, tolerance: float) -> PrecisionError:
        error = cls(
            f"An accuracy of {tolerance:.3g} is finer than 64-bit floats can prove for this model and "
            f"objective. The planner reached {plan.error:.3g}; ask for {3 * plan.error:.1g} or more."
        )
        error.plan = plan
        return error


def plan(
    model: Any,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    epsilon: float | None = None,
    planner: Any = "auto",
    options: Mapping[str, Any] | None = None,
) -> Plan:
    """An ε-optimal policy, from every state, for a model, a model file or a built-in domain.

    Without `epsilon` it is 1e-6 or, where floats cannot prove that, as close as they can.
    """
    objective = Objective(horizon, discount)
    tolerance = DEFAULT_EPSILON if epsilon is None else number_between("epsilon", epsilon, 0, math.inf)
    options = options or {}
    planning = {
        key.removeprefix("planner."): value for key, value in options.items() if key.startswith("planner.")
    }
    solver: Planner = make("planner", planner, planning)
    own = {key: value for key, value in options.items() if not key.startswith("planner.")}
    known = open_model(model, own, objective)
    try:
        return solver.plan(known, objective, tolerance)
    except PrecisionError as error:
        if epsilon is not None:
            raise
        return error.plan


def value(
    policy: Any,
    model: Any,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    options: Mapping[str, Any] | None = None,
) -> float:
    """A policy's expected return from the model's start, exact but for rounding.

    `policy` is a `Policy`, a table of shape (S,) or (H, S), or the path of a policy file.
    """
    objective = Objective(horizon, discount)
    policy = as_policy(policy)
    known = open_model(model, options, objective)
    # A model may leave out observations that never occur, so a longer table is no mistake.
    if policy.automaton.size < len(known.observations):
        policy.check_columns(known.observations)
    chain = Chain.of(policy.recoded(known.actions, known.observations), known)
    if objective.horizon is None:
        values, end = _stationary_values(chain, objective), int(policy.starts[-1])
    else:
        values, end = np.zeros(chain.rows.shape[1]), objective.horizon
    chain.back_up(np.diff(np.append(policy.starts, end).clip(max=end)), objective.gamma, values)
    found = float(known.start.probability @ values[chain.start])
    if math.isnan(found):
        raise InputError("The policy plays an action in a state where the model does not have it.")
    return found


def _stationary_values(chain: Chain, objective: Objective) -> Floats:
    """The last run's values are the optimal ones of the model in which it is the only choice."""
    undefined, rows = _undefined(chain), chain.rows[-1]
    if undefined.all():
        return np.full(len(rows), np.nan)
    rows = np.where(undefined, rows[undefined.argmin()], rows)  # any row will do where no value is kept
    states = Labels(range(len(rows)))
    model = Model(
        states, Labels(range(1)), states, chain.only(rows), Outcomes([0, 1], [1.0], [0], [0], [0.0])
    )
    scale = max(float(np.abs(chain.rewards[rows]).max()), 1e-150)
    try:
        values = make("planner", "auto").plan(model, objective, _RELATIVE_ERROR * scale).values
    except PrecisionError as error:
        values = error.plan.values
        if error.plan.error > _WORST_RELATIVE_ERROR * max(scale, np.abs(values).max()):
            raise InputError(
                f"The discount {objective.gamma!r} is too close to 1 for 64-bit floats."
            ) from None
    return np.where(undefined, np.nan, values)


def _undefined(chain: Chain) -> Bools:
    """The states from which the last run can come to an action that the model lacks."""
    marks = 0 * chain.rewards[chain.rows[-1]]
    marked, steps = 0, 1
    while marked < (marked := int(np.isnan(marks).sum())) and not np.isnan(marks).all():
        chain.step(slice(-1, None), [steps], 1.0, marks)
        steps *= 2
    return np.asarray(np.isnan(marks))
