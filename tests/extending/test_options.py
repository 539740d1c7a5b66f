import dataclasses
import json
from typing import Any, Literal

import attrs
import numpy as np
import pytest

import pacframe
from pacframe.digests import digest, summarised

TASK = {"horizon": 4, "max_steps": 300}


class Learns:
    def learn(self, view):
        return pacframe.Model.from_counts(view.data.counts)


class Plain(Learns):
    def __init__(self, depth: int = 1, rate: float = 0.5, mode: Literal["a", "b"] = "a", text="x"):
        if depth < 1:
            raise ValueError("depth must be at least 1")
        self._depth, self.rate, self.mode, self.text = depth, rate, mode, text


@attrs.frozen
class Frozen(Learns):
    depth: int = attrs.field(default=1, validator=attrs.validators.ge(1))
    rate: float = 0.5
    mode: Literal["a", "b"] = "a"
    sizes: tuple[int, ...] = ()
    flag: bool = False
    limit: int | None = 3
    anything: Any = None
    hidden: "NotImported" = None  # noqa: F821


@dataclasses.dataclass(frozen=True)
class Data(Learns):
    depth: int = 1
    rate: float = 0.5


def recorded(result):
    return next(each for each in result.provenance["components"] if each["kind"] == "learner")


@pytest.mark.parametrize("learner", [Plain, Frozen, Data, Frozen(depth=9), Data(depth=9)], ids=repr)
def test_options_reach_any_class_and_are_recorded(learner):
    result = pacframe.learn("river-swim", learner=learner, options={"learner.depth": "4"}, **TASK)
    assert recorded(result)["options"].items() >= {"depth": 4, "rate": 0.5}.items()


def test_a_plain_instance_is_used_as_it_is():
    assert recorded(pacframe.learn("river-swim", learner=Plain(7), **TASK))["options"]["depth"] == 7
    with pytest.raises(pacframe.InputError, match="give its class"):
        pacframe.learn("river-swim", learner=Plain(7), options={"learner.depth": 2}, **TASK)


@pytest.mark.parametrize(
    ("option", "given", "meant"),
    [
        ("depth", "1e3", 1000),
        ("depth", np.int64(2), 2),
        ("rate", "1", 1.0),
        ("sizes", "1,2", (1, 2)),
        ("sizes", "7", (7,)),
        ("sizes", np.arange(2), (0, 1)),
        ("flag", "True", True),
        ("flag", "false", False),
        ("limit", "None", None),
        ("anything", "[1, 2]", [1, 2]),
        ("hidden", "2", 2),
    ],
)
def test_text_becomes_the_option_s_type(option, given, meant):
    found = getattr(pacframe.make("learner", Frozen, {option: given}), option)
    assert (found, type(found)) == (meant, type(meant))


def test_text_stays_text_where_the_default_is_text():
    assert pacframe.make("learner", Plain, {"text": "007,1"}).text == "007,1"


@pytest.mark.parametrize("learner", [Plain, Frozen])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner.depth": "deep"}, "'depth'.*cannot be 'deep'"),
        ({"learner.depth": 1.5}, "cannot be 1.5"),
        ({"learner.depth": True}, "cannot be True"),
        ({"learner.depth": 0}, "depth.* must be"),
        ({"learner.rate": "nan"}, "cannot be NaN"),
        ({"learner.mode": "c"}, "cannot be 'c'"),
        ({"learner.dept": 2}, "Did you mean 'depth'"),
        ({"lerner.depth": 2}, "Did you mean 'learner'"),
    ],
)
def test_a_bad_option_is_refused(learner, options, message):
    with pytest.raises(pacframe.InputError, match=message):
        pacframe.iterate("river-swim", learner=learner, options=options, **TASK)


def test_what_is_no_component_is_refused():
    with pytest.raises(pacframe.InputError, match="no method 'plan'"):
        pacframe.make("planner", Plain)
    with pytest.raises(pacframe.InputError, match="needs its option 'view'"):
        pacframe.make("learner", lambda view: None)
    with pytest.raises(pacframe.InputError, match=r"mine\.py:Name"):
        pacframe.make("learner", "mine.py")


def test_an_option_addressed_by_name_wins():
    options = {"greedy.keep": 0.25, "policy-class.keep": 0.5}
    components = pacframe.learn("river-swim", options=options, **TASK).provenance["components"]
    assert next(each for each in components if each["name"] == "greedy")["options"]["keep"] == 0.25


def test_a_large_option_is_recorded_in_brief_and_compared_on_resume(tmp_path):
    def run(last, **keywords):
        policies = [pacframe.Policy.from_table([0, 1])] * 100_000 + [pacframe.Policy.from_table([1, last])]
        return pacframe.learn(
            "river-swim", learner=Frozen(anything=policies), out=tmp_path, **TASK, **keywords
        )

    assert recorded(run(0))["options"]["anything"].startswith("<list of 100,001 ")
    assert (tmp_path / "run.json").stat().st_size < 20_000
    run(0, resume=True)
    with pytest.raises(pacframe.InputError, match="Cannot resume"):
        run(1, resume=True)


def test_a_file_is_read_as_it_is_now(cli, tmp_path):
    def run(depth):
        (tmp_path / "mine.py").write_text(
            f"import pacframe\nclass Mine:\n    def __init__(self, depth={depth}, size=0): ...\n"
            "    def learn(self, view): return pacframe.Model.from_counts(view.data.counts)\n",
            "utf-8-sig",
        )
        task = "--horizon", 4, "--max-steps", 300, "--out", depth
        assert (
            cli("learn", "river-swim", "--learner", "mine.py:Mine", "--set", "learner.size=2", *task).status
            == 0
        )
        return recorded(pacframe.load_result(tmp_path / str(depth)))

    first, second = run(1), run(2)
    assert [first["options"], second["options"]] == [{"depth": 1, "size": 2}, {"depth": 2, "size": 2}]
    assert first["version"] != second["version"]


def test_a_digest_follows_content_alone():
    loop = []
    loop.append(loop)
    assert digest({"a": np.arange(3), "b": {1, 2}}) == digest({"b": {2, 1}, "a": np.arange(3)})
    different = [np.arange(4), np.arange(4).reshape(2, 2), np.arange(4.0), [[1], 2], [1, [2]], "1", 1, loop]
    assert len(set(map(digest, different))) == len(different)
    json.dumps(summarised([np.inf, np.arange(3), object(), len]), allow_nan=False)
