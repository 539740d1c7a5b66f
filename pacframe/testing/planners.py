"""A planner's clauses, checked against exact values."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

import numpy as np

from pacframe.arrays import Floats
from pacframe.components import needs_of
from pacframe.digests import digest
from pacframe.model import Model
from pacframe.protocols import Plan
from pacframe.task import Objective
from pacframe.testing import problems
from pacframe.testing.clauses import Clause, Subject, require, trying
from pacframe.testing.problems import ROUNDING, action_values, exact_values, steps_to_sum
from pacframe.testing.shapes import check_policy, expect
from pacframe.vocabulary import Need

_TOLERANCES = 0.5, 1e-4
_OBJECTIVES = Objective(horizon=1), Objective(horizon=20), Objective(discount=0.5), Objective(discount=0.95)
# Past the usual caps on iterations. They are slow, so only one model gets them, at the finer tolerance.
_LONG_OBJECTIVES = Objective(horizon=2500), Objective(discount=0.999)
_DISTANT = "a distant reward"
_RELATIVE_ROUNDING = 1e-11


@cache
def _models() -> dict[str, Model]:
    dice = np.random.default_rng(0)
    # Waiting pays a little at once; only twelve costly steps to the right find what pays more.
    corridor = np.stack([np.eye(13), np.eye(13)[np.minimum(np.arange(13) + 1, 12)]], axis=1)
    pay = np.array([[0.1, -0.1]] * 12 + [[1.0, 1.0]])
    return {
        "a model whose episodes end": problems.ladder(),
        "rewards of both signs": problems.weather(),
        "an unavailable action": problems.weather(masked=True),
        "a model with hidden state": problems.parity(),
        _DISTANT: Model.from_arrays(corridor, pay),
        "dense arrays of costs": Model.from_arrays(
            dice.dirichlet([0.2] * 8, (8, 3)), -dice.random((8, 3, 8))
        ),
        "large costs, and an unavailable action": problems.fate(-20_000, -5000, masked=True),
        "one state without reward": Model.from_arrays(np.ones((1, 1, 1)), np.zeros((1, 1))),
    }


def _cases(subject: Subject) -> Iterator[tuple[str, Model, Objective, float]]:
    needs = needs_of("planner", subject.fresh())
    cases = [
        *product(_models(), _OBJECTIVES, _TOLERANCES),
        *product([_DISTANT], _LONG_OBJECTIVES, _TOLERANCES[1:]),
    ]
    for name, objective, tolerance in cases:
        if (Need.DISCOUNT if objective.horizon else Need.HORIZON) not in needs:
            yield f"{name}, {objective}, tolerance {tolerance:g}", _models()[name], objective, tolerance


def _policy_values(plan: Plan, model: Model, objective: Objective) -> Floats:
    policy, states = plan.policy, np.arange(len(model.states))
    values = np.zeros(len(states))
    for run in np.searchsorted(policy.starts, np.arange(steps_to_sum(objective))[::-1], side="right") - 1:
        values = action_values(model, objective.gamma, values)[states, policy.table[run]]
    return values


def _plan(subject: Subject, model: Model, objective: Objective, tolerance: float) -> Plan:
    """Plans on a copy, so that a planner that changes its input spoils no other check."""
    plan: Plan = subject.fresh().plan(copy.deepcopy(model), objective, tolerance)
    return plan


def _runs(subject: Subject, model: Model, objective: Objective, tolerance: float) -> Plan:
    plans: dict[object, Plan] = subject.shared.setdefault("plans", {})
    case = model, objective, tolerance
    if case not in plans:
        plans[case] = _plan(subject, *case)
    return plans[case]


def _shapes(subject: Subject, model: Model, objective: Objective, tolerance: float) -> Plan:
    plan = _runs(subject, model, objective, tolerance)
    expect(plan, Plan)
    check_policy(plan.policy, model.actions, model.observations)
    states = len(model.states)
    require(
        np.shape(plan.values) == (states,)
        and plan.policy.automaton.fingerprint == model.automaton.fingerprint,
        "shapes",
        f"A plan needs values of shape ({states},), and the model's own memory.",
        "values for more than step 0, or a policy not from Policy.from_steps(model.automaton, …).",
    )
    require(
        model.available[np.arange(states), plan.policy.table].all(),
        "shapes",
        "Its policy plays an action that the model does not have in that state.",
        "an empty row counts as reward 0. Mask with model.available.",
    )
    return plan


def _inputs_unchanged(subject: Subject, model: Model, objective: Objective, tolerance: float) -> None:
    model = copy.deepcopy(model)

    def contents() -> str:
        return digest((model, model.outcomes, model.mean_reward, model.available, model.automaton))

    before = contents()
    subject.fresh().plan(model, objective, tolerance)
    cause = "an in-place operation on one of its arrays, such as model.mean_reward. Copy it first."
    require(contents() == before, "inputs-unchanged", "It changed the model.", cause)


def _seeding(subject: Subject, model: Model, objective: Objective, tolerance: float) -> None:
    first, second = (digest(call(subject, model, objective, tolerance)) for call in (_runs, _plan))
    require(first == second, "seeding", "Two calls gave two plans.", "an unseeded generator, or the clock.")


def _bound(subject: Subject, model: Model, objective: Objective, tolerance: float) -> None:
    plan, optimal = _shapes(subject, model, objective, tolerance), exact_values(model, objective)
    require(
        0 <= plan.error <= tolerance,
        "bound",
        f"Its stated error is {plan.error:.3g}.",
        "it stops after a fixed number of iterations, or ignores the tolerance.",
    )
    allowed = plan.error + ROUNDING + _RELATIVE_ROUNDING * np.abs(optimal).max()
    off = np.abs(plan.values - optimal).max()
    loss = (optimal - _policy_values(plan, model, objective)).max()
    require(
        off <= allowed and loss <= allowed,
        "bound",
        f"Its stated error is {plan.error:.3g}; its values are off by {off:.3g}, its policy by {loss:.3g}.",
        "it caps the horizon or its iterations, or keeps 32-bit floats."
        if objective in _LONG_OBJECTIVES
        else "the residual is not scaled by 2γ/(1 − γ); the successor END is read as the last state; "
        "or a finite horizon's policy is stationary or reversed.",
    )


def _on_every_case(test: Callable[[Subject, Model, Objective, float], object], subject: Subject) -> None:
    for name, model, objective, tolerance in _cases(subject):
        with trying(
            name, "runs", "a bug, or an objective that it cannot solve and `needs` does not rule out."
        ):
            test(subject, model, objective, tolerance)


CLAUSES = tuple(
    Clause(name, demand, partial(_on_every_case, test))
    for name, demand, test in (
        ("runs", "It solves every model, for each objective that its needs allow.", _runs),
        ("shapes", "Its plan has the right shapes, and plays only available actions.", _shapes),
        ("inputs-unchanged", "It changes nothing in the model.", _inputs_unchanged),
        ("seeding", "The same model gives the same plan.", _seeding),
        ("bound", "Its error is within the tolerance, and is true of its values and its policy.", _bound),
    )
)
