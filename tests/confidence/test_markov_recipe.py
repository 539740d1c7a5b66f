import math

import gymnasium
import numpy as np
import pytest
from attrs import evolve

import audit
import pacframe
from pacframe import Ending, Episodes, Model, Policy, Transition


def table_of(name):
    """A toy-text environment's true model, for the test's eyes only."""
    raw = gymnasium.make(name).unwrapped
    rows = [
        Transition(state, action, int(to), reward, chance, None if done else int(to))
        for state, actions in raw.P.items()
        for action, outcomes in actions.items()
        for chance, to, reward, done in outcomes
    ]
    return Model.from_transitions(rows, [(s, s, float(p)) for s, p in enumerate(raw.initial_state_distrib)])


def optimum(model, **objective):
    return model.start_value(pacframe.plan(model, **objective).values)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "horizon", "best", "episodes"),
    [("river-swim", 20, 0.170, 6000), ("river-swim", 200, 0.402, 1150), ("double-chain", 20, 0.088, 13_000)],
)
def test_the_chains_are_certified_within_their_episodes(name, horizon, best, episodes):
    result = pacframe.learn(name, horizon=horizon, epsilon=0.05, delta=0.1)
    found = result.certificate
    assert found.status == "certified"
    assert found.lower <= pacframe.value(result.policy, name, horizon=horizon) <= best + 1e-3 <= found.upper
    assert found.upper - found.lower <= 0.05
    assert found.episodes < episodes


