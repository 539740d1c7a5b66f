import csv
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import polars as pl
import pytest

import pacframe
from pacframe.sweeping.experiment import read_experiment

SMALL = 'environments = ["river-swim"]\nhorizon = 5\nmax_steps = [100]\n'


@pytest.fixture
def experiment(tmp_path, worlds_file):
    def write(text):
        (path := tmp_path / "experiment.toml").write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setattr("pacframe.sweeping.plot.plot_files", lambda _: {})


@pytest.mark.quick
@pytest.mark.usefixtures("threads")
def test_one_table_and_a_plot_in_which_labels_stay_text(experiment, cli, tmp_path):
    label = "=1+1 $a^$ <script>"
    experiment(f"""
        environments = [{{ name = "river-swim", label = '{label}' }}]
        learners = [{{ name = "worlds.py:Counting", label = "007" }}]
        max-steps = [100, 2e2]
        seeds = 2
        horizon = 5
    """)
    status, out, _ = cli("sweep", "experiment.toml", "--json")
    assert (status, json.loads(out)["ran"]) == (0, 4)
    folder = tmp_path / "experiment-results"
    table = pl.read_parquet(folder / "results.parquet")
    assert table.select("environment", "learner").unique().rows() == [(label, "007")]
    assert table.select("max_steps", "seed").rows() == [(100, 0), (100, 1), (200, 0), (200, 1)]
    row, alone = table.row(3, named=True), pacframe.learn("river-swim", horizon=5, max_steps=200, seed=1)
    assert (row["lower"], row["upper"], row["steps"]) == (
        alone.certificate.lower,
        alone.certificate.upper,
        200,
    )
    assert (
        row["value"]
        == pacframe.value(alone.policy, "river-swim", horizon=5)
        <= row["optimum"]
        <= row["upper"]
    )
    assert pacframe.load_result(folder / row["folder"]).certificate == alone.certificate
    with (folder / "results.csv").open(encoding="utf-8") as file:
        first = next(csv.DictReader(file))
    assert (first["environment"], first["learner"], first["steps"]) == (f"'{label}", "'007", "100")
    assert f"{label}, horizon 5" in ElementTree.parse(folder / "plot.svg").getroot().itertext()
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("threads", "no_plot")
def test_finished_cells_are_kept_until_what_decides_them_changes(experiment, tmp_path):
    def counts(text):
        done = pacframe.sweep(experiment(SMALL + 'learners = ["markov", "mine.py:Learner"]\n' + text))
        return done.ran, done.kept

    (tmp_path / "mine.py").write_text("import beside\nfrom worlds import Counting as Learner\n")
    (tmp_path / "beside.py").write_text("")
    assert counts("") == (2, 0)
    assert counts("seeds = 2") == (2, 2)
    assert counts("seeds = 2\nworkers = 3") == (0, 4)
    assert counts("delta = 0.2") == (2, 0)
    (tmp_path / "beside.py").write_text("DEPTH = 2\n")
    assert counts("") == (1, 1)
    (tmp_path / "mine.py").write_text("from worlds import Raising as Learner\n")
    assert counts("") == (0, 1)


@pytest.mark.usefixtures("no_plot")
def test_a_failed_or_crashed_cell_is_reported_and_the_others_go_on(experiment, caplog):
    learners = 'learners = ["worlds.py:Crashing", "worlds.py:Raising", "markov"]'
    done = pacframe.sweep(experiment(SMALL + learners), workers=1)
    assert done.table["status"].to_list() == ["failed", "failed", "incomplete"]
    assert "worker died" in done.table["error"][0]
    assert done.table["error"][1] == "ZeroDivisionError: =oops"
    assert "worlds.py:Raising" in caplog.text


@pytest.mark.usefixtures("threads", "no_plot")
def test_ctrl_c_keeps_the_finished_cells(experiment, tmp_path):
    def interrupt(over, _):
        if over == 2:
            raise KeyboardInterrupt

    path = experiment(SMALL + "seeds = 3")
    with pytest.raises(KeyboardInterrupt):
        pacframe.sweep(path, out=tmp_path / "out", on_cell=interrupt)
    assert len(pl.read_csv(tmp_path / "out" / "results.csv")) == 2
    assert pacframe.sweep(path, out=tmp_path / "out").kept == 2


