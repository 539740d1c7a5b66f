"""What the tests of formats and reports share."""

from pathlib import Path

from pacframe import Ending, Model, Transition, plan
from pacframe.files.model import outcome_rows, start_rows

SAMPLES = Path(__file__).parent / "formats" / "samples"

AWKWARD = [
    *("<script>alert(1)</script>", '"a;b"', "=1+1", "'=1+1", "007", "7", 7, -2, 0.5, "NA", "null", None, ""),
    *(
        " padded ",
        "two\nlines",
        "back\\slash\\",
        "\\N",
        "&amp;",
        "a:0.5",
        "東京",
        "\x00",
        "true",
        b"\xff",
        (1, "a"),
    ),
]


def listed(episodes):
    """(first observation, [(action, observation, reward), ...], ending) in labels, with ... for UNKNOWN."""
    seen = [*episodes.observations, ...]
    columns = episodes.action.tolist(), episodes.observation.tolist(), episodes.reward.tolist()
    steps = [
        (episodes.actions[action], seen[after], paid) for action, after, paid in zip(*columns, strict=True)
    ]
    return [
        (seen[first], steps[episodes.offsets[at] : episodes.offsets[at + 1]], Ending(episodes.ending[at]))
        for at, first in enumerate(episodes.first)
    ]


def described(model):
    """A model's outcomes and start, in labels."""
    states, seen = [*model.states, None], model.observations
    outcomes = [
        (states[state], model.actions[action], states[to], seen[after], reward, round(chance, 12))
        for state, action, to, after, reward, chance in outcome_rows(model)
    ]
    start = [(states[state], seen[first], chance) for state, first, chance in start_rows(model)]
    return sorted(map(repr, outcomes)), sorted(map(repr, start)), model.goal, model.return_range


def awkward_model():
    """Each awkward label is a state, an action and an observation."""
    states = [label for label in AWKWARD if label is not None]
    rows = [
        row
        for at, state in enumerate(states)
        for action, seen in zip(AWKWARD[at:], AWKWARD[:2], strict=False)
        for row in (
            Transition(state, action, seen, at / 3 - 1, 1 / 3, states[at - 1]),
            Transition(state, action, AWKWARD[-at - 1], 1e-7, 2 / 3, None if at % 2 else state),
        )
    ]
    return Model.from_transitions(rows, [(states[0], "a", 0.25), (states[4], "b", 0.75)])


def optimum(model, horizon):
    return model.start_value(plan(model, horizon=horizon).values)