@pytest.mark.parametrize(
    ("name", "horizon", "steps"), [("CliffWalking-v1", 100, 10_000), ("Taxi-v4", 200, 50_000)]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_budget_gives_a_near_optimal_policy_with_valid_bounds(name, horizon, steps, seed):
    result, model = (
        pacframe.learn(f"gym:{name}", markov=True, horizon=horizon, max_steps=steps, seed=seed),
        table_of(name),
    )
    found, value = result.certificate, pacframe.value(result.policy, model, horizon=horizon)
    assert found.status == "incomplete"
    assert found.steps <= steps
    assert found.lower <= value <= optimum(model, horizon=horizon) + 1e-9 <= found.upper
    assert value >= optimum(model, horizon=horizon) - 0.5


def test_bounds_only_tighten_until_the_gap_closes():
    found = [result.certificate for result in pacframe.iterate("river-swim", discount=0.9)]
    assert [each.lower for each in found] == sorted(each.lower for each in found)
    assert [each.upper for each in found] == sorted((each.upper for each in found), reverse=True)
    assert [each.status for each in found] == ["incomplete"] * (len(found) - 1) + ["certified"]


def test_continuous_rewards_and_unlisted_states_are_certified():
    model = audit.markov_model(
        [(0, 0, 0.2, 1.0, 1), (0, 1, 0.0, 1.0, 2), (1, 0, 0.1, 1.0, None), (2, 1, 0.9, 1.0, None)]
    )
    found = pacframe.learn(audit.Noisy(model), horizon=2, epsilon=0.2).certificate
    assert found.status == "certified"
    assert found.lower <= 0.9 <= found.upper


@pytest.mark.parametrize(
    "name", ["enemy-grid", "t-maze", "rotating-bandit", "first-step-bandit", "cheat-bandit"]
)
def test_a_false_markov_declaration_ends_the_run_with_its_evidence(name):
    with pytest.raises(pacframe.DeclarationError, match=r"depends on|bounds crossed"):
        pacframe.learn(name, markov=True, horizon=10, max_steps=2_000_000)


def test_a_false_markov_declaration_is_refuted_on_a_log_too():
    log = audit.uniform_log(pacframe.open_model("t-maze"), 10, 500, seed=0, last_observations=False)
    with pytest.raises(pacframe.DeclarationError, match="depends on"):
        pacframe.fit(log, markov=True, horizon=10)


def test_without_a_range_there_are_estimates_and_the_missing_option_is_named():
    environment = audit.Noisy(audit.markov_model([(0, 0, 0.0, 1.0, 0), (0, 1, 1.0, 1.0, 0)]))
    environment.spec = evolve(environment.spec, reward_range=None)
    result = pacframe.learn(environment, horizon=3, max_steps=3000)
    found = result.certificate
    assert (found.status, found.lower, found.upper) == ("incomplete", -math.inf, math.inf)
    assert found.estimate == pytest.approx(3, abs=0.2)
    assert "reward_range" in " ".join(found.notes)
    assert result.policy.action(result.policy.start(0), 0) == 1


DECLARED = {
    "actions": [0, 1],
    "complete_log": True,
    "unconfounded": True,
    "reward_range": (0, 1),
    "markov": True,
}


def bandit_log(arms=(0.2, 0.8), pulls=(2000, 2000)):
    random = np.random.default_rng(0)
    return Episodes.from_lists(
        ("s", [(arm, "s", float(random.random() < arms[arm]))], True)
        for arm in (0, 1)
        for _ in range(pulls[arm])
    )


def test_a_log_is_certified_only_with_its_declarations():
    found = pacframe.fit(bandit_log(), horizon=1, epsilon=0.2, **DECLARED).certificate
    assert (found.status, found.beats_baseline) == ("certified", True)
    assert found.lower <= 0.8 <= found.upper
    assert found.baseline == pytest.approx(0.5, abs=0.03)
    found = pacframe.fit(bandit_log(), horizon=1, epsilon=0.2, markov=True, reward_range=(0, 1)).certificate
    assert (found.status, found.lower, found.upper, found.beats_baseline) == ("converged", 0, 1, False)
    assert "dropped" in found.condition


def test_fit_prefers_a_proven_action_to_a_lucky_one():
    policy = pacframe.fit(bandit_log(arms=(0.7, 1.0), pulls=(2000, 2)), horizon=1, **DECLARED).policy
    assert policy.action(policy.start("s")) == 0


def test_a_log_cut_for_what_came_next_proves_nothing_undeclared():
    """The logger stops whenever it would see "bad", so the risky action looks sure."""
    good = ("s", [(0, "good", 0.0), (0, "end", 1.0)], True)
    log = Episodes.from_lists([good, ("s", [(0, "bad", 0.0)], False), ("s", [(1, "end", 0.7)], True)] * 2000)
    log.observation[log.observation == log.observations.code("bad")] = pacframe.UNKNOWN
    found = pacframe.fit(log, horizon=2, return_range=(0, 1), **DECLARED).certificate
    assert found.lower <= 0.5
    assert "cuts an episode off" in found.condition


def test_a_random_policy_is_not_bounded_as_its_best_action():
    log = bandit_log()
    ranking = pacframe.compare([Policy.constant(log.actions, log.observations)], log, horizon=1, **DECLARED)
    assert ranking.intervals[0, 0] <= 0.5 <= ranking.intervals[0, 1]


def test_a_policy_with_its_own_memory_is_bounded_on_a_markov_log():
    model = pacframe.open_model("random-mdp", {"states": 3, "actions": 2})
    log = audit.uniform_log(model, 6, 20_000, seed=0)
    parity = Model.from_automaton(lambda odd, _, seen, __: odd ^ (seen == 1), log, initial=False).automaton
    policy = Policy(parity, [[0, 1]])
    (low, high), = pacframe.compare([policy], log, horizon=6, **DECLARED).intervals  # fmt: skip
    assert low <= pacframe.value(policy, model, horizon=6) <= high < low + 1


def test_a_return_range_alone_is_enough_though_it_starts_below_zero():
    model = audit.costly_until_the_end(np.random.default_rng(0))
    found = pacframe.learn(
        audit.with_returns_only(model, 6), horizon=6, epsilon=0.2, max_steps=1e6
    ).certificate
    assert found.status == "certified"
    assert found.lower <= optimum(model, horizon=6) <= found.upper < 0


def test_a_time_limit_reported_as_termination_is_named():
    model = audit.near_ties(np.random.default_rng(0))
    log = audit.uniform_log(model, 5, 2000, seed=0)
    with pytest.raises(pacframe.DeclarationError, match="reached step 5 terminated there"):
        pacframe.fit(evolve(log, ending=np.full(len(log), Ending.TERMINATED)), horizon=5, markov=True)


@pytest.mark.parametrize("objective", [{"horizon": 3}, {"discount": 0.5}])
def test_a_log_of_equal_lengths_is_read_as_cut_off_but_for_steps_that_always_end(objective):
    rows = [(0, 0, 0.0, 1.0, 0), (0, 1, -0.5, 1.0, 1), (1, 0, 2.0, 1.0, 0), (1, 1, 1.0, 1.0, None)]
    model = audit.markov_model(rows)
    log = audit.uniform_log(model, 3, 2000, seed=0, last_observations=False)
    result = pacframe.fit(
        evolve(log, ending=np.full(len(log), Ending.UNSTATED)), markov=True, reward_range=(-1, 2), **objective
    )
    assert result.certificate.estimate == pytest.approx(optimum(model, **objective), abs=1e-3)
    assert "cut off by a time limit" in result.certificate.condition


def test_steps_past_the_horizon_are_counted_in_a_note():
    log = audit.uniform_log(audit.near_ties(np.random.default_rng(0)), 5, 10, seed=0)
    assert "left out: 20 of the log's 50." in pacframe.fit(log, horizon=3, markov=True).certificate.notes[0]


def test_no_bounds_rest_on_a_time_limit_at_which_episodes_may_also_have_terminated():
    model = audit.markov_model([(0, 0, 1.0, 0.6, 0), (0, 0, 1.0, 0.4, None)])
    log = evolve(audit.uniform_log(model, 2, 5000, seed=0), ending=np.full(5000, Ending.UNSTATED))
    found = pacframe.fit(log, horizon=2, markov=True, reward_range=(0, 1)).certificate
    assert found.conditional_lower <= optimum(model, horizon=2) <= found.conditional_upper
    assert "--truncated" not in " ".join(found.notes)
    declared = pacframe.fit(log, horizon=2, markov=True, reward_range=(0, 1), truncated=True).certificate
    assert pacframe.Assumption.TRUNCATED in declared.assumptions
