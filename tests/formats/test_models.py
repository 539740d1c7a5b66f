import json

import numpy as np
import pytest

import pacframe
from format_helpers import SAMPLES, awkward_model, described, optimum
from pacframe import InputError, LimitError, Model, Policy, open_model


@pytest.fixture
def edited(tmp_path):
    def read(sample, old="", new="", **options):
        text = (SAMPLES / sample).read_text()
        assert old in text
        (tmp_path / sample).write_text(text.replace(old, new, 1), encoding="utf-8")
        return open_model(tmp_path / sample, options)

    return read


@pytest.mark.parametrize(
    ("name", "goal", "horizon", "value"),
    [("mqtt", "crash", 10, 0.651322), ("tcp", "crash", 10, 0.569533), ("first_grid", "goal", 11, 0.962175)],
)
def test_aalpy_models_have_their_published_values(shared_models, name, goal, horizon, value):
    model = open_model(shared_models / f"{name}.dot", {"goal": goal})
    assert optimum(model, horizon) == pytest.approx(value, abs=1e-6)


@pytest.mark.quick
def test_a_goal_pays_and_ends_the_episode(edited):
    model = edited("lock.dot", goal="open")
    assert (list(model.states), list(model.observations)) == (["s0", "s1"], ["idle", "door__open"])
    assert (model.goal, model.return_range, model.spec.pays_at_end) == ("open", (0, 1), True)
    assert [optimum(model, horizon) for horizon in (1, 2)] == [0, 0.75]


def test_a_goal_must_be_given_and_must_exist(edited):
    with pytest.raises(InputError, match="--set goal=WORD"):
        pacframe.learn(SAMPLES / "lock.dot", horizon=3)
    with pytest.raises(InputError, match=r"No label contains the goal 'Open'.*'open'"):
        edited("lock.dot", goal="Open")
    with pytest.raises(InputError, match="Did you mean 'goal'"):
        edited("lock.dot", gaol="open")


@pytest.mark.parametrize(
    ("sample", "old", "new", "message"),
    [
        ("lock.dot", '__start0 -> s0 [label=""];', "", "no start"),
        ("lock.dot", "push:0.75", "push:0,75", r"s1 -> s2 .*'0,75' is not a number"),
        ("lock.dot", "push:0.75", "push:1.75", "state 's1', action 'push', 1.75 is not a probability"),
        ("lock.dot", "push:0.75", "push:0.7", "state 's1', action 'push' sum to 0.95"),
        ("lock.dot", "push:0.75", "push", "s1 -> s2 .*action:probability"),
        ("lock.dot", "door__open", "idle", "state 's1', action 'push'.*'idle' has two successors"),
        ("lock.dot", "s1 -> s2", "s1 -> s22", "s22 has no edges and no label"),
        ("lock.dot", "s1 -> s2", "s1 -> ", "line 9"),
        ("lock.dot", "digraph", "strict digraph", "merges edges"),
        ("by-hand.json", '"start": "new",', "", "missing required field `start`"),
        ("by-hand.json", '"start": "new"', '"start": "New"', "'New' has no action"),
        ("by-hand.json", "0.25", "-0.25", "state 'new', action 'run', -0.25 is not a probability"),
        ("by-hand.json", "0.25", '"x"', r"transitions\[1\].probability"),
        ("by-hand.json", "0.25}", '0.25, "observation": "new"}', "two successors, 'new' and 'worn'"),
        ("by-hand.json", "-0.5}", "-0.5},", "line 8, column 3"),
        ("by-hand.json", '"reward": -', '"rewards": -', r"unknown field `rewards`.*transitions\[3\]"),
        ("by-hand.json", '"worn", "reward": 1, "probability": 0.25',
         '"new", "reward": 1, "probability": 0.75',
         "a row is repeated"),
        ("by-hand.json", '"start"', '"version": 2, "start"', "Upgrade"),
        ("tiger.pomdp", "0.85 0.15", "0.85 0.25", "O: listen : tiger-left sum to 1.1"),
        ("tiger.pomdp", "0.15 0.85", "0.15", "line 17, 'R' stands where a probability"),
        ("tiger.pomdp", "R: listen", "R: lisen", "line 18, 'lisen' is none of the actions"),
        ("tiger.pomdp", "T: * uniform", "", "T: open-left : tiger-left sum to 0"),
    ],
)  # fmt: skip
def test_an_error_names_its_place(edited, capfd, sample, old, new, message):
    with pytest.raises(InputError, match=f"{sample}.*{message}"):
        edited(sample, old, new)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".json", ".dot"])
