import itertools
import json
import math

import numpy as np
import pytest

import pacframe
from pacframe import InputError, Model, Objective, Task, Transition
from pacframe_automata import parameters as module
from pacframe_automata import tables
from pacframe_automata.explorers import action_limit
from pacframe_automata.figures import cost, inspection
from pacframe_automata.parameters import parameters
from pacframe_automata.pdfa import exploration_pdfa, induced_mdp
from pacframe_automata.transducer import isomorphism, minimal_transducer

TASK = Task(Objective(discount=0.9), epsilon=0.1, delta=0.05)


def of(name, **options):
    return parameters(pacframe.open_model(name, options))


def test_example_2_gives_only_lower_bounds_for_rho_and_mu():
    found = of("enemy-grid", m=4)
    assert (found.n, found.symbols, found.eta) == (8, 16, pytest.approx(0.3))
    # The example says 1/2, the chance at one step; n steps pass each column twice.
    assert found.rho.value == pytest.approx(0.75)
    # The example says min(η, |p⁰ − p¹|)/2 = 0.15; but two columns differ by 0.7/2, and two bits by 0.4/2.
    assert found.mu.value == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("name", "options", "n", "rho", "mu", "eta"),
    [
        ("noisy-parity", {"m": 3}, 8, 0.5, 0.4 / 16, 0.1),
        ("rare-transition", {"eta": 0.001}, 2, 1, 0.4995, 0.001),
        ("long-chain", {"n": 30}, 30, 1, 0.5, 1),
        ("vanishing-chain", {"n": 30}, 31, 0.5**29, 0.25, 0.5),
        ("bandit", {"k": 7}, 1, 1, 1, 0.4),
        ("absorbing-bandit", {"k": 2}, 3, 0.45, 0.3, 0.4),
        ("t-maze", {"n": 20}, 44, 0.5, 0.5**22, 0.5),
    ],
)
def test_each_hard_family_is_hard_in_its_own_parameter(name, options, n, rho, mu, eta):
    found = of(name, **options)
    assert found.rho.exact
    assert found.mu.exact
    assert (found.n, found.rho.value, found.mu.value, found.eta) == pytest.approx((n, rho, mu, eta), rel=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_mu_and_rho_equal_their_definitions(seed):
    found = of("random-rdp", states=5, observations=2, concentration=0.3, seed=seed)
    outcomes, n = found.transducer.outcomes, found.n
    steps = np.zeros((2, 3, n, n))
    steps[outcomes.rows % 2, outcomes.observation, outcomes.rows // 2, outcomes.successor] = (
        outcomes.probability / 2
    )
    traces, gaps = np.ones((1, n)), np.zeros((n, n))
    for _ in range(8):
        traces = np.einsum("asqr,tr->astq", steps[:, 1:], traces).reshape(-1, n)
        gaps = np.maximum(gaps, np.abs(traces[:, :, None] - traces[:, None]).max(axis=0))
    assert found.mu.value == pytest.approx(gaps[np.triu_indices(n, 1)].min())

    moves, visited = steps.sum(axis=(0, 1)), np.zeros(n)
    for path in itertools.product(range(n), repeat=n):
        visited[list({0, *path})] += moves[(0, *path[:-1]), path].prod()
    assert found.rho.value == pytest.approx(visited.min())


@pytest.mark.parametrize(("array_work", "search_work"), [(1_000, 10**6), (400_000, 1)])
def test_bounds_enclose_the_figures_when_work_runs_out(monkeypatch, array_work, search_work):
    model = pacframe.open_model("random-rdp", {"states": 30, "concentration": 5})
    exact = parameters(model)
    monkeypatch.setattr(module, "ARRAY_WORK", array_work)
    monkeypatch.setattr(module, "SEARCH_WORK", search_work)
    rough = parameters(model)
    assert rough.rho.low <= exact.rho.low <= rough.rho.high
    assert rough.mu.low <= exact.mu.low <= rough.mu.high
    figures = inspection(model, None)
    assert figures["distinguishability"] is None
    assert figures["distinguishability_at_least"] < figures["distinguishability_at_most"]
    assert "out of reach" in figures["notes"][0]


def test_the_minimal_transducer_merges_alike_states_and_drops_unreachable_ones():
    rows = [
        Transition(state, "go", "tick", float(state % 3 == 0), 1.0, (state + 1) % 12) for state in range(13)
    ]
    minimal = minimal_transducer(Model.from_transitions(rows, [(0, "tick", 1.0)]))
    assert list(minimal.states) == [0, 1, 2]
    assert len(minimal_transducer(pacframe.open_model("enemy-grid", {"p0": 0.5, "p1": 0.5})).states) == 4
    assert of("noisy-parity", m=5, bits=[3]).n == 9


@pytest.mark.parametrize("seed", range(5))
def test_minimising_keeps_the_value_and_leaves_states_that_differ(seed):
    random = np.random.default_rng(seed)
    target, pays = random.integers(12, size=(12, 2)), random.random(12) < 0.3
    model = Model.from_transducer(
        (0, 0),
        range(2),
        lambda state, action, _: (int(target[state[0], action]), (state[1] + 1) % 3),
        lambda state, action: {("o", float(pays[state[0]] and action)): 1.0},
    )
    found = parameters(model)
    assert found.n <= 12
    assert found.mu.low > -math.inf
    values = [each.start_value(pacframe.plan(each, horizon=30).values) for each in (model, found.transducer)]
    assert values[0] == pytest.approx(values[1])


def test_isomorphism_looks_at_edges_not_at_the_number_of_states():
    plain, resetting = (pacframe.open_model("rotating-bandit", {"reset": each}) for each in (False, True))
    assert isomorphism(plain, resetting) is None
    assert isomorphism(plain, pacframe.open_model("rotating-bandit", {"best": 0.6})) == {
        q: q for q in range(4)
    }
    assert (
        isomorphism(pacframe.open_model("first-step-bandit"), pacframe.open_model("malfunction-bandit"))
        is None
    )


def test_a_pdfa_keeps_first_observations_and_termination():
    maze = pacframe.open_model("t-maze")
    assert isomorphism(induced_mdp(exploration_pdfa(maze, 0.1)), maze)


def test_a_pomdp_is_refused():
    rows = [Transition(state, 0, "same", float(state), 0.5, to) for state in (0, 1) for to in (0, 1)]
    with pytest.raises(InputError, match="POMDP"):
        parameters(Model.from_transitions(rows, [(0, "same", 1.0)], partially_observable=True))


def test_tables_equal_the_papers_formulas():
    A, sigma, n, bound, R, rho, mu, eta = 2, 16, 8, 10, 3.0, 0.75, 0.2, 0.3
    gamma, epsilon, delta, p, e, ln = 0.9, 0.1, 0.05, 1 / 101, math.e, math.log
    problem = tables.Problem(TASK, A, sigma, n, R, ln(rho), ln(mu), ln(eta))

    def plain(table):
        return [math.exp(value) for value in table.values()]

    e1 = (1 - gamma) ** 3 * epsilon / (3 * R)
    e2 = (1 - p) * e1 / (A * n * sigma)
    d0 = delta / (2 * bound * (bound * sigma + sigma + 1))
    size = A * bound * sigma / (rho * eta)
    n1 = 22 * e * size / ((1 - p) * mu**2) * ln(704 * size / (mu**2 * p * d0**2))
    n2 = size / (0.9 * (1 - p) * e2**2) * ln(2 * (sigma + 1) / d0)
    assert plain(tables.table_1(problem, bound)) == pytest.approx([e1, e2, d0, n1, n2], rel=1e-9, abs=0)

    e0 = 0.9 * rho * eta * (1 - p) / A / (bound * sigma)
    scale = 16 / (e0 * (0.9 * mu) ** 2)
    n0 = e * scale * (ln(scale) + ln(32 * (1 - p) / p / d0**2))
    assert plain(tables.table_2(problem, bound, delta / 2)) == pytest.approx(
        [e0, d0, n0, n2], rel=1e-9, abs=0
    )
    assert n0 <= n1

    estimation = 13.31 * sigma**3 * A**3 * R**2 / (rho * eta * (1 - gamma) ** 6 * epsilon**2)
    ells = [
        24.2 * e * A * sigma / (rho * eta * mu**2),
        10.1 + ln(A * sigma**3 / (rho * eta * mu**2 * delta**4)),
        estimation * n**2,
        ln(8 * sigma / delta**2),
    ]
    assert plain(tables.table_3(problem)) == pytest.approx([*ells, max(ells)])

    d0 *= 2
    n0 = 24.2 * e * size / mu**2 * (8.96 + ln(size * bound / (mu**2 * d0**2)))
    n3 = estimation * bound**3 * ln(2 * (sigma + 1) / d0)
    assert plain(tables.table_4(problem, bound)) == pytest.approx([d0, n0, n3])
    assert math.exp(tables.algorithm_2_steps(problem, bound)) == pytest.approx(10 * bound * n3)


def test_the_steps_of_algorithm_1_are_close_under_the_sum_of_its_iterations():
    problem = tables.Problem(Task(Objective(discount=0.0), epsilon=1), 2, 2, 2, 1.0, 0.0, 0.0, 0.0)
    ell = math.ceil(math.exp(tables.table_3(problem)["ℓ"]))
    total = sum(map(action_limit, range(1, ell + 1)))
    assert 0.95 * total < math.exp(tables.algorithm_1_steps(problem)) < total


def test_costs_past_the_range_of_a_float_and_without_rewards():
    assert cost("rdp-1", TASK, pacframe.open_model("vanishing-chain", {"n": 300}), {})["log10_steps"] > 450
    barren = Model.from_transducer(0, [0], lambda *_: 0, lambda *_: {("o", 0.0): 1.0})
    assert 2 < cost("rdp-2", TASK, barren, {})["log10_steps"] < 5


def test_inspect_command(command):
    figures = json.loads(command("inspect", "enemy-grid", "--set", "m=2", "--horizon", 10, "--json").stdout)
    expected = {
        "n": 4,
        "reachability": 0.75,
        "distinguishability": 0.2,
        "determinism": 0.3,
        "optimal_value": 7,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    text = command("inspect", "river-swim").stdout
    assert "discount 0.95" in text
    assert "5, action 1: sees 5 and earns 0.05 with 0.6 → 5" in text


def test_budget_command(command):
    figures = json.loads(command("budget", "--recipe", "rdp-2", "enemy-grid", "--json").stdout)
    assert figures["log10_steps"] == pytest.approx(figures["table_4"]["log10_N₃′"] + math.log10(80))
    assert figures["log10_seconds"] == pytest.approx(figures["log10_steps"] - 7)
    text = command("budget", "--recipe", "rdp-1", "vanishing-chain", "--set", "n=300").stdout
    assert "e+5" in text
    assert "years" in text


def test_budget_names_bad_input(command):
    with pytest.raises(InputError, match="needs a model"):
        cost("rdp-2", TASK, None, {"states": 3})
    with pytest.raises(InputError, match="has 8 states"):
        cost("rdp-2", TASK, pacframe.open_model("enemy-grid"), {"max_states": 3})
    ran = command("budget", "--recipe", "markov", "--states", 2, "--actions", 2)
    assert ran.returncode == 2
    assert "no cost" in ran.stderr
