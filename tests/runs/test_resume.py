import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

import pacframe
from pacframe.files.journal import Journal
from pacframe.running import run as run_module

CORRIDOR = {"horizon": 8, "max_steps": 1200, "seed": 3}
DEVICE = {"markov": True, "horizon": 4, "epsilon": 0.001, "save_episodes": False}


@pytest.fixture
def no_checkpoints(monkeypatch):
    """All that a broken run has played is then in its journal."""
    monkeypatch.setattr(run_module, "CHECKPOINT_SECONDS", 1e9)


@pytest.fixture
def no_stream_check(monkeypatch):
    """Its repeats are outside the counts."""
    monkeypatch.setattr("pacframe.running.meter.refuse_restarted_stream", lambda *_: None)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_twenty_kills_lose_nothing(tmp_path, files):
    script = Path(__file__).with_name("killer.py")
    ended = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stderr
    kills = json.loads(ended.stdout.splitlines()[-1])
    assert all(sum(counts) >= 20 for counts in kills.values())
    for name in ("built-in", "seeded"):
        for index in range(len(kills[name])):
            assert files(tmp_path / f"{name}-{index}") == files(tmp_path / f"{name}-unbroken")
    for index, count in enumerate(kills["device"]):
        found = pacframe.load_result(tmp_path / f"device-{index}").certificate
        calls = (tmp_path / f"device-{index}.tally").read_text()
        # A kill can take only the one call whose answer had not been written down.
        assert found.steps == 600
        assert 0 <= len(calls) - found.steps - found.episodes <= count


@pytest.mark.usefixtures("no_checkpoints")
@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
@pytest.mark.parametrize("step", [0, 333, 1190])
def test_a_broken_run_saves_its_best_and_resumes_to_the_same_files(tmp_path, world, files, failure, step):
    pacframe.learn(world("Corridor")(), out=tmp_path / "whole", **CORRIDOR)
    raised = pacframe.Interrupted if failure is KeyboardInterrupt else pacframe.EnvironmentFailed
    with pytest.raises(raised) as broken:
        pacframe.learn(world("Corridor")(step, failure), out=tmp_path / "run", **CORRIDOR)
    saved = pacframe.load_result(tmp_path / "run")
    assert saved.certificate == broken.value.result.certificate
    assert (saved.certificate.status, saved.certificate.steps) == ("incomplete", step)

    again = world("Corridor")()
    pacframe.learn(again, resume=tmp_path / "run", **CORRIDOR)
    assert files(tmp_path / "run") == files(tmp_path / "whole")
    assert again.steps <= 1200 - step + 32 + 2 * 108  # an unfinished block again, and the opening twice


def test_ctrl_c_on_gymnasium_and_on_a_built_in_domain(tmp_path, files):
    def interrupt(_, steps):
        if steps > 700:
            raise KeyboardInterrupt

    keywords = {"markov": True, "horizon": 10, "max_steps": 1500}
    for name, make in (("lake", lambda: gymnasium.make("FrozenLake-v1")), ("river", lambda: "river-swim")):
        pacframe.learn(make(), out=tmp_path / f"{name}-whole", **keywords)
        with pytest.raises(pacframe.Interrupted):
            pacframe.learn(make(), out=tmp_path / name, on_play=interrupt, **keywords)
        pacframe.learn(make(), resume=tmp_path / name, **keywords)
        assert files(tmp_path / name) == files(tmp_path / f"{name}-whole")


def test_a_caller_who_stops_iterating_can_resume(tmp_path, files):
    pacframe.learn("river-swim", out=tmp_path / "whole", **CORRIDOR)
    results = pacframe.iterate("river-swim", out=tmp_path / "run", **CORRIDOR)
    next(results), next(results), results.close()
    assert len(pacframe.load_result(tmp_path / "run").rounds) == 2
    pacframe.learn("river-swim", resume=tmp_path / "run", **CORRIDOR)
    assert files(tmp_path / "run") == files(tmp_path / "whole")


