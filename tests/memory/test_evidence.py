import gymnasium
import numpy as np
import pytest
from attrs import evolve

import audit
import pacframe
from pacframe import Ending
from pacframe_automata.transducer import isomorphism, minimal_transducer
from pacframe_memory.corpus import Corpus
from pacframe_memory.evidence import Fit, load
from pacframe_memory.repairing import repair
from pacframe_memory.rerouting import Undo


def loss(result, model, **objective):
    return model.start_value(pacframe.plan(model, **objective).values) - pacframe.value(
        result.policy, model, **objective
    )


@pytest.mark.parametrize(
    ("name", "options", "objective", "steps"),
    [
        ("enemy-grid", {"m": 4}, {"discount": 0.95}, 8000),
        ("enemy-grid", {"m": 16}, {"discount": 0.95}, 40_000),
        ("rotating-bandit", {}, {"discount": 0.95}, 8000),
        ("rotating-bandit", {"reset": True}, {"discount": 0.95}, 30_000),
        ("cheat-bandit", {}, {"discount": 0.95}, 8000),
        ("malfunction-bandit", {"k": 5}, {"discount": 0.95}, 16_000),
        ("t-maze", {"n": 20}, {"horizon": 22}, 12_000),
        ("combination-lock", {}, {"horizon": 10}, 8000),
    ],
)
def test_the_minimal_automaton_and_an_optimal_policy_are_found(name, options, objective, steps):
    model = pacframe.open_model(name, options)
    result = pacframe.learn(model, max_steps=steps, epsilon=0.01, **objective)
    assert len(result.model.states) == len(minimal_transducer(model).states)
    assert isomorphism(result.model, minimal_transducer(model)) is not None
    assert loss(result, model, **objective) < 0.01


@pytest.mark.parametrize(
    ("name", "goal", "horizon", "steps"),
    [("mqtt", "crash", 10, 60_000), ("tcp", "crash", 10, 60_000), ("first_grid", "goal", 11, 60_000)],
)
def test_real_systems_are_solved_as_black_boxes(shared_models, name, goal, horizon, steps):
    model = pacframe.open_model(shared_models / f"{name}.dot", {"goal": goal})
    result = pacframe.learn(model, horizon=horizon, max_steps=steps)
    assert loss(result, model, horizon=horizon) <= 0.02
    assert result.witness


@pytest.mark.parametrize(
    ("package", "name", "keywords", "worth"),
    [
        ("popgym", "popgym-RepeatFirstEasy-v0", {"horizon": 51, "reward_range": (-1 / 51, 1 / 51)}, 1.0),
        ("minigrid", "MiniGrid-Empty-5x5-v0", {"horizon": 20, "return_range": (0, 1)}, 0.955),
    ],
)
def test_third_party_environments_are_solved(package, name, keywords, worth):
    pytest.importorskip(package, reason=f"{package} is not installed")
    agent = pacframe.learn(f"gym:{package}:{name}", max_steps=10_000, **keywords).policy.agent()
    environment = gymnasium.make(name)
    action, total, ended = agent.reset(environment.reset(seed=1)[0]), 0.0, False
    while not ended and agent.steps < keywords["horizon"]:
        observation, reward, ended, _, _ = environment.step(action)
        action, total = agent.step(observation, reward), total + reward
    assert total == pytest.approx(worth)


def test_a_markov_environment_costs_little_more_undeclared():
    undeclared = pacframe.learn("river-swim", horizon=20, markov=False)
    assert undeclared.certificate.status == "converged"
    assert undeclared.certificate.condition == "the learned memory is complete"
    assert undeclared.model.automaton.is_markov
    assert undeclared.certificate.episodes < 3 * pacframe.learn("river-swim", horizon=20).certificate.episodes


