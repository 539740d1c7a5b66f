"""Ways in which a run could count, play or return what it should not."""

import random

import pytest
from attrs import frozen

import pacframe
from pacframe import Bound, Evaluation, Recipe, Spec


class Coin:
    """Ignores reset's seed, and draws from the generator that it was made with."""

    spec = Spec([0], [0], markov=True, reward_range=(0, 1))

    def __init__(self, stream, chance=0.5):
        self.dice, self.chance = random.Random(stream), chance

    def reset(self, seed):
        return 0

    def step(self, action):
        return 0, float(self.dice.random() < self.chance), False


class TwoSteps:
    """Has no mask at first, and then forbids action 0. The steps pay `rewards`."""

    def __init__(self, rewards=(1.0, 0.0), floor=0):
        self.spec, self.rewards = Spec([0, 1], [0, 1], markov=True, return_range=(floor, 1)), rewards

    def reset(self, seed):
        self.steps = 0
        return 0

    def mask(self):
        return [False, True] if self.steps else None

    def step(self, action):
        assert action == 1 or not self.steps
        self.steps += 1
        return 1, self.rewards[self.steps - 1], self.steps == 2


def sitting(environment, folder, horizon, episodes):
    keywords = {"epsilon": 0.001, "recipe": "search", "out": folder, "resume": True}
    return pacframe.learn(environment, horizon=horizon, max_episodes=episodes, **keywords).certificate


@pytest.mark.parametrize("horizon", [1, 150, 1500])
def test_a_stream_that_restarts_in_each_sitting_is_refused(tmp_path, files, horizon):
    sitting(Coin(0), tmp_path, horizon, 30)
    before = files(tmp_path)
    with pytest.raises(pacframe.InputError, match="counted twice"):
        sitting(Coin(0), tmp_path, horizon, 60)
    assert files(tmp_path) == before


def test_a_restarted_stream_is_found_from_the_journal_alone(tmp_path):
    def interrupt(episodes, _):
        if episodes > 30:
            raise KeyboardInterrupt

    with pytest.raises(pacframe.Interrupted):
        pacframe.learn(Coin(0), horizon=1, out=tmp_path, on_play=interrupt)
    with pytest.raises(pacframe.InputError, match="counted twice"):
        pacframe.learn(Coin(0), horizon=1, resume=tmp_path)


@pytest.mark.parametrize("chance", [0.5, 0.01, 0])
def test_fresh_entropy_resumes(tmp_path, chance):
    for number in range(1, 6):
        assert sitting(Coin(number, chance), tmp_path, 1, 50 * number).episodes == 50 * number


@pytest.mark.parametrize("recipe", ["search", "markov"])
def test_a_late_mask_is_obeyed_in_play_and_by_the_returned_policy(recipe):
    result = pacframe.learn(TwoSteps(), horizon=2, epsilon=0.2, recipe=recipe)
    agent = result.policy.agent()
    agent.reset(0)
    assert (result.certificate.status, agent.step(1, 1.0)) == ("certified", 1)


def test_a_forfeit_in_sim_all_keeps_to_the_declared_floor():
    options = {"evaluator.repetitions": 2, "evaluator.copies": 100}
    result = pacframe.learn(TwoSteps((0.0, 1.0), 0.5), horizon=2, recipe="horizon-free", options=options)
    assert result.refutation is None
    assert result.estimates.min() == 0.5


@frozen
class Boasting:
    def advance(self, view, state, played):
        return Evaluation([[1.0, 1.0]], optimum=Bound(0.0))


def test_a_check_proves_nothing():
    recipe = Recipe("checked", "", "idle", "markov", "greedy", (), checks=(Boasting,))
    found = pacframe.learn(Coin(0), horizon=1, recipe=recipe, max_episodes=10).certificate
    assert (found.status, found.lower, found.upper) == ("incomplete", 0, 1)


@pytest.mark.parametrize(
    "keywords",
    [
        {"recipe": Recipe("one-sided", "", "frontier", "markov", "greedy", ("monte-carlo",))},
        {"recipe": Recipe("one-sided", "", "idle", "markov", "greedy", ("monte-carlo",))},
        {"evaluator": "monte-carlo", "policy_class": "given", "options": {"given.policies": [[0]]}},
    ],
)
def test_a_run_that_cannot_bound_the_optimum_ends(keywords):
    def watch(episodes, _):
        assert episodes < 20_000

    found = pacframe.learn(Coin(0), horizon=1, on_play=watch, **keywords).certificate
    assert (found.status, found.upper) == ("incomplete", 1)


class Seesaw:
    """Every legal return is 0. Quitting is masked, though not until after the first step."""

    spec = Spec(["go", "quit"], ["s", "t", "u"], markov=True, return_range=(-1, 1))
    dice = random.Random()

    def reset(self, seed):
        if seed is not None:
            self.dice.seed(seed)
        self.at, self.steps = "s" if self.dice.random() < 0.8 else "u", 0
        return self.at

    def mask(self):
        return [True, self.at != "s"] if self.steps else None

    def step(self, action):
        if (self.at, action) == ("s", "quit"):
            return "s", -1.0, True
        self.at, self.steps = "t" if self.at == "s" else "s", self.steps + 1
        return self.at, 5.0 if self.at == "t" else -5.0, False


@pytest.mark.parametrize("seed", range(10))
def test_a_masked_action_says_nothing_of_what_a_state_can_earn(seed):
    assert (
        pacframe.learn(Seesaw(), horizon=4, epsilon=0.1, seed=seed, max_episodes=5000).certificate.upper >= 0
    )