def test_the_seed_decides_the_files(tmp_path, files):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        pacframe.learn("river-swim", horizon=10, max_steps=1000, seed=seed, out=tmp_path / name)
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert files(tmp_path / "a")["model.json"] != files(tmp_path / "c")["model.json"]


@pytest.mark.usefixtures("no_stream_check")
def test_a_finished_run_continues_to_a_larger_budget_and_a_smaller_epsilon(tmp_path, world):
    corridor, keywords = world("Corridor")(), {"horizon": 8, "out": tmp_path, "resume": True}
    short = pacframe.learn(corridor, epsilon=0.3, max_episodes=20, **keywords)
    assert (short.certificate.status, short.certificate.episodes) == ("incomplete", 20)
    coarse = pacframe.learn(corridor, epsilon=0.3, **keywords)
    idle = pacframe.learn(corridor, epsilon=0.3, max_steps=10**6, **keywords)
    assert idle.certificate == coarse.certificate
    fine = pacframe.learn(corridor, epsilon=0.2, **keywords)
    assert fine.certificate.status == coarse.certificate.status == "certified"
    assert fine.rounds[: len(coarse.rounds)] == coarse.rounds
    assert fine.certificate.upper - fine.certificate.lower <= 0.2
    assert (fine.certificate.steps, fine.certificate.episodes) == (corridor.steps, corridor.resets)


@pytest.mark.usefixtures("no_checkpoints")
def test_new_options_keep_the_journal_and_never_reuse_a_seed(tmp_path, world):
    seeds = []

    class Noting(world("Corridor")):
        def reset(self, seed):
            seeds.extend([seed] * (seed is not None))
            return super().reset(seed)

    played = 0
    for max_steps in (1000, 1100):
        with pytest.raises(pacframe.EnvironmentFailed):
            pacframe.learn(Noting(300), horizon=8, max_steps=max_steps, out=tmp_path, resume=True)
        played += 300
    last = Noting()
    result = pacframe.learn(last, horizon=8, max_steps=1200, resume=tmp_path)
    assert result.certificate.steps == played + last.steps == 1200
    assert result.model.visits.sum() >= played
    assert len(set(seeds)) == len(seeds)


@pytest.mark.usefixtures("no_checkpoints")
def test_a_run_that_ends_within_its_journal_still_counts_it(tmp_path, world):
    with pytest.raises(pacframe.EnvironmentFailed):
        pacframe.learn(world("Corridor")(1500), horizon=8, out=tmp_path)
    result = pacframe.learn(world("Corridor")(0), horizon=8, epsilon=1.0, resume=tmp_path)
    assert (result.certificate.status, result.certificate.steps) == ("certified", 1500)


@pytest.mark.usefixtures("no_checkpoints", "no_stream_check")
def test_an_environment_that_ignores_its_seed_keeps_its_episodes(tmp_path, world):
    deaf = world("Deaf")(503)
    with pytest.raises(pacframe.EnvironmentFailed):
        pacframe.learn(deaf, out=tmp_path, **CORRIDOR)
    result = pacframe.learn(deaf, resume=tmp_path, **CORRIDOR)
    assert (result.certificate.steps, result.certificate.episodes) == (deaf.steps, deaf.resets)
    assert deaf.steps <= 1200


@pytest.mark.usefixtures("no_checkpoints")
def test_a_journal_cut_at_any_byte_keeps_every_whole_step(tmp_path, world):
    with pytest.raises(pacframe.EnvironmentFailed):
        pacframe.learn(world("broker")(fail_at=19), out=tmp_path, **DEVICE)
    whole, path = (tmp_path / "journal.jsonl").read_bytes(), tmp_path / "cut.jsonl"
    nothing = pacframe.Episodes.empty(pacframe.Labels(["connect", "publish", "leave"]), pacframe.Labels())
    for end in (*range(0, len(whole), 7), len(whole)):
        path.write_bytes(whole[:end])
        kept = [entry.episodes for entry in Journal(path, 0, nothing).saved]
        lines = whole[:end].split(b"\n")[:-1]
        assert sum(each.steps for each in kept) == sum(line.startswith(b'["step"') for line in lines)
        assert sum(map(len, kept)) == sum(line.startswith(b'["reset"') for line in lines)
    assert sum(each.steps for each in kept) == 19


