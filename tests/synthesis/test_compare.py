import json

import gymnasium
import numpy as np
import pytest

import pacframe
from pacframe import Policy

LEFT, RIGHT = [0] * 6, [1] * 6


@pytest.mark.parametrize("best_only", [False, True])
def test_copies_of_a_policy_cost_nothing(best_only):
    once, copied = (
        pacframe.compare(policies, "river-swim", horizon=20, best_only=best_only)
        for policies in ([LEFT, RIGHT], [LEFT, LEFT, Policy.from_table(RIGHT), LEFT, RIGHT])
    )
    assert copied.episodes == once.episodes
    assert np.array_equal(copied.intervals, once.intervals[[0, 0, 1, 0, 1]])
    assert (once.best, copied.best) == (1, 2)


def test_a_ranking_names_the_evaluator_that_ran():
    played, counted = (
        pacframe.compare([LEFT, RIGHT], "river-swim", horizon=5, evaluator=evaluator, max_steps=100)
        for evaluator in ("monte-carlo", "confidence-set")
    )
    assert played.recipe == "compare-each"
    assert "The evaluator was confidence-set, in place of tape." in counted.notes


def test_equal_tables_under_other_labels_are_no_copies():
    policies = [Policy.from_table([action] * 4, "abcd") for action in ("stop", "stop", "on")]
    assert pacframe.compare(policies, Corridor(), horizon=3).estimates.tolist() == [0, 0, 1]


def test_an_error_counts_the_copies_before_its_policy():
    policies = [Policy.from_table(["on"] * 4, seen) for seen in ("abcd", "abcd", "wxyz")]
    with pytest.raises(pacframe.InputError, match="that policy 2 knows"):
        pacframe.compare(policies, Corridor(), horizon=3)


class Corridor:
    """Does not list its observations. Going on three times pays 1."""

    spec = pacframe.Spec(["stop", "on"], return_range=(0, 1))

    def reset(self, seed):
        self.place = 0
        return "a"

    def step(self, action):
        self.place += 1
        return (
            "abcd"[self.place],
            float(action == "on" and self.place == 3),
            action == "stop" or self.place == 3,
        )


@pytest.mark.quick
@pytest.mark.parametrize("markov", [True, None])
def test_observations_that_are_met_as_they_come(markov, caplog):
    # At "c" the first policy does not play its fallback, and the second knows fewer observations.
    policies = [
        Policy.from_table(["stop", "on", "on", "on"], "dcba"),
        Policy.from_table(["on", "stop"], "ab"),
    ]
    policies.append(Policy.from_table(["on", "on", "stop"], "abc"))
    ranking = pacframe.compare(policies, Corridor(), horizon=3, markov=markov)
    assert (ranking.status, ranking.best, ranking.estimates.tolist()) == ("certified", 0, [1, 0, 0])
    assert ranking.recipe == ("compare-tape" if markov else "compare-each")
    assert ("--markov" in caplog.text, "--markov" in " ".join(ranking.notes)) == (not markov, not markov)


def test_gymnasium():
    down_then_right = [1, 0, 0, 0, 1, 0, 0, 0, 2, 1, 0, 0, 0, 2, 2, 0]
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    ranking = pacframe.compare([[0] * 16, down_then_right], env, horizon=10, markov=True, return_range=(0, 1))
    assert (ranking.best, ranking.estimates.tolist(), ranking.order.tolist()) == (1, [0, 1], [1, 0])


@pytest.mark.parametrize("best_only", [False, True])
@pytest.mark.parametrize("evaluator", ["tape", "monte-carlo", "confidence-set"])
def test_each_evaluator_reaches_the_target(covered, evaluator, best_only):
    tables, model = (
        [[0] * 4, [0, 1, 0, 1], [1] * 4],
        pacframe.open_model("sticky-chain", {}, pacframe.Objective(10)),
    )
    ranking = pacframe.compare(tables, model, horizon=10, evaluator=evaluator, best_only=best_only)
    assert (ranking.status, ranking.best) == ("certified", 1)
    assert covered(ranking.intervals, tables, model, horizon=10)


def test_all_forms_of_a_policy_agree(tmp_path):
    paths = [tmp_path / "left.json", str(tmp_path / "right.json")]
    objects = [Policy.from_table(table) for table in (LEFT, RIGHT)]
    for policy, path in zip(objects, paths, strict=True):
        policy.save(path)
    forms = (
        [LEFT, RIGHT],
        np.array([[LEFT] * 20, [RIGHT] * 20]),
        objects,
        paths,
        iter([np.zeros(6), paths[1]]),
    )
    first, *others = (pacframe.compare(policies, "river-swim", horizon=20).to_json() for policies in forms)
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    ("policies", "keywords", "message"),
    [
        ([], {}, "empty"),
        (RIGHT, {}, "Policy 0 is of type int"),
        ({"a": RIGHT}, {}, "must be a list"),
        ([LEFT, lambda state: 0], {}, "Policy 1 is of type function"),
        ([LEFT, [0.5] * 6], {}, "Policy 1.*fractions"),
        ([LEFT, [1] * 5], {}, "Policy 1.*0 to 4"),
        ([LEFT, [2] * 6], {}, "plays 2"),
        ([LEFT, [-1] * 6], {}, "plays -1"),
        (["nowhere.json"], {}, "nowhere.json"),
        ([LEFT], {"truncated": True}, "for a log"),
        ([LEFT], {"policy_class": "all"}, "use learn"),
    ],
)
def test_bad_input(policies, keywords, message):
    with pytest.raises(pacframe.InputError, match=message):
        pacframe.compare(policies, "river-swim", horizon=5, **keywords)


