import numpy as np
import pytest

import pacframe
from pacframe import Model, Policy, Transition
from planning_oracle import arrays, policy_values, random_model

OBJECTIVES = [{"discount": 0}, {"discount": 0.999}, {"horizon": 7}, {"horizon": 3000}]


def random_policy(model, seed, starts):
    draws = np.random.default_rng(seed).random((len(starts), *model.shape))
    return Policy(model.automaton, (draws * model.available).argmax(axis=2), starts)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("starts", [[0], [0, 1, 5, 900]], ids=str)
@pytest.mark.parametrize("states", [3, 40, 150])
def test_any_table_agrees_with_linear_algebra(objective, starts, states):
    for seed in range(4):
        model = random_model(seed, states, ends=seed % 2, outcomes=5, reach=[None, 2][seed // 2])
        policy = random_policy(model, seed, starts)
        expected = model.start_value(policy_values(model, policy, **objective))
        assert pacframe.value(policy, model, **objective) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_dense_arrays(objective):
    rng = np.random.default_rng(0)
    model = Model.from_arrays(rng.dirichlet(np.ones(30), (30, 3)), rng.random((30, 3, 30)), start=4)
    policy = random_policy(model, 0, [0, 3])
    expected = policy_values(model, policy, **objective)[4]
    assert pacframe.value(policy, model, **objective) == pytest.approx(expected, rel=1e-10)


def test_ten_million_steps():
    flip = Model.from_arrays([[[0, 1]], [[1, 0]]], [[1], [0]])
    assert pacframe.value(Policy.from_table([0, 0]), flip, horizon=9_999_999) == 5_000_000


def test_the_uniformly_random_policy():
    model = random_model(5, 8)
    moves, rewards = arrays(model)
    weights = model.available / model.available.sum(axis=1, keepdims=True)
    paid = (weights * np.where(model.available, rewards, 0)).sum(axis=1)
    values = np.linalg.solve(np.eye(8) - 0.9 * np.einsum("sa,sat->st", weights, moves), paid)
    uniform = Policy.constant(model.actions, model.observations)
    assert pacframe.value(uniform, model, discount=0.9) == pytest.approx(model.start_value(values))


def test_a_memory_with_more_states_than_the_model():
    # One state, whose action 1 pays; the policy counts steps and plays it on every thousandth.
    model = Model.from_arrays([[[1], [1]]], [[0, 1]])
    edges = [(count, pacframe.ANY, 0, pacframe.ANY, (count + 1) % 1000) for count in range(1000)]
    counter = pacframe.Automaton(1000, model.actions, model.observations, [0], edges=edges)
    policy = Policy(counter, [np.arange(1000) == 999])
    assert pacframe.value(policy, model, horizon=3500) == pytest.approx(3)
    assert pacframe.value(policy, model, discount=0.999) == pytest.approx(0.999**999 / (1 - 0.999**1000))


def test_an_unknown_observation_plays_the_fallback():
    model = Model.from_arrays([[[0, 1]] * 2] * 2, [[0, 1], [10, 20]])
    policy = Policy(pacframe.Automaton.markov(model.actions, pacframe.Labels([0])), [[0]], fallback=1)
    assert pacframe.value(policy, model, horizon=3) == 40


@pytest.mark.parametrize("objective", [{"discount": 0.5}, {"horizon": 60}], ids=str)
def test_an_unavailable_action_matters_only_when_it_is_played(objective):
    rows = [Transition(0, 0, 1, 0.5, 1.0, 1), Transition(1, 1, 1, 0.0, 1.0, 1)]
    model = Model.from_transitions(rows, [(0, 0, 1.0)])
    assert pacframe.value(Policy.from_table([[0, 0], [1, 1]]), model, **objective) == pytest.approx(0.5)
    with pytest.raises(pacframe.InputError, match="does not have it"):
        pacframe.value(Policy.from_table([0, 0]), model, **objective)


def test_a_discount_too_close_to_one_is_refused():
    model = Model.from_arrays(np.eye(2)[:, None], [[0], [1]], start=1)
    with pytest.raises(pacframe.InputError, match="too close to 1"):
        pacframe.value(Policy.from_table([0, 0]), model, discount=1 - 1e-15)


def test_a_table_or_a_path_is_a_policy_and_a_number_is_not(tmp_path):
    policy = Policy.from_table([1] * 6)
    policy.save(tmp_path / "policy.json")
    forms = policy, [1] * 6, np.ones((2, 6), int), tmp_path, str(tmp_path / "policy.json")
    assert len({pacframe.value(form, "river-swim", horizon=9) for form in forms}) == 1
    with pytest.raises(pacframe.InputError, match="The policy is of type int"):
        pacframe.value(1, "river-swim", horizon=9)


def test_a_short_table_is_refused():
    with pytest.raises(pacframe.InputError, match=r"the environment has \[0, 1, 2, 3, 4, 5\]"):
        pacframe.value(Policy.from_table([1, 0]), "river-swim", horizon=5)
