import json
import math
import os
import signal
import subprocess
import sys

import pytest

import pacframe

RIVER = ("learn", "river-swim", "--horizon", 10)
BROKER = ("learn", "worlds.py:broker", "--markov", "--horizon", 4)


@pytest.mark.parametrize(
    "budget", [{"max_steps": n} for n in (1, 7, 501)] + [{"max_episodes": n} for n in (1, 37)]
)
@pytest.mark.parametrize("objective", [{"horizon": 8}, {"discount": 0.8}])
def test_budgets_hold_and_the_counts_are_the_real_ones(world, budget, objective):
    corridor = world("Corridor")()
    found = pacframe.learn(corridor, **budget, **objective).certificate
    assert (found.steps, found.episodes) == (corridor.steps, corridor.resets)
    assert found.steps <= budget.get("max_steps", math.inf)
    assert found.episodes <= budget.get("max_episodes", math.inf)


def test_max_seconds_ends_a_run_within_an_episode(world, monkeypatch):
    device = world("Broker")()
    for module in ("meter", "player"):  # a second a step
        monkeypatch.setattr(f"pacframe.running.{module}.monotonic", lambda: float(device.steps))
    box = pacframe.black_box(device, ["connect", "leave"], goal="crash")
    found = pacframe.learn(box, markov=True, horizon=100, max_seconds=250).certificate
    assert (found.status, found.steps, device.steps) == ("incomplete", 250, 250)


@pytest.mark.parametrize(
    ("goal", "observation", "reached"),
    [
        ("crash", "c1_crash__closed", True),
        ("crash", b"crash\r\n", True),
        ("crash", ["ok", {"log": "a crash"}], True),
        ("crash", {"crash": True}, True),
        ("crash", {"crash": False}, False),
        ("crash", None, False),
        (5, 500, False),
        ([1, 2], (1, 2), True),
        (["crash", "hang"], "it hangs", True),
        ({500, 503}, 503, True),
        (["crash", "hang"], "ok", False),
        (("cell", "door"), ("cell", "wall"), False),
        (lambda code: code >= 500, 503, True),
    ],
)
def test_what_reaches_a_goal(goal, observation, reached):
    class Device:
        reset = step = staticmethod(lambda *_: observation)

    assert pacframe.black_box(Device(), ["a"], goal).step("a") == (observation, float(reached), reached)


def test_a_black_box_refuses_what_cannot_be_one(world):
    device = world("Broker")()
    for arguments in (
        (object(), ["a"], "x"),
        (device, "ab", "x"),
        (device, 3, "x"),
        (device, [], "x"),
        (device, "a", ""),
    ):
        with pytest.raises(pacframe.InputError):
            pacframe.black_box(*arguments)


@pytest.mark.usefixtures("worlds_file")
def test_a_tester_gets_bounds_the_shortest_sequence_and_the_episodes(cli, tmp_path):
    status, out, _ = cli(*BROKER, "--epsilon", 0.2, "--out", "run")
    assert status == 0
    assert "probability of reaching crash within 4 steps" in out
    assert "a device may print" not in out
    result = pacframe.load_result(tmp_path / "run")
    assert result.witness == ("connect", "publish")
    assert "connect publish" in out.replace(",", "").replace(" →", "")
    assert result.certificate.lower <= 0.875 <= result.certificate.upper
    assert pacframe.read_log(tmp_path / "run" / "episodes.csv").steps == result.certificate.steps


