"""`pacframe plugins` and `pacframe plugins new`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from pacframe.cli import options


class _Kind(click.Choice[str]):
    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice).replace("_", "-")


KIND = _Kind(["environment", "explorer", "learner", "planner", "policy_class", "evaluator"])


@click.group(invoke_without_command=True)
@options.as_json
@click.pass_context
def plugins(context: click.Context, as_json: bool) -> None:
    """List the installed components, or start a plugin.

    To block plugins, name them or their distributions in the variable PACFRAME_BLOCK, between commas.
    """
    if context.invoked_subcommand:
        return
    from pacframe.catalogue import catalogue
    from pacframe.cli.console import print_json, working

    with working():
        found = catalogue()
    print_json(found) if as_json else _print(found)


def _print(found: dict[str, Any]) -> None:
    from pacframe.cli.console import printable

    entries = found["components"] + found["recipes"]
    width = max((len(entry["name"]) for entry in entries), default=0)
    for kind in dict.fromkeys(entry["kind"] for entry in entries):
        click.secho(kind.replace("_", "-"), bold=True)
        for entry in (entry for entry in entries if entry["kind"] == kind):
            settings = ", ".join(map(_option_text, entry.get("options", ())))
            origin = f"{entry['distribution']} {entry['version']}"
            click.echo(printable(f"  {entry['name']:<{width}}  {entry['summary']}"))
            details = f"{origin}; options: {settings}" if settings else origin
            click.secho(printable(f"  {'':<{width}}  {details}"), dim=True)
    for name in found["blocked"]:
        click.echo(printable(f"blocked: {name}"))
    for problem in found["problems"]:
        click.secho(printable(f"problem in plugin {problem['plugin']}: {problem['reason']}"), fg="red")


def _option_text(option: dict[str, Any]) -> str:
    return f"{option['name']} (required)" if option["required"] else f"{option['name']}={option['default']}"


@plugins.command()
@click.argument("name")
@click.option("--kind", type=KIND, default="learner", help="The kind of component.  [default: learner]")
def new(name: str, kind: str) -> None:
    """Write a plugin's package in the folder NAME.

    It holds a working component named NAME, its entry point and its test.
    """
    from pacframe.scaffold import example_command, write_plugin

    for path in write_plugin(name, kind, Path(name)):
        click.echo(f"  {path}")
    steps = f"pip install ./{name}", f"pacframe check {name}", shlex.join(example_command(name, kind))
    click.echo("\n  ".join(["Next:", *steps]))
