import itertools

import numpy as np
import pytest
from scipy import stats

import pacframe
from pacframe import Policy
from pacframe.comparison import comparison_run
from pacframe.running.driver import drive
from pacframe_confidence import tape_readers, tape_store
from pacframe_confidence.tape_bounds import tuned_intervals

TABLES = list(itertools.product(range(2), repeat=3))


def test_synthetic_returns_have_the_law_of_real_ones():
    """A return is 1 only after a long stay, so dropping an episode whose tape ran dry would lose those."""
    rows = [
        pacframe.Transition(0, action, 0, reward, chance, successor)
        for action, stay in enumerate((0.9, 0.5))
        for reward, chance, successor in ((0.1, stay, 0), (0.0, 1 - stay, None))
    ]
    model = pacframe.Model.from_transitions(rows, [(0, 0, 1.0)])
    tables = [[[0]] * 10, [[1]] * 10, [[0]] * 5 + [[1]] * 5]
    run = comparison_run(tables, model, False, {"horizon": 10, "epsilon": 0.005})
    *_, _ = drive(run)
    moments = run.states[run.lineup.evaluators[0]]["readers"]["lows"]
    for table, (count, total, squares, _, _) in zip(tables, moments, strict=True):
        survival = np.cumprod([1] + [(0.9, 0.5)[action] for (action,) in table])
        law, returns = survival - np.append(survival[1:], 0), np.arange(11) / 10
        for power, found in ((1, total), (2, squares)):
            mean = law @ returns**power
            assert abs(found / count - mean) < 4 * np.sqrt(law @ (returns**power - mean) ** 2 / count)


def test_the_sequence_holds_at_all_times():
    random, delta, wrong = np.random.default_rng(0), 0.2, 0
    for mean in np.repeat([0.03, 0.5, 0.9], 40):
        draws = random.random(300) < mean
        sums = draws.cumsum()
        ends = np.minimum.accumulate(draws), np.maximum.accumulate(draws)
        moments = np.column_stack([np.arange(1.0, 301), sums, sums, *ends])
        low, high = tuned_intervals(moments, moments, (0.0, 1.0), 0.1, delta).T
        wrong += low.max() > mean or high.min() < mean
    assert 0 < wrong <= stats.binom.ppf(0.99, 120, delta)


def test_intervals_cover_at_the_stated_rate(random_mdp, covered):
    seeds, delta, wrong = 40, 0.2, 0
    for seed in range(seeds):
        model = (
            pacframe.open_model("sticky-chain", {"stages": 3}, pacframe.Objective(12))
            if seed % 2
            else random_mdp(seed, horizon=12)
        )
        ranking = pacframe.compare(TABLES, model, horizon=12, epsilon=0.15, delta=delta, seed=seed)
        assert ranking.status == "certified"
        assert np.diff(ranking.intervals).max() <= 0.3
        wrong += not covered(ranking.intervals, TABLES, model, horizon=12)
    assert wrong <= delta * seeds


@pytest.mark.parametrize("objective", [{"horizon": 4}, {"discount": 0.7}])
def test_every_kind_of_policy(covered, objective):
    random = np.random.default_rng(1)
    model = pacframe.Model.from_arrays(random.dirichlet(np.ones(3), (3, 2)), random.random((3, 2, 3)) - 0.5)
    seen_two = pacframe.Automaton(
        2, range(2), range(3), [0, 0, 1], [0, 0, 1], [[1, -1, seen, -1, 1] for seen in range(3)]
    )
    policies = [
        [0, 1, 0],
        [[1, 1, 1], [0, 0, 0], [1, 0, 1]],
        Policy(seen_two, [[0, 1]]),
        Policy(seen_two, [[1, 0]]),
    ]
    ranking = pacframe.compare(policies, model, **objective)
    assert (ranking.status, ranking.recipe) == ("certified", "compare-tape")
    assert covered(ranking.intervals, policies, model, **objective)


