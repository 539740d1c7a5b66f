"""Every first-party component passes the kit that strangers get."""

import json

import pytest

from installing import ROOT
from pacframe.registry import KINDS, default_registry
from pacframe.testing import checks

FIRST_PARTY = [
    (entry.kind, entry.name)
    for entry in default_registry().entries.values()
    if entry.kind in KINDS and entry.distribution == "pacframe"
]


def test_every_kind_has_a_first_party_component():
    assert {kind for kind, _ in FIRST_PARTY} == set(KINDS)


@pytest.mark.parametrize(("kind", "name"), FIRST_PARTY)
def test_first_party_component_conforms(cli, kind, name):
    done = cli("check", name, "--kind", kind, "--json")
    rows = json.loads(done.out)["checks"]
    assert [row["detail"] for row in rows if row["outcome"] == "failed"] == []
    assert done.status == 0
    assert {"runs", "seeding"} <= {row["clause"] for row in rows if row["outcome"] == "passed"}


@pytest.mark.quick
@pytest.mark.parametrize("check", checks("learner", "markov"), ids=str)
def test_checks_are_pytest_parameters(check):
    check()


def test_alergia_learns_a_memory(site, cli):
    """docs/plugins.md puts it through the kit."""
    pytest.importorskip("aalpy")
    site.install(ROOT / "docs" / "examples" / "alergia")
    done = cli(
        "learn",
        "t-maze",
        "--set",
        "n=1",
        "--learner",
        "alergia",
        "--horizon",
        4,
        "--max-steps",
        5000,
        "--json",
    )
    assert json.loads(done.out)["lower"] > 0.6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["greedyy"], "Did you mean 'greedy'"),
        (["absent.py:Thing"], "absent.py: No such file"),
        (["absent.py"], "absent.py:Name"),
        (["memory"], "is a recipe"),
        (["greedy", "--set", "keep=2"], "keep"),
        (["greedy", "--kind", "planner"], "Unknown planner 'greedy'"),
        (["river-swim", "--set", "length=2"], "Unknown option of river-swim"),
    ],
)
def test_check_refuses_bad_input(cli, arguments, message):
    done = cli("check", *arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_the_kind_of_a_class_or_a_factory_in_a_file_is_found(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pacframe\n"
        "def factory(k=2): return pacframe.make('learner', 'window', {'k': k})\n"
        "class Typed:\n"
        "    def advance(self, view, state, played) -> pacframe.Phase: return pacframe.Phase()\n"
        "class Untyped:\n    def advance(self, view, state, played): ...\n"
    )
    assert "as learner: 7 passed" in cli("check", "mine.py:factory", "--set", "k=1").out
    assert "as explorer: 6 passed" in cli("check", "mine.py:Typed").out
    assert "--kind" in cli("check", "mine.py:Untyped").err
