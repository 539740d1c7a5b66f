"""`pacframe inspect`, and the printing of figures that plugins return."""

from collections.abc import Callable, Mapping
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any

import click

import pacframe
from pacframe.cli import options

_LOGARITHM = "log10_"
_DEFAULT_DISCOUNT = 0.95


def objective_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """For commands that can do without an objective."""
    discount = f"Maximise the discounted sum instead.  [default: {_DEFAULT_DISCOUNT}]"
    command = click.option("--discount", type=float, help=discount)(command)
    return click.option("--horizon", type=int, help="Maximise the sum of this many rewards.")(command)


def objective_or_default(horizon: int | None, discount: float | None) -> "pacframe.Objective":
    return pacframe.Objective(
        horizon, _DEFAULT_DISCOUNT if horizon is None and discount is None else discount
    )


@click.command()
@click.argument("model")
@objective_options
@options.settings
@options.as_json
def inspect(
    model: str, horizon: int | None, discount: float | None, options: dict[str, str], as_json: bool
) -> None:
    """A known model's minimal transducer, the parameters that make it hard, and its optimal value."""
    from pacframe.cli.console import print_json, working
    from pacframe.registry import default_registry

    objective = objective_or_default(horizon, discount)
    with working():
        known = pacframe.open_model(model, options, objective)
        figures = default_registry().hook.pacframe_inspect(model=known, objective=objective)
    if figures is None:
        raise pacframe.InputError("No installed plugin inspects models; see `pacframe plugins`.")
    (print_json if as_json else print_figures)(figures)


def print_figures(figures: Mapping[str, Any]) -> None:
    """Single figures first, then each dict or list under its name. A key log10_x is shown as x."""
    from pacframe.cli.console import print_rows, printable

    def rows(group: Mapping[str, Any]) -> list[tuple[str, str]]:
        return [_row(name, value) for name, value in group.items() if value is not None]

    groups = {name: value for name, value in figures.items() if isinstance(value, dict | list | tuple)}
    if single := rows({name: value for name, value in figures.items() if name not in groups}):
        print_rows(single)
    for name, group in groups.items():
        if group:
            click.echo(f"\n{name.replace('_', ' ').capitalize()}")
        if not isinstance(group, dict):
            for line in group:
                click.echo(f"  {printable(line)}")
        elif lines := rows(group):
            print_rows(lines)


def _row(name: str, value: Any) -> tuple[str, str]:
    if name.startswith(_LOGARITHM):
        name, value = name.removeprefix(_LOGARITHM), power_of_ten(value)
    elif isinstance(value, bool):
        value = "yes" if value else "no"
    elif isinstance(value, int | float):
        value = f"{value:,}" if isinstance(value, int) else f"{value:.8g}"
    return name.replace("_", " "), str(value)


def power_of_ten(exponent: float) -> str:
    """10 to this power, also where that is past the range of a float."""
    if abs(exponent) < 300:
        return f"{10**exponent:,.0f}" if 3 <= exponent < 7 else f"{10**exponent:.4g}"
    if abs(exponent) > 1e9:  # the leading digits are lost in the exponent's own rounding
        return f"10^({exponent:.4g})"
    return f"{Context(4, Emin=MIN_EMIN, Emax=MAX_EMAX).power(10, Decimal(exponent)):g}"
