import numpy as np
import pytest

import pacframe
from pacframe import Ending, Model, Policy, Request, Transition
from pacframe_envs import simulator
from pacframe_envs.simulator import Simulator
from planning_oracle import random_model


def play(model, policy=None, seed=0, **request):
    policy = policy or Policy.constant(model.actions, model.observations)
    return Simulator(model).play(Request(policy, **request), seed)


def assert_mean(samples, expected):
    assert abs(np.mean(samples) - expected) <= 4.5 * np.std(samples) / len(samples) ** 0.5 + 1e-9


ENDLESS = Model.from_arrays(np.full((2, 2, 2), 0.5), [[0, 1], [0, 1]])


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(6))
def test_returns_average_to_the_exact_value(seed):
    model = random_model(seed, 9, ends=seed % 2, outcomes=[3, 30][seed // 3])
    for policy in (
        pacframe.plan(model, horizon=12).policy,
        Policy.constant(model.actions, model.observations),
    ):
        played = play(model, policy, episodes=20_000, length=12)
        assert_mean(played.returns(), pacframe.value(policy, model, horizon=12))
        assert not played.overruled.any()


@pytest.mark.parametrize("name", ["enemy-grid", "t-maze", "cheat-bandit"])
def test_a_policy_with_memory(name):
    model = pacframe.open_model(name)
    plan = pacframe.plan(model, horizon=15)
    assert_mean(
        play(model, plan.policy, episodes=20_000, length=15).returns(), model.start_value(plan.values)
    )


def test_outcomes_of_a_long_row_have_their_probabilities():
    chances = np.random.default_rng(0).dirichlet(np.ones(40))
    model = Model.from_arrays(np.tile(chances, (40, 1, 1)), np.zeros((40, 1)), start=chances)
    played = play(model, episodes=100_000, length=1)
    for state, chance in enumerate(chances):
        assert_mean(played.first == state, chance)
        assert_mean(played.observation == state, chance)
    assert_mean(played.first == played.observation, chances @ chances)


def test_a_masked_action_is_overruled_by_a_uniform_legal_one():
    rows = [Transition(0, action, 0, 0.0, 1.0, 0) for action in (0, 2)]
    model = Model.from_transitions(rows, [(0, 0, 1.0)], actions=range(3))
    played = play(model, Policy.constant(model.actions, model.observations, 1), episodes=1000, length=5)
    assert played.overruled.all()
    assert played.masks.tolist() == [[True, False, True]]
    assert set(played.action) == {0, 2}
    assert_mean(played.action == 0, 0.5)


def test_masks_must_follow_from_the_observation():
    rows = [Transition(0, "a", "same", 0.0, 1.0, 1), Transition(1, "b", "same", 0.0, 1.0, 0)]
    with pytest.raises(pacframe.InputError, match="observation alone"):
        Simulator(Model.from_transitions(rows, [(0, "same", 1.0)]))


def test_the_stop_action_comes_before_each_step():
    played = play(ENDLESS, episodes=20_000, length=1000, stop_probability=0.2)
    assert (played.ending == Ending.STOPPED).all()
    assert_mean(played.lengths == 0, 0.2)
    assert_mean(played.lengths, 4)


def test_a_share_of_steps_is_random():
    always = Policy.constant(ENDLESS.actions, ENDLESS.observations, 1)
    assert_mean(play(ENDLESS, always, episodes=2000, length=10, random_share=0.3).action, 0.85)


@pytest.mark.parametrize(("budget", "last"), [(25, Ending.BUDGET), (30, Ending.HORIZON)])
def test_the_step_budget_is_exact(budget, last):
    played = play(ENDLESS, episodes=9, length=10, max_steps=budget)
    assert played.steps == budget
    assert played.ending.tolist() == [Ending.HORIZON, Ending.HORIZON, last]


def test_termination_on_the_last_step_is_termination():
    model = Model.from_transitions([Transition(0, 0, 0, 1.0, 1.0, None)], [(0, 0, 1.0)])
    assert play(model, episodes=1, length=1).ending.tolist() == [Ending.TERMINATED]


def test_a_full_buffer_answers_with_whole_episodes(monkeypatch):
    whole = play(ENDLESS, episodes=50, length=10)
    monkeypatch.setattr(simulator, "_BUFFER_STEPS", 25)
    part = play(ENDLESS, episodes=50, length=10)
    assert part.lengths.tolist() == [10, 10, 10]
    assert part.observation.tolist() == whole.observation[:30].tolist()


def test_the_seed_decides_the_episodes():
    first, same, other = (play(ENDLESS, seed=seed, episodes=9, length=9).observation for seed in (1, 1, 2))
    assert first.tolist() == same.tolist() != other.tolist()
