import numpy as np
import pytest
from attrs import evolve, frozen

import pacframe
from pacframe import Ending, Episodes, InputError, Model, Need, Policy, Request, Transition
from pacframe.sources import open_environment
from pacframe_automata.explorers import action_limit
from pacframe_automata.learners import AdaCT, adact_model
from pacframe_automata.pdfa import induced_mdp, learn_pdfa
from pacframe_automata.transducer import isomorphism, minimal_transducer

GRID = pacframe.open_model("enemy-grid", {"m": 2})


def optimum(model, **objective):
    return model.start_value(pacframe.plan(model, **objective).values)


def assert_optimal_and_honest(result, model, **objective):
    best, value, found = (
        optimum(model, **objective),
        pacframe.value(result.policy, model, **objective),
        result.certificate,
    )
    assert value == pytest.approx(best, abs=1e-5)
    assert found.lower - 1e-9 <= value <= found.upper + 1e-5


def uniform_log(model, episodes, p=0.1, length=1000, policy=None, random_share=0.0):
    simulator = open_environment(model, {}, pacframe.Objective(discount=0.9))
    policy = policy or Policy.constant(model.actions, model.observations)
    return simulator.play(Request(policy, episodes, length, random_share, p), seed=0)


def recording(learner, seen):
    @frozen
    class Recording:
        needs = frozenset({Need.HISTORIES, Need.UNIFORM_EXPLORATION})

        def learn(self, view):
            seen.append((view.phase, view.data.episodes))
            return learner.learn(view)

    return Recording()


@pytest.mark.parametrize(
    ("name", "options", "steps"),
    [
        ("enemy-grid", {"m": 4}, 4e6),
        ("rotating-bandit", {}, 2e6),
        ("rotating-bandit", {"reset": True, "k": 2}, 1e6),
        ("cheat-bandit", {}, 2e6),
        ("malfunction-bandit", {"k": 2}, 2e6),
        ("first-step-bandit", {}, 2e5),
    ],
)
def test_algorithm_2_recovers_the_automaton_and_an_optimal_policy(name, options, steps):
    true = minimal_transducer(pacframe.open_model(name, options))
    result = pacframe.learn(true, recipe="rdp-2", max_states=len(true.states), max_steps=steps, discount=0.9)
    assert isomorphism(result.model, true)
    assert_optimal_and_honest(result, true, discount=0.9)
    assert result.certificate.status != "certified"
    assert 0.95 * steps <= result.certificate.steps <= steps


@pytest.mark.parametrize(
    "model", [GRID, pacframe.open_model("rotating-bandit", {"k": 2})], ids=["grid", "bandit"]
)
def test_algorithm_1_streams_policies_up_to_an_optimal_one(model):
    results = list(pacframe.iterate(model, recipe="rdp-1", max_steps=5e6, discount=0.9))
    assert all(len(result.model.states) <= ell for ell, result in enumerate(results, 1))
    assert pacframe.value(results[0].policy, model, discount=0.9) < optimum(model, discount=0.9) - 1
    assert_optimal_and_honest(results[-1], model, discount=0.9)


def test_algorithm_1_plays_exactly_k_fresh_actions_an_iteration():
    seen = []
    pacframe.learn(GRID, recipe="rdp-1", learner=recording(AdaCT(), seen), max_steps=100_000, discount=0.9)
    assert [action_limit(ell) for ell in (1, 2)] == [22, 919]
    for ell, (phase, episodes) in enumerate(seen[:-1], 1):
        assert (phase.state_bound, phase.forget) == (ell, True)
        assert episodes.steps + (episodes.ending == Ending.STOPPED).sum() == action_limit(ell)
    assert episodes.lengths.mean() == pytest.approx(10 * ell, rel=0.15)


def test_an_unfinished_iteration_does_not_replace_a_finished_one():
    steps = (sum(map(action_limit, range(1, 6))) + 2_000) / 0.95
    *_, finished, cut_short = pacframe.iterate(GRID, recipe="rdp-1", max_steps=int(steps), discount=0.9)
    assert len(cut_short.rounds) == 6
    assert cut_short.model is finished.model