@pytest.mark.usefixtures("worlds_file")
def test_a_failing_device_exits_1_with_the_best_result(cli, tmp_path):
    status, out, err = cli(*BROKER, "--set", "fail_at=90", "--out", "run", "--json")
    assert status == 1
    assert "ConnectionError: no answer (worlds.py, line" in err
    assert json.loads(out)["steps"] == pacframe.load_result(tmp_path / "run").certificate.steps == 90


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal and signals")
def test_ctrl_c_under_the_progress_bar_exits_130_with_the_best_result(worlds_file, tmp_path):
    screen, terminal = os.openpty()
    arguments = (*BROKER, "--set", "delay=0.001", "--epsilon", 0.001, "--out", "run", "--json")
    with subprocess.Popen(
        [sys.executable, "-m", "pacframe", *map(str, arguments)],
        cwd=worlds_file.parent,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        os.close(terminal)
        shown = b""
        while b"bounds [" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        printed = json.loads(process.communicate(timeout=120)[0])
    os.close(screen)
    assert process.returncode == 130
    assert "━" in shown.decode(errors="ignore")
    assert printed["status"] == "incomplete"
    assert printed["steps"] == pacframe.load_result(tmp_path / "run").certificate.steps > 0


@pytest.mark.usefixtures("worlds_file")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*RIVER, "--epsilon", 0), "epsilon must be"),
        ((*RIVER, "--epsilon", "nan"), "epsilon must be"),
        ((*RIVER, "--delta", 1), "delta must be"),
        ((*RIVER, "--discount", 0.9), "both were"),
        (RIVER[:2], "neither was"),
        ((*RIVER, "--max-steps", "many"), "--max-steps"),
        ((*RIVER, "--max-steps", 2.5), "max_steps must be"),
        ((*RIVER, "--max-seconds", -1), "max_seconds must be"),
        ((*RIVER, "--seed", -1), "seed must be"),
        ((*RIVER, "--workers", 0), "workers must be"),
        ((*RIVER, "--set", "colour"), "NAME=VALUE"),
        ((*RIVER, "--learner", "markow"), "Did you mean 'markov'"),
        ((*RIVER, "--resume"), "needs the run's folder"),
        ((*RIVER, "--out", "worlds.py"), "Cannot use worlds.py"),
        ((*RIVER, "--return-range", 1, 0), "low ≤ high"),
        (("learn", "river-swam", "--horizon", 5), "Did you mean 'river-swim'"),
        (("learn", "gym:CartPole-v1", "--horizon", 5, "--max-steps", 9), "continuous"),
        (("learn", "worlds.py:Corridor", "--horizon", 8, "--reward-range", 0, 0.5), "outside the range"),
        (("learn", "worlds.py:Broker", "--horizon", 8), "black_box"),
        (("learn", "broken.json", "--horizon", 5), "broken.json"),
        (("learn", "worlds.py:Corridor", "--horizon", 8, "--set", "port=1"), "port"),
        ((*BROKER, "--workers", 2), "takes no seed"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, tmp_path, arguments, message):
    (tmp_path / "broken.json").write_text('{"states": [')
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert err.count("Error:") == 1
    assert message in err


@pytest.mark.parametrize("reward", [math.nan, None, "much"])
def test_a_reward_that_is_no_number_is_refused(world, reward):
    class Odd(world("Corridor")):
        def step(self, action):
            return super().step(action)[0], reward, False

    with pytest.raises(pacframe.InputError, match=r"not a (finite )?number"):
        pacframe.learn(Odd(), horizon=3)


def test_a_mask_must_follow_from_the_observation(world):
    class Moody(world("Corridor")):
        def mask(self):
            return [True, True, self.steps < 20]

    with pytest.raises(pacframe.InputError, match="mask differs"):
        pacframe.learn(Moody(), horizon=8)


def test_a_truncated_policy_file_is_refused(tmp_path):
    pacframe.learn("river-swim", horizon=5, max_steps=50, out=tmp_path)
    path = tmp_path / "policy.json"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(pacframe.InputError, match=r"policy\.json"):
        pacframe.load_policy(path)


@pytest.mark.quick
def test_help_imports_neither_numpy_nor_numba(command):
    ended = command("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert ended.returncode == 0
    assert "sweep" in ended.stdout
    assert "numpy" not in ended.stderr
    assert "numba" not in ended.stderr
