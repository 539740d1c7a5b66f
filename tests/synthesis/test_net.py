import itertools
import math

import numpy as np
import pytest

import pacframe
from pacframe_synthesis.net import Net, optimal_policies


def start_values(P, R, table):
    values, states = np.zeros(len(R)), np.arange(len(R))
    for actions in table[::-1]:
        values = R[states, actions] + P[states, actions] @ values
    return values


def optimal_table(P, R, horizon):
    values, table = np.zeros(len(R)), []
    for _ in range(horizon):
        q = R + P @ values
        values = q.max(axis=1)
        table.insert(0, q.argmax(axis=1))
    return np.array(table)


@pytest.mark.parametrize("endings", [False, True])
@pytest.mark.parametrize(("states", "actions", "steps"), [(1, 3, 4), (2, 2, 2), (3, 1, 3)])
def test_size_is_exact_and_within_lemma_5_2(states, actions, steps, endings):
    net = Net(states, actions, steps, endings)
    sums = [sum(row) for row in itertools.product(range(steps + 1), repeat=states)]
    rows = sum(total == steps or (endings and total < steps) for total in sums)
    assert len(np.unique(net.rows(), axis=0)) == rows
    assert net.size == (rows * (steps + 1)) ** (states * actions)
    assert net.log_size == pytest.approx(math.log(net.size))
    assert net.log_size <= net.log_bound + 1e-9


def test_enumeration_finds_each_optimal_policy_once():
    net, horizon = Net(2, 2, 2), 3
    choices = list(itertools.product(net.rows(), (0, 0.5, 1)))
    expected = set()
    for chosen in itertools.product(choices, repeat=4):
        P, R = (np.array(column) for column in zip(*chosen, strict=True))
        expected.add(optimal_table(P.reshape(2, 2, 2), R.reshape(2, 2), horizon).tobytes())
    found = [table.astype(np.int64).tobytes() for table in optimal_policies(net, horizon)]
    assert sorted(found) == sorted(expected)
    assert len(found) < 2 ** (2 * horizon)


@pytest.mark.parametrize("endings", [False, True])
def test_lemma_5_3_rounding_and_loss(endings):
    random = np.random.default_rng(0)
    for _ in range(60):
        states, horizon = random.integers(2, 5, 2).tolist()
        net = Net(states, 2, int(random.choice([3, 50, 1000])), endings)
        P = random.dirichlet(np.full(states + endings, 0.3), (states, 2))
        P[P < 0.05] = 0
        P = (P / P.sum(axis=2, keepdims=True))[:, :, :states]
        R = random.random((states, 2)) / horizon
        near_P, near_R = net.nearest(P, R)
        assert max(abs(near_P - P).max(), abs(near_R - R).max()) <= 1 / net.steps
        assert not near_P[P == 0].any()
        assert np.allclose(near_P * net.steps, np.round(near_P * net.steps))
        assert near_P.sum(axis=2).max() <= 1 + 1e-12
        assert endings or np.allclose(near_P.sum(axis=2), 1)
        best, table = optimal_table(P, R, horizon), optimal_table(near_P, near_R, horizon)
        true = start_values(P, R, table)
        assert abs(start_values(near_P, near_R, table) - true).max() <= net.slack(horizon) / 2
        assert (start_values(P, R, best) - true).max() <= net.slack(horizon)


def test_a_coarse_net_is_searched_and_not_certified(random_mdp):
    model = random_mdp(1, states=2)
    found = pacframe.learn(
        model,
        horizon=3,
        epsilon=0.1,
        recipe="horizon-free",
        options={"policy_class.grid": 0.5, "evaluator.repetitions": 10, "evaluator.copies": 2000},
    )
    optimum = model.start_value(pacframe.plan(model, horizon=3).values)
    assert len(found.intervals) == len(optimal_policies(Net(2, 2, 2, endings=True), 3))
    assert pacframe.value(found.policy, model, horizon=3) >= optimum - 0.03
    assert found.certificate.status == "incomplete"


def test_all_is_searched_under_a_discount(random_mdp):
    model = random_mdp(2)
    found = pacframe.learn(
        pacframe.Model.from_arrays(model.dynamics.probability, model.dynamics.reward),
        discount=0.6,
        policy_class="all",
        evaluator="tape",
    )
    assert found.certificate.status == "certified"
    assert len(found.intervals) == 2**3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("all", {}, r"1\.3e36 policies.*--recipe markov"),
        ("epsilon-net", {"policy_class.grid": 0.5}, "MDPs.*coarser"),
        ("epsilon-net", {"policy_class.grid": 2}, "grid"),
    ],
)
def test_a_class_too_large_is_refused(name, options, message):
    with pytest.raises(pacframe.InputError, match=message):
        pacframe.learn("river-swim", horizon=20, policy_class=name, evaluator="tape", options=options)
