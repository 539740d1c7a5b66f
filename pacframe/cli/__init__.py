"""The `pacframe` command. Its modules import only Click at the top, so that `--help` is quick."""

import sys
from importlib import import_module

import click

EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130
# Each command's module, which is imported only when the command is wanted.
_COMMANDS = {"learn": "learn", "fit": "learn"} | {
    name: name for name in ("plan", "compare", "budget", "inspect", "report", "sweep", "plugins", "check")
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"pacframe.cli.{_COMMANDS[cmd_name]}"), cmd_name)
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="pacframe")
def cli() -> None:
    """PAC reinforcement learning: a policy with a certificate, from an environment or a log."""


def main() -> None:
    from pacframe.errors import EnvironmentFailed, PacframeError, WriteError

    try:
        status = cli.main(prog_name="pacframe", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = EXIT_INTERRUPTED
    except MemoryError:
        click.echo("Error: This job needs more memory than there is. Make it smaller.", err=True)
        status = EXIT_BAD_INPUT
    except PacframeError as error:
        click.echo(f"Error: {error}", err=True)
        status = EXIT_FAILURE if isinstance(error, EnvironmentFailed | WriteError) else EXIT_BAD_INPUT
    sys.exit(status)