@pytest.mark.parametrize("writes", range(5))
def test_a_full_disk_leaves_the_earlier_files_whole(tmp_path, files, monkeypatch, writes):
    keywords = {"horizon": 10, "out": tmp_path, "resume": True}
    pacframe.learn("river-swim", max_steps=200, **keywords)
    before, left = files(tmp_path), iter(range(writes))

    def sync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(pacframe.WriteError, match="No space"):  # noqa: PT012
        patch.setattr(os, "fsync", sync)
        pacframe.learn("river-swim", max_steps=400, **keywords)
    after = files(tmp_path)
    assert after | {"checkpoint.npz": b""} == before | {"checkpoint.npz": b""}
    assert pacframe.learn("river-swim", max_steps=400, **keywords).certificate.steps == 400


def test_a_run_is_neither_overwritten_unasked_nor_shared(tmp_path, files):
    keywords = {"horizon": 5, "max_steps": 100, "out": tmp_path}
    running = pacframe.iterate("river-swim", **keywords)
    for way in ("resume", "overwrite"):
        with pytest.raises(pacframe.InputError, match="Another run is using"):
            pacframe.learn("river-swim", **keywords, **{way: True})
    list(running)
    before = files(tmp_path)
    with pytest.raises(pacframe.InputError, match="already holds a run"):
        pacframe.learn("river-swim", **keywords)
    for change, message in (
        ({"seed": 1}, "seed changed from 0 to 1"),
        ({"delta": 0.2}, "delta changed from 0.05 to 0.2"),
        ({"horizon": 6}, "objective changed from horizon 5 to horizon 6"),
        ({"options": {"policy_class.keep": 0}}, "components changed from greedy.keep=.* to greedy.keep=0"),
    ):
        with pytest.raises(pacframe.InputError, match=f"Cannot resume: {message}"):
            pacframe.learn("river-swim", resume=True, **keywords | change)
    assert files(tmp_path) == before
    pacframe.learn("double-chain", overwrite=True, **keywords)
    assert files(tmp_path).keys() == before.keys()
    assert files(tmp_path) != before


def test_a_damaged_checkpoint_is_named(tmp_path):
    pacframe.learn("river-swim", horizon=5, max_steps=100, out=tmp_path)
    path = tmp_path / "checkpoint.npz"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(pacframe.InputError, match=r"checkpoint\.npz is damaged"):
        pacframe.learn("river-swim", horizon=5, max_steps=100, resume=tmp_path)


def test_a_refuted_declaration_takes_the_certificate_back(tmp_path, world):
    class Generous(world("Corridor")):
        def step(self, action):
            observation, reward, terminated = super().step(action)
            return observation, reward + (self.steps > 250) * 5, terminated

    corridor = Generous()
    pacframe.learn(corridor, horizon=8, max_steps=200, out=tmp_path)
    with pytest.raises(pacframe.DeclarationError):
        pacframe.learn(corridor, horizon=8, max_steps=400, resume=tmp_path)
    assert not (tmp_path / "certificate.json").exists()


def test_a_comparison_resumes_only_with_its_own_policies_and_saves_no_certificate(tmp_path):
    left, right, mixed = map(pacframe.Policy.from_table, ([0] * 6, [1] * 6, [1, 1, 0, 1, 1, 1]))
    keywords = {"horizon": 10, "max_steps": 500, "out": tmp_path, "resume": True}
    first = pacframe.compare([left, right], "river-swim", **keywords)
    assert not (tmp_path / "certificate.json").exists()
    assert (pacframe.compare([left, right], "river-swim", **keywords).intervals == first.intervals).all()
    with pytest.raises(pacframe.InputError, match="Cannot resume"):
        pacframe.compare([left, mixed], "river-swim", **keywords)
