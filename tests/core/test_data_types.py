import enum
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacframe
from pacframe import ANY, LOST, Automaton, Counts, Episodes, Labels, Model, Objective, Policy, Spec
from pacframe.labels import freeze, label_from_json, label_to_json

steps = st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.sampled_from([-1.0, 0.0, 2.5]))
logs = st.lists(
    st.tuples(st.integers(0, 2), st.lists(steps, max_size=5), st.booleans()), min_size=1, max_size=8
)


class Light(enum.Enum):
    RED = object()


@dataclass
class Reply:
    code: int
    body: bytes


@pytest.mark.parametrize(
    ("raw", "frozen"),
    [
        (np.array([[1, 2], [3, 4]]), ((1, 2), (3, 4))),
        ({"b": np.int64(1), "a": [2]}, (("a", (2,)), ("b", 1))),
        (Light.RED, "RED"),
        (Reply(200, b"\x00"), (200, b"\x00")),
        ("007", "007"),
        (range(-1, 2), (-1, 0, 1)),
    ],
)
def test_labels_have_one_storable_form(raw, frozen):
    assert freeze(raw) == frozen == label_from_json(label_to_json(raw))


@pytest.mark.parametrize("raw", [float("nan"), object()])
def test_a_label_without_a_stable_identity_is_refused(raw):
    with pytest.raises(pacframe.InputError, match="cannot be an observation"):
        freeze(raw)


@pytest.mark.quick
@given(logs)
def test_counts_agree_with_a_plain_tally_however_the_episodes_are_batched(log):
    episodes = Episodes.from_lists(log, actions="ab")
    markov = Automaton.markov(episodes.actions, episodes.observations)
    counts = Counts.of(episodes.between(0, len(log) // 2), markov) + Counts.of(
        episodes.between(len(log) // 2), markov
    )
    visits = np.zeros(counts.shape)
    for seen, taken, _ in log:
        for action, following, _ in taken:
            visits[episodes.observations.code(seen), episodes.actions.code(action)] += 1
            seen = following
    np.testing.assert_array_equal(counts.visits, visits)
    np.testing.assert_array_equal(counts.moments, Counts.of(episodes, markov).moments)
    assert counts.starts.sum() == len(log)


@given(logs, st.randoms())
def test_taking_episodes_keeps_each_ones_return(log, random):
    episodes, order = Episodes.from_lists(log), random.sample(range(len(log)), len(log))
    expected = [sum(0.5**at * step[2] for at, step in enumerate(log[index][1])) for index in order]
    assert episodes.take(np.array(order)).returns(0.5).tolist() == pytest.approx(expected)


@given(logs)
def test_the_compiled_and_the_plain_automaton_agree(log):
    episodes = Episodes.from_lists([(0, [("a", 1, 0.0), ("b", 2, 0.0)], False), *log])
    edges = [(0, ANY, 1, ANY, 1), (0, 1, 1, ANY, 2), (0, 1, 1, 2, 0), (2, 0, 0, 0, 1)]
    automaton = Automaton(
        3, episodes.actions, episodes.observations, [0, 2, LOST], [0, LOST, 2], edges, [-0.5, 0.0]
    )
    memories = []
    for first, begin, end in zip(episodes.first, episodes.offsets, episodes.offsets[1:], strict=False):
        memory = automaton.begin(first)
        for at in range(begin, end):
            memories.append(memory)
            memory = automaton.follow(
                memory, episodes.action[at], episodes.observation[at], episodes.reward[at]
            )
    assert automaton.trace(episodes).tolist() == memories


def test_a_function_and_a_dict_give_the_same_model():
    episodes = Episodes.from_lists(
        [("go", [(0, "x", 0.0), (0, "y", 1.0), (0, "x", 0.0), (0, "x", 1.0)], False)]
    )
    table = {(0, "x"): 1, (0, "y"): 0, (1, "x"): 0, (1, "y"): 1}
    by_function = Model.from_automaton(lambda odd, _, seen, __: odd ^ (seen == "x"), episodes)
    for model in (by_function, Model.from_automaton(table, episodes)):
        assert model.visits.ravel().tolist() == [2, 2]
        assert model.mean_reward.ravel().tolist() == [0.5, 0.5]


def test_a_last_reward_counts_although_its_observation_is_missing():
    episodes = Episodes.from_lists([("s", [(0, "s", 0.0), (0, "s", 6.0)], False)])
    episodes.observation[-1] = pacframe.UNKNOWN
    model = Model.from_automaton(Automaton.markov(episodes.actions, episodes.observations), episodes)
    assert model.mean_reward.tolist() == [[3.0]]


def test_a_policy_handles_every_history_and_its_agent_counts_steps():
    policy = Policy.from_table([[0, 1], [1, 1], [1, 1]])
    assert policy.starts.tolist() == [0, 1]
    assert policy.action(policy.advance(policy.start("unseen"), "unknown", np.array([9]), 0.0), 10**9) in (
        0,
        1,
    )
    agent = policy.agent()
    assert [agent.reset(0), agent.step(0, 0.0), agent.reset(np.int64(0))] == [0, 1, 0]


@pytest.mark.parametrize("table", [[], [[[0]]], [0.5, 0.5], [[0], [0, 1]]])
def test_a_malformed_table_is_refused(table):
    with pytest.raises(pacframe.InputError, match="table"):
        Policy.from_table(table)


@pytest.mark.parametrize(
    ("facts", "objective", "expected"),
    [
        ({"reward_range": (-3, -1)}, Objective(horizon=10), (-30, -1)),  # it may end after one step
        ({"reward_range": (1, 2)}, Objective(discount=0.5), (1, 4)),
        ({"return_range": (0.5, 1)}, Objective(discount=0.9), (0, 1)),
        ({"return_range": (-1, 4)}, Objective(horizon=5), (-1, 4)),
        ({"return_range": (-1, 4)}, Objective(discount=0.9), (-np.inf, np.inf)),  # partial sums are unbounded
        ({"reward_range": (-1, 4), "pays_at_end": True}, Objective(horizon=9), (-1, 4)),
    ],
)
def test_value_ranges_follow_from_the_declared_ones(facts, objective, expected):
    assert Spec(Labels("a"), **facts).value_range(objective) == pytest.approx(expected)
