"""Writes docs/cli.md from the commands themselves: python docs/generate_cli.py."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from pacframe.cli import cli

PAGE = Path(__file__).with_name("cli.md")
PREAMBLE = """\
# The command line

`python docs/generate_cli.py` writes this page from the commands' own help.

| exit status | meaning |
| --- | --- |
| 0 | there is a result, whatever its status |
| 1 | a check failed, the environment raised, or a file could not be written |
| 2 | bad input; one message says what |
| 130 | Ctrl-C; the best result so far is saved |
"""


def sections(parent: click.Context) -> Iterator[str]:
    group = parent.command
    if not isinstance(group, click.Group):
        return
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command is not None
        context = click.Context(command, parent, name)
        options = [each for each in command.params if isinstance(each, click.Option)]
        records = filter(None, (option.get_help_record(context) for option in options))
        rows = [f"| `{_cell(option)}` | {_cell(meaning)} |" for option, meaning in records]
        yield f"## {context.command_path}\n"
        pieces = [piece for each in command.params for piece in each.get_usage_pieces(context)]
        yield f"```text\n{' '.join([context.command_path, '[OPTIONS]', *pieces])}\n```\n"
        yield inspect.cleandoc(command.help or "").replace("\b\n", "") + "\n"
        yield "\n".join(["| option | meaning |", "| --- | --- |", *rows, ""])
        yield from sections(context)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def reference() -> str:
    return "\n".join([PREAMBLE, *sections(click.Context(cli, info_name="pacframe"))])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
