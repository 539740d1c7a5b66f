"""What the tests of formats and reports share."""

from pacframe import Ending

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
