"""A damaged file is read or refused with an InputError, and whatever we write reads back."""

import json
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from format_helpers import SAMPLES, described, listed
from pacframe import Episodes, InputError, Model, Transition, load_policy, open_model, read_log, write_log

ROWS = [(1, 0, "a", "x", 0.5, "b", False), (2, 0, "a", "y", 1, "a", True), (1, 1, "b", "x", -1, "c", True)]
NAMES = "episode", "step", "observation", "action", "reward", "next_observation", "terminated"
CSV = "".join(",".join(map(str, row)) + "\n" for row in [NAMES, *ROWS])
SEEDS = {
    "log.csv": CSV,
    "times.csv": CSV.replace(",0,", ",31/01/2024 09:00,")
    .replace(",1,b", ",01/02/2024 09:00,b")
    .replace(",", ";"),
    "log.jsonl": "".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in ROWS),
} | {
    name: (SAMPLES / name).read_text()
    for name in ("lock.dot", "tiger.pomdp", "by-hand.json", "run-v1/model.json", "run-v1/policy.json")
}
FRAGMENTS = st.sampled_from([
    *"\"'\\,;:*[]{}<>#=\n\r\t \x00-", "", "0", "1", "-1", "-2", "2", "0.5", "1e999", "nan",
    "9" * 30, "2147483647",
    "null", "true", "[]", "{}", '""', "[[1, 0]]", "->", "é", "²", "\udcff", "uniform", "identity", "reset",
])  # fmt: skip
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 2), FRAGMENTS), min_size=1, max_size=3)
LABELS = st.recursive(
    st.text(max_size=4)
    | FRAGMENTS.filter(lambda text: text != "\udcff")
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.binary(max_size=2)
    | st.booleans(),
    lambda inner: st.tuples(inner, inner | st.none()),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def check_log(path):
    log = read_log(path)
    assert len(listed(log)) == len(log) > 0
    assert np.isfinite(log.reward).all()
    assert min(log.action.min(initial=0), log.first.min(), log.before.min(initial=0)) == 0


def check_model(path):
    model = open_model(path)
    sums = np.bincount(model.outcomes.rows, model.outcomes.probability, model.available.size)
    assert sums == pytest.approx(model.available.ravel().astype(float))
    assert described(model)[1]


def check_policy(path):
    agent = load_policy(path).agent()
    assert {agent.reset("idle"), agent.step("idle"), agent.step("other")} <= set(
        agent.policy.automaton.actions
    )


@pytest.mark.parametrize("name", SEEDS)
@settings(max_examples=60)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_refused(folder, name, edits):
    words = re.findall(r"[\w.]+|\s+|.", SEEDS[name])
    for at, length, fragment in edits:
        words[at % len(words) : at % len(words) + length] = [fragment]
    path = folder / name.split("/")[-1]
    path.write_bytes("".join(words).encode(errors="surrogateescape"))
    check = (
        check_policy if "policy" in name else check_log if name.endswith(("csv", "jsonl")) else check_model
    )
    with suppress(InputError):
        check(path)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@given(labels=st.lists(LABELS, min_size=1, max_size=3, unique=True), reward=st.floats(-1e300, 1e300))
def test_any_log_reads_back(folder, suffix, labels, reward):
    episodes = Episodes.from_lists([(labels[0], [(label, label, reward) for label in labels], True)])
    write_log(episodes, folder / f"written{suffix}")
    assert listed(read_log(folder / f"written{suffix}")) == listed(episodes)


@pytest.mark.parametrize("suffix", [".dot", ".json"])
@given(labels=st.lists(LABELS, min_size=1, max_size=3, unique=True))
def test_any_model_reads_back(folder, suffix, labels):
    rows = [Transition(label, label, label, -0.1, 1.0, labels[at - 1]) for at, label in enumerate(labels)]
    model = Model.from_transitions(rows, [(labels[0], labels[0], 1.0)])
    model.save(folder / f"written{suffix}")
    assert described(open_model(folder / f"written{suffix}")) == described(model)