def test_a_budget_is_spent_looking_for_a_reward_before_the_run_converges_on_none():
    lock = pacframe.open_model("combination-lock", {"code": [2, 0, 1, 1, 2, 0, 2]})
    assert loss(pacframe.learn(lock, horizon=9, max_steps=100_000), lock, horizon=9) == 0


def test_a_learner_that_keeps_a_refuted_memory_ends_the_run():
    found = pacframe.learn("rotating-bandit", horizon=4, epsilon=0.3, learner="markov").certificate
    assert found.status == "incomplete"
    assert "keeps a memory that the data refute" in " ".join(found.notes)


@pytest.mark.parametrize("depth", [1, 4, 12])
def test_the_depth_of_the_first_guess_does_not_decide_the_answer(depth):
    result = pacframe.learn("enemy-grid", discount=0.9, max_steps=10_000, options={"learner.depth": depth})
    assert len(result.model.states) == 8


def test_an_adaptive_logger_is_not_mistaken_for_memory():
    """Its actions depend on the whole past, and the one-state bandit's rewards on none of it."""
    random, episodes = np.random.default_rng(0), []
    for _ in range(1500):
        steps, wins = [], 0
        for _ in range(12):
            arm = int(random.random() < (0.9 if wins % 3 else 0.2))
            won = random.random() < (0.3, 0.6)[arm]
            steps.append((arm, "same", float(won)))
            wins += won
        episodes.append(("same", steps, False))
    assert len(pacframe.fit(pacframe.Episodes.from_lists(episodes), horizon=12).model.states) == 1


def test_memory_that_shows_only_in_the_rewards_is_learned():
    model = pacframe.Model.from_transitions(
        [
            pacframe.Transition(side, arm, "same", reward, chance, side if reward == 1 else 1 - side)
            for side in (0, 1)
            for arm in (0, 1)
            for reward, chance in ((2.0, 0.8 if arm == side else 0.1), (1.0, 0.2 if arm == side else 0.9))
        ],
        [(0, "same", 1.0)],
    )
    assert loss(pacframe.learn(model, horizon=8, max_steps=10_000), model, horizon=8) < 0.01


def test_a_time_limit_that_a_log_does_not_mention_is_not_learned_as_a_counter():
    model = pacframe.open_model("enemy-grid", {"m": 2})
    log = audit.uniform_log(model, 9, 2000, seed=0, last_observations=False)
    result = pacframe.fit(evolve(log, ending=np.full(len(log), Ending.UNSTATED)), discount=0.9)
    assert len(result.model.states) == 4
    assert loss(result, model, discount=0.9) < 0.01


def test_a_last_row_without_a_terminated_column_still_teaches_the_cue():
    model = pacframe.open_model("t-maze", {"n": 3})
    log = audit.uniform_log(model, 9, 1000, seed=0)
    log.observation[log.offsets[1:] - 1] = pacframe.UNKNOWN
    result = pacframe.fit(evolve(log, ending=np.full(len(log), Ending.UNSTATED)), horizon=5)
    assert loss(result, model, horizon=5) == pytest.approx(0)


def test_outgrowing_the_state_limit_ends_with_a_message_and_a_policy():
    options = {"m": 8, "learner.state_limit": 6}
    result = pacframe.learn("enemy-grid", discount=0.9, options=options)
    assert result.certificate.status == "incomplete"
    assert "state_limit" in " ".join(result.certificate.notes)
    assert result.certificate.lower <= pacframe.value(
        result.policy, "enemy-grid", discount=0.9, options={"m": 8}
    )
    log = audit.uniform_log(pacframe.open_model("enemy-grid", {"m": 8}), 12, 2000, seed=0)
    result = pacframe.fit(log, discount=0.9, options={"learner.state_limit": 6})
    assert len(result.model.states) <= 6
    assert "state_limit" in " ".join(result.certificate.notes)