def test_the_random_policy_draws_among_legal_actions(masked):
    ranking = pacframe.compare(
        [Policy.constant(masked.actions, masked.observations)], masked, horizon=2, epsilon=0.02
    )
    assert ranking.intervals[0, 0] <= 0.3 <= ranking.intervals[0, 1]


def test_racing_finds_the_best_with_fewer_episodes():
    tables, keywords = list(itertools.product(range(2), repeat=4)), {"horizon": 30, "epsilon": 0.04}
    raced = pacframe.compare(tables, "sticky-chain", best_only=True, **keywords)
    measured = pacframe.compare(tables, "sticky-chain", horizon=30, epsilon=0.02)
    assert (raced.status, tables[raced.best]) == ("certified", (0, 1, 0, 1))
    assert raced.episodes < measured.episodes / 2


def test_sharing_beats_playing_one_by_one():
    tables, keywords = np.random.default_rng(0).integers(2, size=(200, 6, 4)), {"horizon": 12, "epsilon": 0.1}
    alone = pacframe.compare(tables, "sticky-chain", evaluator="monte-carlo", **keywords)
    assert pacframe.compare(tables, "sticky-chain", **keywords).episodes < alone.episodes / 20


def test_states_that_seldom_recur_cost_little_more_than_one_by_one(covered):
    model = pacframe.open_model("random-mdp", {"states": 3000, "actions": 2}, pacframe.Objective(10))
    tables, keywords = np.random.default_rng(0).integers(2, size=(4, 3000)), {"horizon": 10, "epsilon": 0.3}
    shared = pacframe.compare(tables, model, **keywords)
    assert (
        shared.episodes < 1.6 * pacframe.compare(tables, model, evaluator="monte-carlo", **keywords).episodes
    )
    assert covered(shared.intervals, tables, model, horizon=10)


@pytest.mark.parametrize("budget", [{}, {"max_steps": 1501}])
def test_policies_take_turns_when_cursors_are_scarce(random_mdp, covered, monkeypatch, budget):
    monkeypatch.setattr(tape_readers, "MAX_CURSORS", 21)
    model = random_mdp(7)
    ranking = pacframe.compare(TABLES, model, horizon=3, epsilon=0.02, **budget)
    assert ranking.status == ("incomplete" if budget else "certified")
    assert np.diff(ranking.intervals).max() < 0.9
    assert covered(ranking.intervals, TABLES, model, horizon=3)


def test_full_tapes_end_the_run_with_its_bounds(random_mdp, monkeypatch):
    monkeypatch.setattr(tape_store, "MAX_TAPE_BYTES", 5000)
    ranking = pacframe.compare(TABLES, random_mdp(7), horizon=3, epsilon=0.001)
    assert ranking.status == "incomplete"
    assert "monte-carlo" in ranking.notes[-1]


def test_resuming_equals_an_unbroken_run_and_may_tighten(random_mdp, covered, tmp_path):
    model, folder = random_mdp(8), tmp_path / "run"
    rounds = drive(comparison_run(TABLES, model, False, {"horizon": 3, "out": folder}))
    list(itertools.islice(rounds, 8))
    rounds.close()
    assert not (folder / "certificate.json").exists()  # it would speak of the optimum
    resumed, whole = (pacframe.compare(TABLES, model, horizon=3, resume=each) for each in (folder, None))
    assert resumed.to_json() == whole.to_json()
    tighter = pacframe.compare(TABLES, model, horizon=3, epsilon=0.02, resume=folder)
    assert np.diff(tighter.intervals).max() <= 0.04
    assert covered(tighter.intervals, TABLES, model, horizon=3)


@pytest.mark.parametrize("evaluator", ["tape", "sim-all"])
def test_candidates_chosen_from_the_data_are_refused(evaluator):
    with pytest.raises(pacframe.InputError, match="the same in every round"):
        pacframe.learn("river-swim", horizon=3, recipe="markov", evaluator=evaluator)


def test_searching_all_policies_avoids_masked_actions(masked):
    result = pacframe.learn(masked, horizon=3, recipe="search")
    assert result.certificate.status == "certified"
    assert result.certificate.lower <= pacframe.value(result.policy, masked, horizon=3) == 1