def test_a_model_reads_back(tmp_path, suffix):
    rng = np.random.default_rng(0)
    dense = Model.from_arrays(rng.dirichlet(np.ones(3), (3, 2)), rng.random((3, 2)))
    files = open_model(SAMPLES / "tiger.pomdp"), open_model(SAMPLES / "lock.dot", {"goal": "open"})
    for model in (awkward_model(), open_model("enemy-grid"), dense, *files):
        model.save(tmp_path / f"model{suffix}")
        found = open_model(tmp_path / f"model{suffix}")
        assert described(found) == described(model)
        assert (found.actions, found.observations) == (model.actions, model.observations)


def test_storm_agrees_with_our_values(tmp_path):
    stormpy = pytest.importorskip("stormpy")

    def checked(model, formula):
        model.save(tmp_path / "model.prism")
        program = stormpy.parse_prism_program(str(tmp_path / "model.prism"))
        properties = stormpy.parse_properties(formula, program)
        built = stormpy.build_model(program, properties)
        return stormpy.model_checking(built, properties[0]).get_value(built.initial_states[0])

    lock, grid = open_model(SAMPLES / "lock.dot", {"goal": "open"}), open_model("enemy-grid")
    assert checked(lock, 'Pmax=? [F<=3 "goal"]') == pytest.approx(optimum(lock, 3)) == 1 - 0.25**2
    assert checked(grid, 'R{"reward"}max=? [C<=9]') == pytest.approx(optimum(grid, 9))
    awkward = awkward_model()  # it draws its start, which takes a step
    assert checked(awkward, 'R{"reward"}max=? [C<=6]') == pytest.approx(optimum(awkward, 5))
    assert '"007"' in (tmp_path / "model.prism").read_text(encoding="ascii")


def test_the_tiger(edited):
    tiger = edited("tiger.pomdp")
    assert tiger.mean_reward.tolist() == [[-1, -100, 10], [-1, 10, -100]]
    trusting = Policy.from_table(["listen", "open-right", "open-left"], ["start", "hear-left", "hear-right"])
    assert pacframe.value(trusting, tiger, horizon=2) == pytest.approx(-1 + 0.85 * 10 - 0.15 * 100)
    assert edited("tiger.pomdp", "reward", "cost").mean_reward[0].tolist() == [1, 100, -10]
    with pytest.raises(InputError, match="POMDP"):
        pacframe.plan(tiger, horizon=2)


@pytest.mark.parametrize("start", [": tiger-right", ": 1", ": 0 1", " include: 1", " exclude: tiger-left"])
def test_a_pomdps_start(edited, start):
    assert edited("tiger.pomdp", ": 0.5 0.5", start).start.successor.tolist() == [1]


def test_a_short_file_cannot_ask_for_too_much(edited, tmp_path):
    (tmp_path / "big.pomdp").write_text("states: 900000 actions: 9000 observations: 2 T: * : * : 0 1")
    with pytest.raises(LimitError):
        open_model(tmp_path / "big.pomdp")
    (tmp_path / "big.json").write_text('{"states": [' + "[]," * 11_000_000)
    with pytest.raises(LimitError):
        open_model(tmp_path / "big.json")


def test_version_1_of_a_run_stays_readable(tmp_path):
    result = pacframe.load_result(SAMPLES / "run-v1")
    agent = result.policy.agent()
    assert [agent.reset("idle"), agent.step("idle")] == ["turn", "push"]
    assert (result.certificate.horizon, result.witness) == (3, ("turn", "push"))
    assert result.rounds[-1].lower == result.certificate.lower
    for name, saved in (("policy.json", result.policy), ("model.json", result.model)):
        saved.save(tmp_path / name)
        assert json.loads((tmp_path / name).read_text()) == json.loads(
            (SAMPLES / "run-v1" / name).read_text()
        )
