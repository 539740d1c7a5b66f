import numpy as np
import pytest
from attrs import evolve

import pacframe


@pytest.fixture
def random_mdp():
    """Makes a model with a random start, whose rewards over `horizon` steps total at most 1."""

    def make(seed, states=3, actions=2, horizon=3):
        random = np.random.default_rng(seed)
        P = random.dirichlet(np.full(states, 0.5), (states, actions))
        R = random.random((states, actions, states)) / horizon
        model = pacframe.Model.from_arrays(P, R, start=random.dirichlet(np.ones(states)))
        return evolve(model, return_range=(0, 1))

    return make


@pytest.fixture
def masked():
    """The action "jump" exists only in state 1."""
    rows = [
        pacframe.Transition(0, "walk", 1, 0.0, 1.0, 1),
        pacframe.Transition(1, "walk", 0, 0.1, 1.0, 0),
        pacframe.Transition(1, "jump", 1, 0.5, 1.0, 1),
    ]
    return pacframe.Model.from_transitions(rows, [(0, 0, 1.0)], actions=["jump", "walk"], observations=[0, 1])


@pytest.fixture
def covered():
    """Whether each interval holds its policy's exact value."""

    def check(intervals, policies, model, **objective):
        policies = [p if isinstance(p, pacframe.Policy) else pacframe.Policy.from_table(p) for p in policies]
        values = np.array([pacframe.value(policy, model, **objective) for policy in policies])
        return bool(((intervals[:, 0] <= values + 1e-9) & (values - 1e-9 <= intervals[:, 1])).all())

    return check
