import threading

import pytest

import pacframe

KEYWORDS = {"horizon": 8, "seed": 5}


@pytest.mark.quick
def test_processes_give_the_files_that_one_worker_gives(tmp_path, worlds_file, files):
    for workers in (1, 2):
        out = tmp_path / str(workers)
        pacframe.learn(f"{worlds_file}:Corridor", max_steps=3000, workers=workers, out=out, **KEYWORDS)
    assert files(tmp_path / "1") == files(tmp_path / "2")


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("budget", [{"max_steps": 1}, {"max_steps": 1001}, {"max_episodes": 133}])
def test_workers_keep_to_the_budget(tmp_path, worlds_file, monkeypatch, budget):
    monkeypatch.setattr("pacframe.running.workers._Copy.check_seeding", lambda *_: None)
    source, tally = f"{worlds_file}:Corridor", tmp_path / "tally"
    found = pacframe.learn(source, workers=3, options={"tally": str(tally)}, **budget, **KEYWORDS).certificate
    assert found == pacframe.learn(source, **budget, **KEYWORDS).certificate
    assert found.steps == len(tally.read_text())


@pytest.mark.usefixtures("threads")
def test_a_run_broken_with_workers_resumes_without_them(tmp_path, worlds_file, files):
    def interrupt(_, steps):
        if steps > 600:
            raise KeyboardInterrupt

    source, keywords = f"{worlds_file}:Corridor", KEYWORDS | {"max_steps": 1200}
    pacframe.learn(source, out=tmp_path / "whole", **keywords)
    with pytest.raises(pacframe.Interrupted):
        pacframe.learn(source, out=tmp_path / "run", workers=3, on_play=interrupt, **keywords)
    pacframe.learn(source, resume=tmp_path / "run", **keywords)
    assert files(tmp_path / "run") == files(tmp_path / "whole")


@pytest.mark.usefixtures("threads")
def test_an_environment_that_ignores_its_seed_is_refused(tmp_path, worlds_file):
    with pytest.raises(pacframe.DeclarationError, match="different episodes from the same seed"):
        pacframe.learn(f"{worlds_file}:Deaf", workers=3, out=tmp_path / "run", **KEYWORDS)
    assert not (tmp_path / "run" / "certificate.json").exists()


@pytest.mark.usefixtures("threads")
def test_an_exception_in_a_worker_keeps_the_best_result(worlds_file):
    with pytest.raises(pacframe.EnvironmentFailed, match="cable came loose") as failed:
        pacframe.learn(f"{worlds_file}:Corridor", workers=3, options={"fail_at": 400}, **KEYWORDS)
    assert failed.value.result.rounds


def test_a_worker_that_dies_ends_the_run(worlds_file):
    with pytest.raises(pacframe.EnvironmentFailed, match="worker died"):
        pacframe.learn(f"{worlds_file}:Dying", workers=2, max_episodes=1, **KEYWORDS)


def test_an_environment_that_cannot_be_copied_is_refused(world):
    corridor = world("Corridor")()
    corridor.lock = threading.Lock()
    with pytest.raises(pacframe.InputError, match="cannot be copied"):
        pacframe.learn(corridor, workers=2, **KEYWORDS)


@pytest.mark.usefixtures("threads")
def test_episodes_that_time_cuts_off_are_counted(tmp_path, worlds_file, monkeypatch):
    tally = tmp_path / "tally"
    tally.touch()
    monkeypatch.setattr("pacframe.running.workers._Copy.check_seeding", lambda *_: None)
    for module in ("meter", "player", "workers"):  # a second a step, whoever takes it
        monkeypatch.setattr(f"pacframe.running.{module}.monotonic", lambda: tally.stat().st_size)
    keywords = {"workers": 3, "options": {"tally": str(tally)}, "max_seconds": 1500}
    found = pacframe.learn(f"{worlds_file}:Corridor", **keywords, **KEYWORDS).certificate
    assert 1500 <= found.steps == len(tally.read_text()) < 3000