@pytest.mark.parametrize("markov", [True, False])
def test_a_masked_action_is_an_error(masked, markov):
    with pytest.raises(pacframe.InputError, match=r"Policy 1 .*mask"):
        pacframe.compare([["walk", "jump"], ["jump", "jump"]], masked, horizon=2, markov=markov)


def test_a_false_markov_declaration_is_refuted():
    model = pacframe.open_model("rotating-bandit")
    tables = [[arm] * len(model.observations) for arm in range(len(model.actions))]
    with pytest.raises(pacframe.DeclarationError, match="refute"):
        pacframe.compare(tables, model, horizon=10, epsilon=0.05, markov=True)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_log(tmp_path, as_file):
    random = np.random.default_rng(0)
    arms = random.integers(2, size=2000).tolist()
    log = pacframe.Episodes.from_lists(
        (0, [(arm, 0, float(random.random() < (0.3, 0.7)[arm]))], True) for arm in arms
    )
    if as_file:
        pacframe.write_log(log, log := tmp_path / "log.csv")
    facts = {"horizon": 1, "epsilon": 0.1, "markov": True, "reward_range": (0, 1)}
    ranking = pacframe.compare([[0], [1]], log, **facts)
    assert (ranking.status, ranking.best, ranking.episodes) == ("converged", 1, 2000)
    assert (ranking.intervals[:, 0] < (0.3, 0.7)).all()
    assert (ranking.intervals[:, 1] > (0.3, 0.7)).all()
    declared = pacframe.compare(
        [[0], [1]], log, complete_log=True, unconfounded=True, actions=[0, 1], **facts
    )
    assert declared.status == "certified"
    with pytest.raises(pacframe.InputError, match="max_steps is for an environment"):
        pacframe.compare([[0]], log, max_steps=10, **facts)


def test_the_command(command, tmp_path):
    for name, table in (("left.json", LEFT), ("right.json", RIGHT)):
        Policy.from_table(table).save(tmp_path / name)
    line = "compare", "river-swim", "left.json", "right.json", "--horizon", 20
    found = json.loads(command(*line, "--json").stdout)
    assert (found["policies"][found["best"]], found["status"]) == ("right.json", "certified")
    assert "No policy beats right.json by more than 0.05" in command(*line, "--best").stdout
    swapped = command("compare", "left.json", "right.json", "river-swim", "--horizon", 20)
    assert (swapped.returncode, "comes first" in swapped.stderr) == (2, True)


class Unlisted:
    """Shows `first` and then `second`, where it pays the action."""

    spec = pacframe.Spec([0, 1], markov=True, return_range=(0, 1))

    def __init__(self, first, second):
        self.first, self.second = first, second

    def reset(self, seed):
        self.steps = 0
        return self.first

    def step(self, action):
        self.steps += 1
        return self.second, float(action and self.steps == 2), self.steps == 2


def test_each_table_has_its_own_fallback():
    ranking = pacframe.compare([[1, 1], [0, 1], [1, 1]], Unlisted(0, 2), horizon=2, epsilon=0.2)
    assert ranking.estimates.tolist() == [1, 0, 1]


@pytest.mark.parametrize("markov", [True, False])
def test_a_policy_whose_observations_never_occur_is_an_error(markov):
    policies = [Policy.from_table([0, 1], "ab"), [0, 1]]
    with pytest.raises(pacframe.InputError, match="None of the observations that policy 1 knows"):
        pacframe.compare(policies, Unlisted("a", "b"), horizon=2, epsilon=0.2, markov=markov)


def test_numbered_columns_do_not_fit_a_log_of_names():
    log = pacframe.Episodes.from_lists([("b", [(0, "a", 0.0), (1, "a", 1.0)], True)] * 4)
    with pytest.raises(pacframe.InputError, match="columns are numbered"):
        pacframe.compare([[0, 1]], log, horizon=2, markov=True, return_range=(0, 1))


@pytest.mark.parametrize("markov", [True, False])
def test_gymnasium_masks_are_only_advice(markov):
    always_drop_off = [5] * 500
    ranking = pacframe.compare([always_drop_off], "gym:Taxi-v4", horizon=2, epsilon=5, markov=markov)
    assert (ranking.status, ranking.estimates.tolist()) == ("certified", [-20])