@pytest.mark.parametrize("seed", range(4))
def test_moves_and_their_undoing_keep_the_tables_equal_to_a_recount(seed):
    model = pacframe.open_model("random-rdp", {"seed": seed, "states": 5})
    corpus = Corpus.of(audit.uniform_log(model, 8, 400, seed))
    states = corpus.states_under(pacframe.Automaton.markov(model.actions, model.observations))
    fit, recount = Fit.empty(corpus, 40), Fit.empty(corpus, 40)
    load(corpus.text, fit, states, 40)
    assert sum(repair(corpus.text, fit, Undo.of(fit), Fit.empty(corpus, 40), 8, True) for _ in range(3)) > 0
    load(corpus.text, recount, fit.state, 40)
    for name in ("state", "counts", "totals", "entries", "entry_totals", "incoming"):
        np.testing.assert_array_equal(getattr(fit, name), getattr(recount, name), err_msg=name)


def test_a_lock_that_only_ends_a_cost_is_opened_and_the_budget_is_not_used_up():
    code = [1, 2, 0, 2, 1, 1, 0]
    transitions = [
        pacframe.Transition(
            at, action, "dial", -1.0, 1.0, 0 if action != right else at + 1 if at < 6 else None
        )
        for at, right in enumerate(code)
        for action in range(3)
    ]
    model = pacframe.Model.from_transitions(transitions, [(0, "dial", 1.0)])
    result = pacframe.learn(model, horizon=15, epsilon=0.5, max_steps=1e6)
    assert loss(result, model, horizon=15) == pytest.approx(0)
    assert result.certificate.steps < 300_000


def test_observations_that_never_repeat_get_a_note():
    stamped = [(f"#{at}", [("a", f"#{at} ok", 0.0)], True) for at in range(100)]
    result = pacframe.fit(pacframe.Episodes.from_lists(stamped), horizon=1)
    assert any("hardly ever repeat" in note for note in result.certificate.notes)


def test_a_counter_that_shows_only_after_a_run_of_steps_is_learned_from_a_log():
    def outcomes(stock, action):
        if action == "buy":
            return {("bought", -0.2): 1.0}
        return {("sale", 1.0): 0.6, ("none", 0.0): 0.4} if stock else {("none", 0.0): 1.0}

    def following(stock, action, seen):
        return min(5, stock + 3) if action == "buy" else stock - (seen == "sale")

    model = pacframe.Model.from_transducer(0, ["buy", "sell"], following, outcomes)
    result = pacframe.fit(audit.uniform_log(model, 20, 20_000, seed=0), horizon=20, reward_range=(-0.2, 1))
    assert len(result.model.states) == 6
    assert loss(result, model, horizon=20) < 0.1


def test_a_decoy_does_not_end_the_search_for_a_declared_reward():
    code = [2, 0, 1, 2, 2]

    def outcomes(at, action):
        return {
            ("quit", 0.1) if action == 3 else ("open", 1.0) if (at, action) == (4, 2) else ("-", 0.0): 1.0
        }

    def following(at, action, seen):
        return None if seen != "-" else at + 1 if action == code[at] else 0

    model = pacframe.Model.from_transducer(0, range(4), following, outcomes)
    for seed in range(3):
        assert loss(pacframe.learn(model, horizon=10, max_steps=1e6, seed=seed), model, horizon=10) < 0.01


def test_running_out_of_memory_ends_with_the_best_result_so_far():
    class Hungry:
        def learn(self, view):
            if view.round > 1:
                raise MemoryError
            return pacframe.Model.from_counts(view.data.counts)

    found = pacframe.learn("enemy-grid", horizon=5, learner=Hungry()).certificate
    assert (found.status, found.notes[-1]) == ("incomplete", "Stopped, since the memory ran out.")


def test_states_are_merged_across_hundreds_of_observations():
    model = pacframe.open_model("enemy-grid", {"m": 40})
    result = pacframe.fit(audit.uniform_log(model, 60, 5000, seed=0), horizon=60)
    assert 80 <= len(result.model.states) < 90  # of 161 observations
