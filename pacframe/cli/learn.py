"""`pacframe learn` and `pacframe fit`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import pacframe
from pacframe.cli import options

if TYPE_CHECKING:
    from pacframe.result import Result


@click.command()
@click.argument("environment")
@options.objective
@options.accuracy
@options.facts
@options.budgets
@options.settings
@options.components
@options.seed
@options.folder
@click.option("--resume", is_flag=True, help="Continue the run in --out; epsilon and the budgets may change.")
@click.option(
    "--save-episodes/--no-save-episodes", default=None, help="Write episodes.csv.  [default: for a device]"
)
@options.parallel
@options.as_json
def learn(environment: str, as_json: bool, **keywords: Any) -> None:
    """Learn a certified policy by playing an environment.

    ENVIRONMENT is a built-in name, gym:ID, a model file or file.py:name.
    """
    from pacframe.cli.console import Progress

    def run() -> Result:
        with Progress(keywords["max_steps"], keywords["max_episodes"], keywords["max_seconds"]) as progress:
            results = pacframe.iterate(environment, on_play=progress.on_play, **keywords)
            try:
                for result in results:
                    progress.on_round(result)
            except KeyboardInterrupt as interruption:
                results.throw(interruption)  # if it came between rounds, the run has yet to hear of it
        return result

    _show(run, keywords["out"], as_json)


@click.command()
@click.argument("log")
@options.objective
@options.accuracy
@options.facts
@options.log_facts
@options.settings
@options.components
@options.seed
@options.folder
@options.as_json
def fit(log: str, as_json: bool, **keywords: Any) -> None:
    """Fit a policy to a log of episodes.

    LOG has one row a step, with the columns episode, observation, action and reward.
    """
    _show(lambda: pacframe.fit(log, **keywords), keywords["out"], as_json)


def _show(run: Callable[[], Result], out: str | None, as_json: bool) -> None:
    """Prints the result, also the best one so far of a run that was cut short."""
    from pacframe.cli.console import load_numba, print_json, working

    load_numba()
    from pacframe.cli.summary import print_summary

    result: Result | None = None
    try:
        with working():
            result = run()
    except (pacframe.Interrupted, pacframe.EnvironmentFailed, pacframe.InputError) as error:
        result = error.result
        raise
    finally:
        if result is not None:
            print_json(result.certificate.to_json()) if as_json else print_summary(result, out)
