"""What a newcomer tries first either works or gets a message that names the cause."""

import itertools
import json

import gymnasium
import numpy as np
import pytest

import pacframe


class Paying:
    def __init__(self, reward, **ranges):
        self.spec, self.reward = pacframe.Spec([0], [0], markov=True, **ranges), reward

    def reset(self, seed):
        return 0

    def step(self, action):
        return 0, self.reward, False


def test_compiling_is_not_charged_to_max_seconds(monkeypatch):
    clock = itertools.count(step=100)
    now = [0]
    monkeypatch.setattr("pacframe.running.meter.monotonic", lambda: now.append(next(clock)) or now[-1])
    monkeypatch.setattr("pacframe.running.meter.compiling_seconds", lambda: now[-1])
    assert pacframe.learn("river-swim", horizon=2, max_seconds=60, max_steps=100).certificate.steps == 100


@pytest.mark.parametrize(
    ("reward", "ranges"), [(-0.6, {"reward_range": (-0.6, 2)}), (0.1, {"return_range": (0, 1)})]
)
def test_float32_rounding_is_within_a_declared_range(reward, ranges):
    found = pacframe.learn(Paying(np.float32(reward), **ranges), horizon=10, epsilon=0.3).certificate
    assert found.status == "certified"
    assert found.lower - 1e-12 <= 10 * reward <= found.upper


def test_a_reward_just_outside_its_range_is_shown_in_full():
    with pytest.raises(pacframe.DeclarationError, match=r"reward 1\.000001, outside"):
        pacframe.learn(Paying(1.000001, reward_range=(0, 1)), horizon=1)


def test_a_run_that_can_prove_no_lower_bound_is_refused():
    keywords = {"horizon": 2, "epsilon": 0.3, "evaluator": "confidence-set"}
    with pytest.raises(pacframe.InputError, match="would never stop"):
        pacframe.learn("river-swim", markov=False, **keywords)
    assert pacframe.learn("river-swim", **keywords).certificate.status == "certified"


def test_a_failure_mentions_resuming_only_if_the_run_is_saved(tmp_path, world):
    for out in (None, tmp_path):
        with pytest.raises(pacframe.EnvironmentFailed) as failed:
            pacframe.learn(world("Corridor")(5), horizon=4, out=out)
        assert ("--resume" in str(failed.value)) == bool(out)


class Glitching:
    """Its step number `at` gives the `odd` reply."""

    def __init__(self, odd=None, at=0, seeded=False):
        self.spec = pacframe.Spec(["a", "b"], markov=True, reward_range=(0, 1), seeded=seeded)
        self.odd, self.at, self.steps = odd, at, 0

    def reset(self, seed):
        return "idle"

    def step(self, action):
        self.steps += 1
        if self.steps == self.at and isinstance(self.odd, Exception):
            raise self.odd
        return self.odd if self.steps == self.at else ("ok", float(action == "a"), False)


@pytest.mark.parametrize("seeded", [False, True])
@pytest.mark.parametrize("at", [1, 303])
@pytest.mark.parametrize(
    "odd", [("\udcff", 0, False), (np.nan, 0, False), (object(), 0, True), ("ok", np.nan, False), "ok"]
)
def test_an_unusable_reply_loses_nothing(tmp_path, odd, at, seeded):
    keywords = {"horizon": 4, "epsilon": 0.001, "max_steps": 600, "out": tmp_path}
    with pytest.raises(pacframe.InputError, match="--resume") as failed:
        pacframe.learn(Glitching(odd, at, seeded), **keywords)
    assert failed.value.result.certificate.steps == at - 1
    assert pacframe.load_result(tmp_path).certificate == failed.value.result.certificate
    mended = Glitching(seeded=seeded)
    steps = pacframe.learn(mended, resume=True, **keywords).certificate.steps
    assert steps > at
    assert seeded or steps == at - 1 + mended.steps


def test_a_failure_that_quotes_undecoded_bytes_is_saved(tmp_path):
    with pytest.raises(pacframe.EnvironmentFailed):
        pacframe.learn(Glitching(OSError("got \udcff"), 3), horizon=4, out=tmp_path)
    assert "got \\udcff" in pacframe.load_result(tmp_path).certificate.notes[-1]


def test_the_command_prints_its_result_after_an_unusable_reply(cli):
    status, output, errors = cli(
        "learn", f"{__file__}:Glitching", "--set", "at=9", "--horizon", 4, "--out", "run", "--json"
    )
    assert (status, json.loads(output)["steps"]) == (2, 8)
    assert "--resume" in errors


@pytest.mark.parametrize("goal", ["crash", "CRASH"])
def test_a_goal_that_was_never_reached_lists_what_was_seen(world, goal):
    device = pacframe.black_box(world("Broker")(), ["connect", "publish"], goal)
    notes = pacframe.learn(device, horizon=4, markov=True, max_steps=200).certificate.notes
    assert any("'broker crashed'" in note for note in notes) == (goal == "CRASH")


def test_a_file_without_a_name(worlds_file):
    with pytest.raises(pacframe.InputError, match=r"worlds\.py:NAME"):
        pacframe.learn(str(worlds_file), horizon=2)


@pytest.mark.parametrize("first", [0, (0, {})])
def test_the_old_gym_interface(first):
    class Old(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(2)

        def reset(self, seed=None):
            return first

        def step(self, action):
            return 0, 0.0, False, {}

    with pytest.raises(pacframe.InputError, match="old Gym interface"):
        pacframe.learn(Old(), horizon=2, max_steps=10)


def test_a_folder_of_a_run_opens_as_its_model(tmp_path):
    learned = pacframe.learn("river-swim", horizon=5, max_steps=200, out=tmp_path).model
    assert pacframe.open_model(str(tmp_path)).visits.tolist() == learned.visits.tolist()


def test_all_missing_columns_are_named_at_once(tmp_path):
    (tmp_path / "log.csv").write_text("episode,observation,aktion,payoff_eur\n1,a,x,0\n")
    with pytest.raises(pacframe.InputError, match=r"no column 'action' or 'reward'.*action=aktion"):
        pacframe.fit(tmp_path / "log.csv", horizon=1)


def test_declared_actions_are_a_list(tmp_path, cli):
    (tmp_path / "log.csv").write_text('episode,observation,action,reward\n1,a,"(0, 1)",0\n')
    with pytest.raises(pacframe.InputError, match="actions must be a list"):
        pacframe.fit(tmp_path / "log.csv", horizon=1, actions="left,right")
    cli("fit", "log.csv", "--horizon", 1, "--markov", "--actions", "(0, 1), (1,0),stay", "--out", "run")
    assert list(pacframe.load_policy(tmp_path / "run").automaton.actions) == [(0, 1), (1, 0), "stay"]


def test_the_range_of_a_discount():
    assert pacframe.Objective(discount=0).gamma == 0
    with pytest.raises(pacframe.InputError, match="at least 0 and below 1"):
        pacframe.Objective(discount=1)