@pytest.mark.usefixtures("threads", "no_plot")
def test_one_seed_gives_every_learner_the_same_episodes(experiment):
    done = pacframe.sweep(
        experiment("""
            environments = ["river-swim", "worlds.py:Corridor"]
            learners = ["markov", "worlds.py:Counting"]
            evaluators = ["confidence-set", ["confidence-set", "monte-carlo"]]
            explorer = "uniform"
            horizon = 6
            max_steps = 1500
            save_episodes = true
        """)
    )
    assert done.failed == 0
    for rows in done.table.partition_by("environment", "evaluator"):
        assert len({(done.folder / cell / "episodes.csv").read_text() for cell in rows["folder"]}) == 1


@pytest.mark.usefixtures("threads", "no_plot")
def test_cells_never_share_a_device(experiment, tmp_path):
    tally = tmp_path / "tally"
    done = pacframe.sweep(
        experiment(f"""
            environments = [{{ name = "worlds.py:broker", delay = 0.0005, tally = '{tally}' }}]
            markov = true
            horizon = 1
            max_steps = 20
            seeds = 3
        """)
    )
    assert done.ran == 3
    assert tally.read_text() == "rs" * 60


@pytest.mark.usefixtures("no_plot")
def test_a_dask_worker_killed_in_mid_sweep_loses_nothing(experiment, tmp_path, request, worlds_file):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    path = experiment(SMALL + 'learners = ["markov", "worlds.py:Stalling"]\nseeds = 2')
    (tmp_path / "gate").touch()
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **local) as cluster, ThreadPoolExecutor(1) as background:
        address = cluster.scheduler_address
        line = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--host=127.0.0.1",
            "--nthreads=1",
        ]
        line += [
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            f"--local-directory={tmp_path}",
        ]
        workers = [subprocess.Popen(line, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            sweeping = background.submit(pacframe.sweep, path, out=tmp_path / "dask", scheduler=address)
            while not (stalled := list(tmp_path.glob("stalled-*"))) and not sweeping.done():
                time.sleep(0.02)
            victim = next(each for each in workers if stalled[0].name == f"stalled-{each.pid}")
            os.kill(victim.pid, signal.SIGKILL)
            on_dask = sweeping.result(timeout=120)
            keywords = {"horizon": 8, "max_steps": 60}
            collected = pacframe.learn(f"{worlds_file}:Corridor", scheduler=address, **keywords)
        finally:
            for worker in workers:
                worker.kill(), worker.wait()
    assert collected.certificate == pacframe.learn(f"{worlds_file}:Corridor", **keywords).certificate
    request.getfixturevalue("threads")
    assert (on_dask.ran, on_dask.failed) == (4, 0)
    assert on_dask.table.drop("seconds").equals(pacframe.sweep(path).table.drop("seconds"))


def test_tables_and_dotted_options_reach_their_owners(experiment):
    text = """
        environments = [{ name = "enemy-grid", m = 2, discount = 0.9 }, "t-maze"]
        learners = [{ name = "evidence", state_limit = 9 }]
        horizon = 5
        epsilon = [0.1, 0.2]
        [options]
        policy_class.keep = 0
    """
    cells = read_experiment(experiment(text)).cells
    assert len(cells) == 4
    assert cells[0].labels == {
        "environment": "enemy-grid, m=2, discount=0.9",
        "learner": "evidence, state_limit=9",
    }
    assert cells[0].settings["options"] == {"m": 2, "learner.state_limit": 9, "policy_class.keep": 0}
    assert [cell.settings.get("horizon") for cell in cells] == [None, None, 5, 5]


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL + "epsilno = 0.1", "Did you mean 'epsilon'"),
        (SMALL + "epsilon = 0", "epsilon must be"),
        (SMALL + 'delta = "0.1"', "delta must be a number"),
        (SMALL + "seeds = 0", "seeds must be"),
        (SMALL + "seeds = 1e12", "limit"),
        (SMALL + "seeds = 2\nseed = 1", "not both"),
        (SMALL + "learners = []", "empty"),
        (SMALL + "learners = [3]", "name in quotes"),
        (SMALL + "discount = 0.5", "both were"),
        (SMALL + "recipes = markov", "line 4"),
        (SMALL + 'recipes = ["markow"]', "Did you mean 'markov'"),
        ("horizon = 5", "no environments"),
    ],
)
def test_a_bad_experiment_exits_2(experiment, cli, text, message):
    status, out, err = cli("sweep", experiment(text))
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


def test_a_table_that_no_sweep_wrote_is_left_alone(experiment, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(pacframe.InputError, match="no sweep wrote"):
        pacframe.sweep(experiment(SMALL), out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"
