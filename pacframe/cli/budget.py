"""`pacframe budget`."""

import math
from typing import Any

import click

import pacframe
from pacframe.cli import options
from pacframe.cli.inspect import objective_options, objective_or_default, power_of_ten, print_figures

_UNITS = {"years": 31_557_600, "days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}


@click.command()
@click.argument("model", required=False)
@click.option("--recipe", required=True, metavar="NAME", help="A paper's recipe, such as rdp-2.")
@objective_options
@options.accuracy
@click.option("--states", type=int, help="The number of states, where no MODEL is given.")
@click.option("--actions", type=int, help="The number of actions, where no MODEL is given.")
@click.option("--max-states", type=int, help="The bound on hidden states.  [default: MODEL's own number]")
@click.option("--steps-per-second", type=float, default=1e7, help="The environment's speed.  [default: 1e7]")
@options.settings
@options.as_json
def budget(model: str | None, recipe: str, steps_per_second: float, as_json: bool, **given: Any) -> None:
    """What a paper's theorem demands, for a MODEL (a file or a built-in name) or for given sizes."""
    from pacframe.cli.console import print_json, working
    from pacframe.registry import default_registry
    from pacframe.sources import refuse_options
    from pacframe.task import number_between, whole_number

    objective = objective_or_default(given["horizon"], given["discount"])
    given = {name: value for name, value in given.items() if value is not None}
    accuracy = {name: given[name] for name in ("epsilon", "delta") if name in given}
    task = pacframe.Task(objective, **accuracy)
    sizes = {
        key: whole_number(key, given[key]) for key in ("states", "actions", "max_states") if key in given
    }
    speed = number_between("steps_per_second", steps_per_second, 0, math.inf)
    if model is None:
        refuse_options(given["options"], "Without a model, budget")
    with working():
        registry = default_registry()
        registry.entry("recipe", recipe)
        known = None if model is None else pacframe.open_model(model, given["options"], task.objective)
        cost = registry.hook.pacframe_cost(recipe=recipe, task=task, model=known, sizes=sizes)
    if cost is None:
        raise pacframe.InputError(
            f"The recipe {recipe!r} has no cost that is fixed in advance: it stops on its own evidence."
        )
    timing = {}
    if cost.get("log10_steps") is not None:
        timing = {"steps_per_second": speed, "log10_seconds": cost["log10_steps"] - math.log10(speed)}
    if as_json:
        asked = {"horizon": objective.horizon, "discount": objective.discount, "epsilon": task.epsilon}
        print_json({"recipe": recipe, **asked, "delta": task.delta, **cost, **timing})
        return
    click.echo(f"{recipe} at {task.objective}, ε = {task.epsilon:g} and δ = {task.delta:g}:")
    if timing:
        seconds = timing["log10_seconds"]
        unit = next((name for name, size in _UNITS.items() if seconds >= math.log10(size)), "seconds")
        cost["time"] = (
            f"{power_of_ten(seconds - math.log10(_UNITS[unit]))} {unit} at {speed:,g} steps a second"
        )
    print_figures(cost)
