import json

import pytest

import pacframe
from pacframe.registry import default_registry

RUN = "river-swim", "--horizon", 4, "--max-steps", 400
PLUGIN = '''
import pacframe

class Last:
    """Remembers the last observation."""

    def __init__(self, note: str = "none", size: int = 1):
        self.note, self.size = note, size

    def learn(self, view):
        return pacframe.Model.from_automaton(lambda memory, action, seen, reward: seen, view.data.episodes)

@pacframe.hookimpl
def pacframe_components():
    yield pacframe.Component("learner", {name!r}, {target})
'''


def plugin(name="last", target="Last"):
    return PLUGIN.format(name=name, target=target)


def learners(listing):
    return {each["name"]: each for each in listing["components"] if each["kind"] == "learner"}


@pytest.mark.quick
def test_a_learner_from_another_distribution_runs_and_is_recorded(site, command, tmp_path):
    site.add("third-party", {"third": "third_party"}, {"third_party": plugin()}, version="2.5")
    done = command("learn", *RUN, "--learner", "last", "--set", "learner.size=3", "--out", "run")
    assert done.returncode == 0, done.stderr
    components = pacframe.load_result(tmp_path / "run").provenance["components"]
    assert next(each for each in components if each["kind"] == "learner") == {
        "kind": "learner",
        "name": "last",
        "options": {"note": "none", "size": 3},
        "distribution": "third-party",
        "version": "2.5",
    }


def test_the_listing_gives_origin_options_and_summary(site, cli):
    site.add("third-party", {"third": "third_party"}, {"third_party": plugin()}, version="2.5")
    listing = json.loads(cli("plugins", "--json").out)
    last = learners(listing)["last"]
    assert (last["distribution"], last["version"]) == ("third-party", "2.5")
    assert last["summary"] == "Remembers the last observation."
    assert last["options"][1] == {"name": "size", "type": "int", "required": False, "default": 1}
    assert listing["problems"] == []
    assert all(each["summary"] for each in listing["components"] + listing["recipes"])
    assert "third-party 2.5; options: note=none, size=1" in cli("plugins").out


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (plugin().replace("def pacframe_components", "def pacframe_component"), "unknown hook"),
        (plugin().replace('"learner"', '"lerner"'), "Did you mean 'learner'"),
        (plugin() + "    raise RuntimeError('half way')", "half way"),
        (plugin(target='"broken:Absent"'), "failed to load"),
    ],
    ids=["import", "syntax", "exit", "hook", "kind", "late", "target"],
)
def test_a_broken_plugin_is_named_and_skipped(site, cli, source, reason):
    site.add("a-broken", {"broken": "broken"}, {"broken": source})
    site.add("b-sound", {"sound": "sound"}, {"sound": plugin("sound")})
    listing = json.loads(cli("plugins", "--json").out)
    [problem] = listing["problems"]
    assert problem["plugin"] == "broken"
    assert reason in problem["reason"]
    assert "last" not in learners(listing)
    assert "problem in plugin broken" in cli("plugins").out
    assert cli("learn", *RUN, "--learner", "sound").status == 0


def test_a_run_says_that_it_skipped_a_plugin(site, cli):
    site.add("broken", {"broken": "broken"}, {"broken": "print('noise')\n1 / 0"})
    done = cli("learn", *RUN, "--json")
    assert "Plugin 'broken': skipped: ZeroDivisionError" in done.err
    assert json.loads(done.out)["steps"] <= 400


def test_a_repeated_name_is_reported_and_changes_nothing(site, cli):
    site.add("aaa", {"usurper": "usurper"}, {"usurper": plugin("markov")})
    site.add("bbb", {"planning": "namesake"}, {"namesake": plugin()})
    listing = json.loads(cli("plugins", "--json").out)
    assert learners(listing)["markov"]["distribution"] == "pacframe"
    assert [each["reason"] for each in listing["problems"]] == [
        "the learner name 'markov' is repeated; plugin 'confidence' keeps it",
        "skipped: InputError: another plugin is already named 'planning'",
    ]


@pytest.mark.parametrize("block", ["third", "Third_Party", "report, third"])
def test_a_blocked_plugin_is_never_imported(site, cli, monkeypatch, block):
    site.add("third-party", {"third": "third_party"}, {"third_party": "1 / 0"})
    monkeypatch.setenv("PACFRAME_BLOCK", block)
    listing = json.loads(cli("plugins", "--json").out)
    assert "third" in listing["blocked"]
    assert listing["problems"] == []


def test_a_misspelt_block_is_reported(site, monkeypatch):
    monkeypatch.setenv("PACFRAME_BLOCK", "reprot")
    site.forget()
    assert [plugin for plugin, _ in default_registry().problems] == ["reprot"]


def test_with_every_plugin_blocked_there_is_a_message(site, cli, monkeypatch):
    monkeypatch.setenv("PACFRAME_BLOCK", "pacframe")
    site.forget()
    assert json.loads(cli("plugins", "--json").out)["components"] == []
    assert cli("learn", *RUN).status == 2
