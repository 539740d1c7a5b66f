import numpy as np
import pytest

import pacframe
from pacframe import InputError, Objective, Policy
from pacframe_envs.counter import Counter


def optimum(name, horizon, **options):
    model = pacframe.open_model(name, options, Objective(horizon))
    return model.start_value(pacframe.plan(model, horizon=horizon).values)


@pytest.mark.parametrize(
    ("name", "horizon", "value", "digits"),
    [
        ("river-swim", 20, 0.170, 3),
        ("river-swim", 200, 0.402, 3),
        ("double-chain", 20, 0.088, 3),
        ("sticky-chain", 10_000, 0.78, 2),
    ],
)
def test_the_chains_have_their_published_values(name, horizon, value, digits):
    assert round(optimum(name, horizon), digits) == value


@pytest.mark.parametrize(
    ("name", "options", "value"),
    [
        ("enemy-grid", {"m": 16}, 0.7 * 12),
        ("enemy-grid", {"m": 2, "p0": [0.9, 0.4], "p1": [0.1, 0.6]}, (0.9 + 0.6) * 6),
        ("rotating-bandit", {}, 0.9 * 12),
        ("rotating-bandit", {"reset": True}, 0.9 * 12),
        ("cheat-bandit", {}, 3 * 0.2 + 9),
        ("malfunction-bandit", {"k": 3}, 3 * (3 * 0.8 + 0.2)),
        ("first-step-bandit", {}, 0.8 * 12),
        ("t-maze", {"n": 10}, 4),
        ("t-maze", {"n": 11}, 0),
        ("combination-lock", {}, 1),
        ("noisy-parity", {"m": 11, "bits": [0, 7], "noise": 0.2}, 0.8),
        ("rare-transition", {"i": 2}, 12),
        ("long-chain", {"n": 10}, 3),
        ("vanishing-chain", {"n": 10}, 3 / 2**9),
        ("bandit", {"reward": 5}, 0.6 * 5 * 12),
        ("absorbing-bandit", {}, 0.6 * 11),
    ],
)
def test_optimal_values_over_twelve_steps(name, options, value):
    assert optimum(name, 12, **options) == pytest.approx(value)


@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("enemy-grid", 8),
        ("rotating-bandit", 4),
        ("cheat-bandit", 4),
        ("first-step-bandit", 2),
        ("random-rdp", 10),
    ],
)
def test_hidden_domains_hide_their_states(name, states):
    model = pacframe.open_model(name)
    assert (len(model.states), model.spec.markov) == (states, False)


def test_the_cheat_code_may_follow_a_false_start():
    model = pacframe.open_model("cheat-bandit")
    arms = np.repeat([[0], [0], [0], [1], [0]], len(model.observations), axis=1)
    assert pacframe.value(Policy.from_table(arms, model.observations), model, horizon=6) == pytest.approx(
        4 * 0.2 + 2
    )


def test_noisy_parity_pays_for_the_noisy_observation():
    model = pacframe.open_model("noisy-parity")
    outcomes = model.outcomes
    paid = outcomes.reward > 0
    assert [model.observations[seen] for seen in outcomes.observation[paid]] == list(outcomes.rows[paid] % 2)


def test_the_counter_plays_as_its_unrolled_model_says():
    counter, horizon = Counter(), 9
    model = counter.unrolled(horizon)
    agent, total = pacframe.plan(model, horizon=horizon).policy.agent(), 0.0
    for episode in range(1_000):
        action = agent.reset(counter.reset(None if episode else 0))
        for _ in range(horizon):
            seen, reward, _ = counter.step(action)
            action, total = agent.step(seen, reward), total + reward
    assert total / 1_000 == pytest.approx(0.9 * horizon, abs=0.1)


def test_the_counter_replays_from_a_seed():
    def episode(counter):
        return [counter.reset(7), *(counter.step(1) for _ in range(20))]

    assert episode(Counter()) == episode(Counter())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("enemy-grid", {"m": 0}, "'m' must be"),
        ("enemy-grid", {"p0": "1.5"}, "'p0' must be"),
        ("noisy-parity", {"bits": "1,4"}, "from 0 to 3"),
        ("bandit", {"k": 2, "best": 2}, "from 0 to 1"),
        ("bandit", {"reward": float("inf")}, "not a finite number"),
        ("long-chain", {"i": 3}, "'i' must be"),
        ("cheat-bandit", {"code": "0,1000000000"}, "'code' must be"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        pacframe.open_model(name, options)
