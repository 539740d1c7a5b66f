import itertools
import json
import math

import numpy as np
import pytest
from scipy import stats

import pacframe
from pacframe.running.driver import drive
from pacframe.running.setup import live_run
from pacframe_synthesis import sim_all
from pacframe_synthesis.constants import Constants


def finished(model, goal="optimum", **keywords):
    """A run's last result, and the state of its sim-all."""
    run = live_run(model, {"evaluator": "sim-all", **keywords}, goal)
    *_, result = drive(run)
    return result, run.states[run.lineup.evaluators[0]]


def constants(repetitions, copies):
    return {"evaluator.repetitions": repetitions, "evaluator.copies": copies}


def given(tables):
    return pacframe.make("policy_class", "given", {"policies": tables})


def test_the_papers_constants():
    found = Constants.of(4, 2, 0.5, 0.1, math.log(16))
    assert (found.repetitions, found.copies, found.rollouts(math.log(16))) == (5679, 2216, 4)


def test_budget_command(command):
    sizes = "--states", 2, "--actions", 2, "--horizon", 10, "--epsilon", 0.1, "--delta", 0.05
    cost = json.loads(command("budget", "--recipe", "horizon-free", *sizes, "--json").stdout)
    assert cost["log_policies"] == pytest.approx(12 * math.log(6401))
    assert cost["repetitions"] * cost["copies"] == pytest.approx(2.6e10, rel=0.02)
    assert cost["copies_used"] == math.ceil(6400 * math.log(4 * 2**20 / 0.05))


def test_algorithm_3_with_its_own_constants_is_certified():
    rows = [
        pacframe.Transition(0, arm, 0, won, p, 0)
        for arm, q in enumerate((0.02, 0.98))
        for won, p in ((1.0, q), (0.0, 1 - q))
    ]
    model = pacframe.Model.from_transitions(rows, [(0, 0, 1.0)])
    result = pacframe.learn(model, recipe="horizon-free", horizon=1, epsilon=0.9, delta=0.5)
    paper = Constants.of(2, 1, 0.9, 0.5, math.log(2))
    assert result.certificate.status == "certified"
    assert result.certificate.lower <= pacframe.value(result.policy, model, horizon=1) == pytest.approx(0.98)
    # The second Rollout collects the first policy's episodes again.
    assert result.certificate.episodes == (1 + 2) * paper.repetitions * paper.copies


@pytest.mark.parametrize(
    ("source", "keywords", "message"),
    [
        ("river-swim", {"horizon": 20}, r"e\d+ episodes.*--recipe markov"),
        ("sticky-chain", {"horizon": 10_000}, r"e\d+ episodes.*--recipe markov"),
        ("bandit", {"horizon": 1, "epsilon": 0.5, "max_episodes": 1000}, "episodes.*more than the budget"),
        ("bandit", {"horizon": 2, "epsilon": 0.5}, "a total of 2"),
        ("bandit", {"horizon": 1, "epsilon": 1}, "below 1"),
        ("river-swim", {"discount": 0.9}, "finite horizon"),
        ("enemy-grid", {"horizon": 2}, "Markov"),
    ],
)
def test_refusals(source, keywords, message):
    with pytest.raises(pacframe.InputError, match=message):
        pacframe.iterate(source, recipe="horizon-free", **keywords)


def test_rewards_are_checked():
    P = np.ones((1, 2, 1))
    scaled = {"recipe": "horizon-free", "horizon": 2, "options": constants(2, 2)}
    with pytest.raises(pacframe.InputError, match=r"a reward of -0\.1"):
        pacframe.learn(pacframe.Model.from_arrays(P, [[-0.1, 0.2]]), **scaled)
    with pytest.raises(pacframe.DeclarationError, match=r"returned 1\.6"):
        pacframe.learn(pacframe.Model.from_arrays(P, [[0.8, 0.2]]), return_range=(0, 1), **scaled)


def test_scaled_constants_lose_certified(random_mdp, covered):
    model = random_mdp(3, states=2, horizon=2)
    result, _ = finished(model, horizon=2, epsilon=0.3, options=constants(20, 1000))
    found = result.certificate
    assert (found.status, found.condition) == ("incomplete", sim_all.SCALED)
    assert found.conditional_upper - found.conditional_lower <= 0.3
    tables = [np.reshape(cells[::-1], (2, 2)) for cells in itertools.product(range(2), repeat=4)]
    assert covered(result.intervals, tables, model, horizon=2)


def test_simulated_returns_have_the_law_of_real_ones(random_mdp):
    model, mixed = random_mdp(4), [[0, 1, 0], [1, 1, 0], [0, 0, 1]]
    keywords = {"horizon": 3, "options": constants(60, 3000)}
    _, shared = finished(model, "intervals", policy_class=given([[0, 0, 0], [1, 1, 1], mixed]), **keywords)
    _, alone = finished(model, "intervals", policy_class=given([mixed]), seed=1, **keywords)
    assert (shared["stored"], alone["stored"]) == ([0, 1], [0])
    assert (
        stats.ks_2samp(*(each["returns"].round(9) for each in (shared, alone)), nan_policy="omit").pvalue
        > 0.01
    )


