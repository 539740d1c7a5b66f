import numpy as np
import pytest
from scipy import sparse

import pacframe
from pacframe.values import PrecisionError
from pacframe_planning import horizon as induction
from pacframe_planning import kernels, krylov, tables
from pacframe_planning.value_iteration import paper_iterations
from planning_oracle import optimal_values, policy_values, random_model

PLANNERS = ["auto", "value-iteration"]
OBJECTIVES = [{"discount": 0}, {"discount": 0.5}, {"discount": 0.99}, {"horizon": 1}, {"horizon": 200}]


def assert_honours_its_error(model, objective, epsilon, **keywords):
    plan = pacframe.plan(model, epsilon=epsilon, **objective, **keywords)
    optimal = optimal_values(model, **objective)
    oracle_rounding = 1e-15 * np.abs(optimal).max() / (1 - objective.get("discount", 0.99))
    assert plan.error <= epsilon
    assert np.abs(plan.values - optimal).max() <= plan.error + oracle_rounding
    assert (optimal - policy_values(model, plan.policy, **objective)).max() <= plan.error + oracle_rounding
    return plan


@pytest.mark.quick
@pytest.mark.parametrize("planner", PLANNERS)
def test_two_states_match_the_closed_form(planner):
    # Staying in state 1 pays 2 a step; state 0 pays 1 for staying, and nothing for moving there.
    moves = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    model = pacframe.Model.from_arrays(moves, [[1, 0], [2, 0]])
    plan = pacframe.plan(model, discount=0.9, planner=planner)
    assert plan.values == pytest.approx([18, 20], abs=1e-6)
    assert plan.policy.table.tolist() == [[1, 0]]
    plan = pacframe.plan(model, horizon=3, planner=planner)
    assert plan.values == pytest.approx([4, 6])
    assert [plan.policy.action(0, step) for step in (0, 2)] == [1, 0]


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_random_models_agree_with_linear_algebra(planner, objective):
    for seed in range(24):
        model = random_model(seed, [1, 3, 12, 120][seed // 6], ends=seed % 2, reach=[None, 2][seed % 4 // 2])
        for epsilon in (1.0, 1e-6):
            assert_honours_its_error(model, objective, epsilon, planner=planner)


@pytest.mark.parametrize("seed", range(8))
def test_slow_mixing_with_a_discount_near_one(seed):
    model = random_model(seed, 200, ends=seed % 2, reach=1 + seed % 3)
    assert_honours_its_error(model, {"discount": 0.9999}, 1e-2)


def test_a_failed_iterative_solve_falls_back_on_a_direct_one(monkeypatch):
    monkeypatch.setattr(krylov, "bicgstab", lambda _, right, **__: (np.full(len(right), np.nan), -10))
    assert_honours_its_error(random_model(4, 200, ends=False, reach=2), {"discount": 0.9999}, 1e-2)


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("leak", [1, 1e-5])
def test_dense_arrays(planner, objective, leak):
    rng = np.random.default_rng(0)
    moves = rng.random((120, 3, 120))
    moves[:60, :, 60:] *= leak
    moves[60:, :, :60] *= leak
    model = pacframe.Model.from_arrays(moves / moves.sum(axis=2, keepdims=True), rng.normal(size=moves.shape))
    assert isinstance(tables.table_of(model, pacframe.Objective(**objective)), tables.DenseTable)
    assert_honours_its_error(model, objective, 1e-6, planner=planner)


def corridor(states, order=None):
    """Action 1 moves on, towards a last state that pays 1 a step; action 0 stays."""
    order = np.arange(states) if order is None else order
    to = np.empty((states, 2), int)
    to[order] = np.column_stack([order, np.append(order[1:], order[-1])])
    rewards = np.zeros((states, 2))
    rewards[order[-1]] = 1
    moves = sparse.csr_array((np.ones(2 * states), to.ravel(), np.arange(2 * states + 1)))
    return pacframe.Model.from_arrays(moves, rewards)


def test_a_long_shuffled_chain():
    order = np.random.default_rng(0).permutation(50_000)
    plan = pacframe.plan(corridor(50_000, order), discount=0.9999, epsilon=1e-5)
    assert plan.values[order] == pytest.approx(0.9999 ** np.arange(50_000)[::-1] / 1e-4, abs=1e-5)


@pytest.mark.parametrize("objective", [{"discount": 0.999}, {"horizon": 1001}, {"horizon": 2942}], ids=str)
def test_a_periodic_model(objective):
    rng = np.random.default_rng(0)
    moves = rng.random((150, 2, 150)) * (np.arange(150) % 3 == (np.arange(150)[:, None, None] + 1) % 3)
    moves *= moves > 0.8
    model = pacframe.Model.from_arrays(moves / moves.sum(axis=2, keepdims=True), rng.random((150, 2)))
    assert_honours_its_error(model, objective, 1e-5)


@pytest.mark.parametrize("late_gain", [0, 4e-4])
def test_states_that_earn_differently_for_ever(late_gain, monkeypatch):
    # Entering state 2 costs 1, which pays off only with more than 2,500 steps left, or never.
    moves = np.eye(100)[np.array([[1, 2], *([state] * 2 for state in range(1, 100))])]
    rewards = np.array([[0, -1], [0.5] * 2, [0.5 + late_gain] * 2, *([[0.1] * 2] * 97)])
    steps, induct = [], kernels.induct
    monkeypatch.setattr(kernels, "induct", lambda *given: steps.append(given[1]) or induct(*given))
    plan = assert_honours_its_error(pacframe.Model.from_arrays(moves, rewards), {"horizon": 5000}, 1e-6)
    assert plan.policy.action(0, 0) == (late_gain > 0)
    assert sum(steps) < (4000 if late_gain else 1300)


def test_a_long_horizon_stores_few_runs():
    plan = pacframe.plan(corridor(500), horizon=100_000, epsilon=1e-3)
    assert plan.values == pytest.approx(100_000 - np.arange(500)[::-1], abs=1e-3)
    assert len(plan.policy.starts) == 1


def test_runs_that_overflow_the_buffer_are_kept(monkeypatch):
    monkeypatch.setattr(induction, "_BUFFER_ENTRIES", 1)
    plan = assert_honours_its_error(random_model(0, 60, ends=False, reach=2), {"horizon": 80}, 1e-8)
    assert len(plan.policy.starts) > 5


def test_a_policy_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(induction, "MAX_POLICY_ENTRIES", 200)
    with pytest.raises(pacframe.LimitError, match="changes so often"):
        pacframe.plan(random_model(0, 60, ends=False, reach=2), horizon=80)


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("states", [2, 200])
def test_all_zero_rewards(planner, objective, states):
    model = pacframe.Model.from_arrays(np.full((states, 2, states), 1 / states), np.zeros((states, 2)))
    plan = pacframe.plan(model, epsilon=1e-300, planner=planner, **objective)
    assert plan.error == 0
    assert not plan.values.any()


@pytest.mark.parametrize("planner", PLANNERS)
def test_a_huge_penalty_on_a_bad_action_costs_no_accuracy(planner):
    model = pacframe.Model.from_arrays(np.full((3, 2, 3), 1 / 3), [[1, -1e15]] * 3)
    assert pacframe.plan(model, discount=0.9, epsilon=1e-9, planner=planner).values == pytest.approx([10] * 3)


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("objective", [{"discount": 0.95}, {"horizon": 50}], ids=str)
@pytest.mark.parametrize("states", [5, 150])
def test_an_unprovable_tolerance_is_refused_with_one_that_works(planner, objective, states):
    model = random_model(1, states)
    with pytest.raises(PrecisionError, match="finer than 64-bit floats") as refusal:
        pacframe.plan(model, epsilon=1e-30, planner=planner, **objective)
    suggested = float(str(refusal.value).split("ask for ")[1].split()[0])
    assert_honours_its_error(model, objective, suggested, planner=planner)


def test_the_default_accuracy_gives_way_to_rounding():
    model = pacframe.Model.from_arrays(np.eye(2)[:, None], [[0], [1e9]])
    plan = pacframe.plan(model, discount=0.999)
    assert 1e-6 < plan.error < 100
    assert plan.values == pytest.approx([0, 1e12], abs=plan.error)


def test_rewards_that_would_overflow_are_refused():
    with pytest.raises(pacframe.InputError, match="overflow"):
        pacframe.plan(pacframe.Model.from_arrays([[[1]]], [[1e308]]), discount=0.9)


def test_the_papers_schedule_makes_exactly_its_iterations(monkeypatch):
    assert paper_iterations(1.0, 0.9, 0.1) == 87  # ⌈10 · ln 6000⌉
    assert paper_iterations(0.0, 0.9, 0.1) == 0
    inputs, back_up = [], tables.SparseTable.back_up
    monkeypatch.setattr(
        tables.SparseTable, "back_up", lambda *given: inputs.append(given[1]) or back_up(*given)
    )
    paper = {"planner": "value-iteration", "options": {"planner.schedule": "paper"}}
    assert_honours_its_error(corridor(5), {"discount": 0.9}, 0.1, **paper)
    assert len(inputs) == 87
    assert not inputs[0].any()
    assert_honours_its_error(corridor(5), {"discount": 0.9}, 1000, **paper)
    assert len(inputs) == 87


def test_a_model_with_hidden_memory():
    plan = pacframe.plan("enemy-grid", discount=0.9)
    assert pacframe.value(plan.policy, "enemy-grid", discount=0.9) == pytest.approx(7)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"discount": 1}, "discount must be"),
        ({}, "exactly one"),
        ({"horizon": 5, "epsilon": 0}, "epsilon must be"),
        ({"horizon": 5, "planner": "value-iteratoin"}, "Did you mean 'value-iteration'"),
        ({"horizon": 5, "planner": "value-iteration", "options": {"planner.schedule": "x"}}, "cannot be 'x'"),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(pacframe.InputError, match=message):
        pacframe.plan(corridor(3), **keywords)


def test_the_command(command, tmp_path):
    done = command("plan", "river-swim", "--horizon", 20, "--out", "solved")
    assert "0.1698" in done.stdout
    policy = pacframe.load_policy(tmp_path / "solved" / "policy.json")
    assert pacframe.value(policy, "river-swim", horizon=20) == pytest.approx(0.170, abs=5e-4)
    again = command("plan", "river-swim", "--horizon", 20, "--out", "solved")
    assert (again.returncode, "--overwrite" in again.stderr) == (2, True)
