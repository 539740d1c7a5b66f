"""`plan` and `value`: what a known model allows without sampling."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pacframe.arrays import Floats, Ints, as_offsets, segment_indices, segment_sums
from pacframe.components import make
from pacframe.errors import InputError
from pacframe.kernels import back_up
from pacframe.labels import Labels
from pacframe.model import Model, Outcomes
from pacframe.policy import Policy
from pacframe.product import product
from pacframe.protocols import Plan, Planner
from pacframe.sources import open_model
from pacframe.task import Objective, number_between

_RELATIVE_ERROR = 1e-11  # of a discounted value, against the largest possible one


class PrecisionError(InputError):
    """Rounding keeps a planner from proving its tolerance; `plan` is what it did prove."""

    plan: Plan

    @classmethod
    def of(cls, plan: Plan, tolerance: float) -> "PrecisionError":
        error = cls(
            f"An accuracy of {tolerance:.3g} is finer than 64-bit floats can prove for this model and objective. "
            f"The planner reached {plan.error:.3g}; ask for {2 * plan.error:.1g} or more."
        )
        error.plan = plan
        return error


def plan(
    model: Any,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    epsilon: float = 1e-6,
    planner: Any = "auto",
    options: Mapping[str, Any] | None = None,
) -> Plan:
    """An ε-optimal policy, from every state, for a model, a model file or a built-in domain."""
    objective, tolerance = Objective(horizon, discount), number_between("epsilon", epsilon, 0, math.inf)
    options = options or {}
    planning = {
        key.removeprefix("planner."): value for key, value in options.items() if key.startswith("planner.")
    }
    solver: Planner = make("planner", planner, planning)
    own = {key: value for key, value in options.items() if not key.startswith("planner.")}
    return solver.plan(open_model(model, own, objective), objective, tolerance)


def value(
    policy: Policy,
    model: Any,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    options: Mapping[str, Any] | None = None,
) -> float:
    """A policy's expected return from the model's start, exact but for rounding."""
    objective = Objective(horizon, discount)
    if not isinstance(policy, Policy):
        raise InputError(f"value takes a Policy, not a {type(policy).__name__}; see Policy.from_table.")
    known = open_model(model, options, objective)
    policy = policy.recoded(known.actions, known.observations)
    if policy.table.min(initial=policy.fallback) < 0:
        raise InputError("value takes a deterministic policy.")
    outcomes, start, rewards = known.outcomes, known.start.successor, known.mean_reward.ravel()
    rows = np.arange(policy.table.shape[1]) * len(known.actions) + policy.table
    if not (_tracks_state(policy, known) and known.available.ravel()[rows].all()):
        columns = outcomes.offsets, outcomes.successor, outcomes.observation, outcomes.reward
        joint = product(policy, *columns, start, known.start.observation)
        kept = (
            column[joint.source] for column in (outcomes.probability, outcomes.observation, outcomes.reward)
        )
        probability, observation, reward = kept
        outcomes = Outcomes(joint.offsets, probability, joint.successor, observation, reward)
        rewards = np.where(
            np.diff(joint.offsets) > 0, segment_sums(probability * reward, joint.offsets), np.nan
        )
        rows, start = joint.rows, joint.start
    found = float(known.start.probability @ _values(outcomes, rewards, rows, policy.starts, objective)[start])
    if math.isnan(found):
        raise InputError("The policy plays an action in a state where the model does not have it.")
    return found


def _tracks_state(policy: Policy, model: Model) -> bool:
    """Whether the policy's memory is always the model's state, which saves building their product."""
    if model.memory is None and not model.markov:
        return False
    if model.memory is not None and not model.memory.is_markov:
        return False  # its outcomes' mean rewards need not follow its edges
    return policy.automaton.fingerprint == model.automaton.fingerprint


def _values(outcomes: Outcomes, rewards: Floats, rows: Ints, starts: Ints, objective: Objective) -> Floats:
    """Backs up run by run from the end. A row without outcomes has the reward NaN, which spreads."""
    if objective.horizon is None:
        values, end = _stationary_values(outcomes, rewards, rows[-1], objective), int(starts[-1])
    else:
        values, end = np.zeros(rows.shape[1]), objective.horizon
    ends = np.append(starts[1:], end).clip(max=end)
    table = outcomes.offsets, outcomes.successor, outcomes.probability, rewards
    back_up(*table, as_offsets(rows), as_offsets((ends - starts).clip(min=0)), objective.gamma, values)
    return values


def _stationary_values(outcomes: Outcomes, rewards: Floats, rows: Ints, objective: Objective) -> Floats:
    """A policy's values are the optimal ones of the model in which it is the only choice."""
    if np.isnan(rewards[rows]).any():
        return np.full(len(rows), np.nan)
    chosen, offsets = segment_indices(outcomes.offsets, rows)
    successor, states = outcomes.successor[chosen], Labels(range(len(rows)))
    chain = Outcomes(offsets, outcomes.probability[chosen], successor, successor, outcomes.reward[chosen])
    model = Model(states, Labels(range(1)), states, chain, Outcomes([0, 1], [1.0], [0], [0], [0.0]))
    scale = (
        max(float(np.abs(rewards[rows]).max()), np.finfo(np.float64).tiny ** 0.5)
        * objective.effective_horizon
    )
    # Rounding in one backup is amplified by 1/(1 − γ), so no planner can prove less than that.
    tolerance = scale * max(_RELATIVE_ERROR, 1e-14 * objective.effective_horizon)
    planner: Planner = make("planner", "auto")
    return planner.plan(model, objective, tolerance).values.copy()