def test_fail_counts_as_zero_and_widens_the_upper_end():
    P = np.zeros((2, 2, 2))
    P[0, :], P[1, :, 1] = (0.95, 0.05), 1
    model = pacframe.Model.from_arrays(P, np.full((2, 2), 0.5))
    keywords = {"horizon": 2, "epsilon": 0.8, "options": constants(5, 4000)}
    result, state = finished(model, "intervals", policy_class=given([[0, 0], [0, 1]]), **keywords)
    mean, failed = state["scores"][1]
    assert state["stored"] == [0]
    assert (failed, mean + failed) == (pytest.approx(0.05, abs=0.015), pytest.approx(1))
    assert result.intervals[1, 1] >= 1


def visit_quantiles(model, table, horizon, chance):
    """μ of the paper's section 5.2.2 for one stationary policy, exactly, for each pair."""
    P, (states, actions) = model.dynamics.probability, model.shape
    quantiles = np.zeros((states, actions))
    for watched in range(states):
        law = np.zeros((states, horizon + 1))
        law[model.start.successor, 0] = model.start.probability
        for _ in range(horizon):
            law[watched] = np.roll(law[watched], 1)
            law = P[np.arange(states), table].T @ law
        quantiles[watched, table[watched]] = np.flatnonzero(
            law.sum(axis=0)[::-1].cumsum()[::-1] >= chance
        ).max()
    return quantiles


@pytest.mark.parametrize("seed", range(3))
def test_lemma_5_6_each_rollout_doubles_some_pair(random_mdp, seed):
    horizon, epsilon = 6, 0.96
    model = random_mdp(seed, states=2, horizon=horizon)
    tables = np.random.default_rng(seed).permutation(list(itertools.product(range(2), repeat=2)))
    # The paper's τ. A smaller F only makes the lemma's event less sure.
    options = {"evaluator.copies": 20}
    _, state = finished(
        model, "intervals", policy_class=given(tables), horizon=horizon, epsilon=epsilon, options=options
    )
    reached = np.zeros((2, 2))
    for index in state["stored"]:
        raised = np.maximum(reached, visit_quantiles(model, tables[index], horizon, epsilon / 8 / (2 * 4)))
        assert (raised >= np.maximum(2 * reached, 1)).any()
        reached = raised
    assert 2 <= len(state["stored"]) < len(tables)


def test_a_budget_that_ends_inside_a_rollout_leaves_true_bounds(random_mdp, covered):
    model, tables = random_mdp(5), [[0, 0, 0], [1, 1, 1]]
    keywords = {"horizon": 3, "max_steps": 10_001, "options": constants(5, 400)}
    ranking = pacframe.compare(tables, model, evaluator="sim-all", **keywords)
    assert (ranking.status, ranking.steps) == ("incomplete", 10_001)
    assert ranking.intervals[1].tolist() == list(model.spec.value_range(pacframe.Objective(3)))
    assert covered(ranking.intervals, tables, model, horizon=3)


def test_resuming_equals_an_unbroken_run(random_mdp, tmp_path, monkeypatch):
    monkeypatch.setattr(sim_all, "_ROUND_STEPS", 1)
    model, keywords = random_mdp(6), {"recipe": "horizon-free", "horizon": 3, "options": constants(10, 50)}
    rounds = pacframe.iterate(model, out=tmp_path / "run", **keywords)
    next(rounds), next(rounds), rounds.close()
    resumed, whole = (
        pacframe.learn(model, resume=tmp_path / "run", **keywords),
        pacframe.learn(model, **keywords),
    )
    assert resumed.certificate == whole.certificate
    assert np.array_equal(resumed.intervals, whole.intervals)


def test_masked_actions(masked):
    keywords = {"evaluator": "sim-all", "horizon": 2, "options": constants(3, 100)}
    assert pacframe.value(pacframe.learn(masked, **keywords).policy, masked, horizon=2) == 0.5
    with pytest.raises(pacframe.InputError, match="Policy 0 plays 'jump' at the observation 0"):
        pacframe.compare([["jump", "jump"]], masked, **keywords)


def test_a_cut_episode_is_a_fail(tmp_path):
    class Device:
        spec = pacframe.Spec([0], [0, 1], markov=True, return_range=(0, 1), seeded=False)
        calls = 0

        def reset(self, seed):
            self.steps = 0
            return 0

        def step(self, action):
            self.steps, self.calls = self.steps + 1, self.calls + 1
            if self.calls == 4:
                raise KeyboardInterrupt
            return 1, float(self.steps == 2), self.steps == 2

    keywords = {"evaluator": "sim-all", "horizon": 2, "options": constants(1, 20), "out": tmp_path}
    for _ in range(10):
        with pytest.raises(pacframe.Interrupted):
            pacframe.compare([[0, 0]], Device(), resume=True, **keywords)
    ranking = pacframe.compare([[0, 0]], Device(), resume=True, **keywords)
    assert (ranking.episodes, ranking.estimates[0]) == (20, 0.5)
    assert ranking.intervals[0, 1] >= 1
