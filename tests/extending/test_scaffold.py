import importlib
import json
import runpy
import tomllib

import pytest

from pacframe.registry import KINDS
from pacframe.scaffold import example_command


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_plugin_installs_runs_and_passes_its_test(site, cli, tmp_path, kind):
    written = cli("plugins", "new", "my-own", "--kind", kind.replace("_", "-"))
    command = example_command("my-own", kind)
    assert " ".join(command) in written.out
    site.install(tmp_path / "my-own")
    done = cli(*command[1:-1], 2000, "--out", "run")
    assert done.status == 0, done.err
    assert "my-own" in (tmp_path / "run" / "run.json").read_text("utf-8")
    assert cli("check", "my-own").status == 0
    assert "test_conforms" in runpy.run_path(str(tmp_path / "my-own/tests/test_pacframe_my_own.py"))


@pytest.mark.parametrize("name", ["class", "None", "json", "2step", "My_Learner", "learner", "Example"])
def test_an_awkward_name_gives_a_working_plugin(site, cli, tmp_path, name):
    assert cli("plugins", "new", name).status == 0
    site.install(tmp_path / name)
    listing = json.loads(cli("plugins", "--json").out)
    assert listing["problems"] == []
    assert name in [each["name"] for each in listing["components"] if each["kind"] == "learner"]
    assert importlib.import_module("json") is json


@pytest.mark.parametrize("name", ["", "a b", "../up", "a/b", "a.b", "a--b", "x-", "é", 'a"b', "x" * 65])
def test_an_impossible_name_is_refused(cli, tmp_path, name):
    done = cli("plugins", "new", name)
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert "cannot name a plugin" in done.err


@pytest.mark.parametrize("name", ["markov", "planning", "Envs"])
def test_a_name_in_use_is_refused(cli, tmp_path, name):
    done = cli("plugins", "new", name)
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert "already" in done.err


def test_nothing_is_overwritten(cli, tmp_path):
    cli("plugins", "new", "mine")
    (tmp_path / "mine" / "README.md").write_text("my work")
    assert cli("plugins", "new", "mine", "--kind", "planner").status == 2
    assert (tmp_path / "mine" / "README.md").read_text() == "my work"


def test_pip_is_never_sent_to_a_registry_for_pacframe(cli, tmp_path):
    cli("plugins", "new", "mine")
    settings = tomllib.loads((tmp_path / "mine" / "pyproject.toml").read_text("utf-8"))
    assert "pacframe" not in str(settings["project"]["dependencies"] + settings["build-system"]["requires"])
