"""Groups of options that several commands share. Each option is a keyword of the Python API."""

import re
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _group(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _pairs(_: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if parameter.name == "columns":  # these may also be one comma-separated list
        values = tuple(
            part for value in values for part in (value.split(",") if value.count("=") > 1 else [value])
        )
    pairs: dict[str, str] = {}
    for text in values:
        key, equals, value = text.partition("=")
        if not (key and equals) or pairs.setdefault(key.strip(), value) != value:
            raise click.BadParameter(f"{text!r} must be NAME=VALUE, with each name once.")
    return pairs


def _actions(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    """The comma inside (0, 1) separates no actions."""
    if text is None:
        return None
    return [action.strip() for action in re.findall(r"(?:^|,)((?:\(.*?\)|\[.*?\]|[^,])*)", text)]


def _number(text: str) -> float:
    """A budget may be written 4000, 4_000 or 4e3."""
    return float(text)


def _range(name: str, of: str) -> Decorator:
    return click.option(name, type=float, nargs=2, metavar="LOW HIGH", help=f"Declare the range of {of}.")


objective = _group(
    click.option("--horizon", type=int, help="Maximise the sum of this many rewards."),
    click.option("--discount", type=float, help="Maximise the discounted sum instead."),
)
accuracy = _group(
    click.option("--epsilon", type=float, help="The accuracy, in reward units.  [default: 0.05]"),
    click.option("--delta", type=float, help="The chance that the certificate is wrong.  [default: 0.05]"),
)
settings = click.option(
    "--set",
    "options",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE",
    help="An option of the environment (m=4) or of a component (learner.state_limit=50).",
)
facts = _group(
    click.option(
        "--markov/--no-markov", default=None, help="Declare that the observation is the whole state."
    ),
    _range("--reward-range", "one reward"),
    _range("--return-range", "an episode's undiscounted sum"),
    click.option(
        "--distinguishability",
        type=float,
        help="Declare that any two hidden states differ by this much in the probability of some trace under "
        "uniformly random actions. That includes 1/A for each action: rewards with the chances 0.9 and 0.1, "
        "and two actions, give 0.4.",
    ),
    click.option("--max-states", type=int, help="Declare a bound on the number of hidden states."),
)
budgets = _group(
    click.option("--max-steps", type=_number, metavar="N", help="Stop after this many steps."),
    click.option("--max-episodes", type=_number, metavar="N", help="Stop after this many episodes."),
    click.option("--max-seconds", type=float, help="Stop playing after this long."),
)
log_facts = _group(
    click.option(
        "--columns", multiple=True, callback=_pairs, metavar="OURS=YOURS", help="Map a log's column."
    ),
    click.option(
        "--actions",
        callback=_actions,
        metavar="A,B,...",
        help="Declare every action that there is.",
    ),
    click.option("--complete-log", is_flag=True, help="Declare that no episode was dropped for its outcome."),
    click.option("--unconfounded", is_flag=True, help="Declare that the logger saw only the logged history."),
    click.option("--truncated", is_flag=True, help="Declare that last rows were cut off, not terminal."),
)
components = _group(
    click.option("--recipe", metavar="NAME", help="See `pacframe plugins`.  [default: auto]"),
    *(
        click.option(
            f"--{slot}", metavar="NAME", help=f"Swap the {slot.replace('-', ' ')}: a name or file.py:name."
        )
        for slot in ("explorer", "learner", "planner", "policy-class")
    ),
    click.option(
        "--evaluator",
        multiple=True,
        callback=lambda _, __, names: names or None,
        metavar="NAME",
        help="Swap the evaluators; may be repeated.",
    ),
)
seed = click.option("--seed", type=int, help="The same seed gives the same files.  [default: 0]")
folder = _group(
    click.option("--out", type=click.Path(), help="Save the policy, the model and the certificate here."),
    click.option("--overwrite", is_flag=True, help="Replace a run that is already there."),
)
parallel = _group(
    click.option("--workers", type=int, help="Use this many processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Use a Dask cluster."),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
