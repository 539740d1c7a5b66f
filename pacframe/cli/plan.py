"""`pacframe plan`."""

from pathlib import Path
from typing import Any

import click

import pacframe
from pacframe.cli import options


@click.command()
@click.argument("model")
@options.objective
@click.option(
    "--epsilon",
    type=float,
    help="The accuracy, from every state. By default 1e-6, or as near as floats allow.",
)
@click.option("--planner", default="auto", show_default=True, metavar="NAME", help="A name or file.py:name.")
@options.settings
@click.option(
    "--out", type=click.Path(path_type=Path), help="Save the policy: a .json file, or a folder for it."
)
@click.option(
    "--export", type=click.Path(path_type=Path), help="Also write the model, as .json, .dot or .prism."
)
@click.option("--overwrite", is_flag=True, help="Replace files that are already there.")
@options.as_json
def plan(
    model: str, out: Path | None, export: Path | None, overwrite: bool, as_json: bool, **keywords: Any
) -> None:
    """Solve a known model: a model file or a built-in name."""
    from pacframe.cli.console import load_numba, print_json, print_rows, working

    if out is not None and out.suffix.lower() != ".json":
        out /= "policy.json"
    for path in filter(None, (out, export)):
        if path.exists() and not overwrite:
            raise pacframe.InputError(f"{path} exists. Give --overwrite to replace it.")
    settings = keywords.pop("options")
    planning = {key: settings.pop(key) for key in list(settings) if key.startswith("planner.")}
    load_numba()
    with working():
        known = pacframe.open_model(
            model, settings, pacframe.Objective(keywords["horizon"], keywords["discount"])
        )
        solved = pacframe.plan(known, options=planning, **keywords)
        if out is not None:
            solved.policy.save(out)
        if export is not None:
            known.save(export)
    states, actions = known.shape
    fields = {
        "value": known.start_value(solved.values),
        "error": solved.error,
        "states": states,
        "actions": actions,
    }
    if as_json:
        print_json(fields)
    else:
        click.echo(
            f"The optimal value from the start is {fields['value']:.8g}, to within {solved.error:.2g}."
        )
        print_rows(
            [
                ("model", f"{states:,} states, {actions:,} actions"),
                *(("saved", p) for p in (out, export) if p),
            ]
        )