@pytest.mark.parametrize("budget", [{"max_steps": 1}, {"max_steps": 30}, {"max_episodes": 1}])
@pytest.mark.parametrize("learner", ["adact", "window", "history-clustering"])
def test_a_policy_comes_back_even_without_a_complete_episode(budget, learner):
    result = pacframe.learn(GRID, recipe="rdp-1", learner=learner, discount=0.9, **budget)
    assert result.certificate.status == "incomplete"
    assert result.certificate.lower <= pacframe.value(result.policy, GRID, discount=0.9)


@pytest.mark.parametrize(("declared", "recipe"), [({}, "rdp-1"), ({"max_states": 4}, "rdp-2")])
def test_naming_adact_selects_a_recipe_and_a_missing_budget_is_explained(declared, recipe):
    keywords = {"learner": "adact", "discount": 0.9, **declared}
    assert pacframe.learn(GRID, max_steps=500, **keywords).provenance["recipe"] == recipe
    with pytest.raises(InputError, match=r"never stops.*--max-steps.*10\^\d+ steps.*'memory'"):
        pacframe.learn(GRID, **keywords)


@pytest.mark.parametrize(
    "keywords", [{"recipe": "rdp-1"}, {"recipe": "rdp-2"}, {"recipe": "rdp-2", "explorer": "uniform"}]
)
def test_one_seed_gives_every_learner_the_same_episodes(keywords):
    played = []
    for learner in ("adact", "window"):
        seen = []
        spy = recording(pacframe.make("learner", learner), seen)
        pacframe.learn(GRID, learner=spy, max_states=4, max_steps=400_000, discount=0.9, **keywords)
        played.append(np.concatenate([episodes.observation for _, episodes in seen]))
    assert np.array_equal(*played)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    keywords = {"recipe": "rdp-1", "max_steps": 50_000, "discount": 0.9}
    rounds = pacframe.iterate(GRID, out=tmp_path / "run", **keywords)
    next(rounds), next(rounds), rounds.close()
    resumed, unbroken = (
        pacframe.learn(GRID, resume=tmp_path / "run", **keywords),
        pacframe.learn(GRID, **keywords),
    )
    assert resumed.rounds == unbroken.rounds
    assert resumed.policy.fingerprint == unbroken.policy.fingerprint


def test_a_horizon_does_not_split_states_by_depth():
    result = pacframe.learn(GRID, recipe="rdp-2", max_states=20, max_steps=300_000, horizon=6)
    assert isomorphism(result.model, GRID)
    assert_optimal_and_honest(result, GRID, horizon=6)


def test_first_observations_termination_and_negative_rewards():
    maze = pacframe.open_model("t-maze", {"n": 1})
    result = pacframe.learn(maze, recipe="rdp-2", max_states=6, max_steps=100_000, discount=0.9)
    assert isomorphism(result.model, maze)
    assert_optimal_and_honest(result, maze, discount=0.9)


def test_a_declared_markov_process_can_be_certified():
    model = pacframe.open_model("random-mdp", {"states": 3, "actions": 2, "termination": 0.2, "seed": 1})
    result = pacframe.learn(model, learner="adact", max_states=3, max_steps=2e6, horizon=4, epsilon=0.1)
    assert result.certificate.status == "certified"
    assert result.certificate.lower <= pacframe.value(result.policy, model, horizon=4)
    assert optimum(model, horizon=4) <= result.certificate.upper


@pytest.mark.parametrize("max_states", [1, 2])
def test_states_with_different_legal_actions_never_merge(max_states):
    rows = [Transition("a", "x", "b", 1.0, 1.0, "b"), Transition("b", "y", "a", -1.0, 1.0, "a")]
    model = Model.from_transitions(rows, [("a", "a", 1.0)])
    result = pacframe.learn(model, recipe="rdp-2", max_states=max_states, max_steps=100, horizon=5)
    assert pacframe.value(result.policy, model, horizon=5) == 1
    assert any("too small" in note for note in result.certificate.notes) == (max_states == 1)


def test_a_stepwise_environment_with_no_finite_automaton_is_never_certified():
    found = pacframe.learn("counter", recipe="rdp-1", max_steps=20_000, horizon=8).certificate
    assert found.status == "incomplete"
    assert found.lower <= 0.9 * 8 <= found.upper


def test_the_learners_model_is_the_mdp_that_its_pdfa_induces():
    log = uniform_log(GRID, 20_000, p=0.3)
    symbols = list(
        zip(
            log.action.tolist(),
            (log.observations[s] for s in log.observation),
            log.reward.tolist(),
            strict=True,
        )
    )
    strings = [symbols[begin:end] for begin, end in zip(log.offsets, log.offsets[1:], strict=False)]
    model, induced = adact_model(log, 4, 0.05), induced_mdp(learn_pdfa(strings, 4))
    assert isomorphism(model, induced)
    assert optimum(model, horizon=9) == pytest.approx(optimum(induced, horizon=9))


def test_the_same_graph_gives_the_same_automaton():
    fingerprints = {
        adact_model(uniform_log(GRID, size), 4, 0.05).automaton.fingerprint for size in (20_000, 40_000)
    }
    assert len(fingerprints) == 1


def test_the_policy_follows_the_edge_for_what_happened_and_the_projection_fills_gaps():
    def episode(first, then):
        return "o", [(first, "o", 0.0), (then, "paid", float(first == then))], True

    log = Episodes.from_lists(
        [episode("a", "a"), episode("a", "b")] * 600 + [episode("b", "a"), episode("b", "b")] * 400, "abc"
    )
    policy = pacframe.plan(adact_model(log, 3, 0.05), horizon=2).policy
    assert [policy.action(policy.advance(policy.start("o"), first, "o"), 1) for first in "abc"] == [
        "a",
        "b",
        "a",
    ]


def test_an_episode_that_met_the_hard_stop_does_not_shape_the_automaton():
    log = uniform_log(GRID, 20_000)
    assert adact_model(evolve(log, ending=np.full(len(log), Ending.BUDGET)), 4, 0.05).automaton.size == 1


@pytest.mark.parametrize(("shape", "bound"), [({"p": 0.1}, 4), ({"p": 0.0, "length": 8}, None)])
def test_fit_on_a_log_of_uniform_exploration(shape, bound):
    log = uniform_log(GRID, 25_000, **shape)
    result = pacframe.fit(log, learner="adact", max_states=bound, discount=0.9, reward_range=(0, 1))
    assert_optimal_and_honest(result, GRID, discount=0.9)


def test_fit_refuses_a_log_of_another_policy():
    clever = uniform_log(GRID, 2_000, policy=pacframe.plan(GRID, discount=0.9).policy, random_share=0.5)
    with pytest.raises(InputError, match="not uniformly random"):
        pacframe.fit(clever, learner="adact", max_states=4, discount=0.9)


def test_history_clustering_solves_a_short_grid_and_not_a_long_one():
    def loss(m):
        grid = pacframe.open_model("enemy-grid", {"m": m})
        keywords = {"recipe": "rdp-2", "explorer": "uniform", "max_states": 2 * m, "max_steps": 600_000}
        result = pacframe.learn(grid, learner="history-clustering", horizon=12, **keywords)
        return 0.7 * 12 - pacframe.value(result.policy, grid, horizon=12)

    assert loss(2) == pytest.approx(0, abs=1e-9)
    assert loss(10) > 0.5


@pytest.mark.parametrize(("k", "value"), [(1, 1.5), (3, 1.5), (4, 4.0)])
def test_a_window_solves_the_maze_only_if_it_reaches_the_cue(k, value):
    maze = pacframe.open_model("t-maze", {"n": 2})
    keywords = {"recipe": "rdp-2", "max_states": 8, "max_steps": 2_000, "options": {"learner.k": k}}
    result = pacframe.learn(maze, learner="window", horizon=4, **keywords)
    assert pacframe.value(result.policy, maze, horizon=4) == pytest.approx(value)
