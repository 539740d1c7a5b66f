"""`pacframe compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pacframe
from pacframe.cli import options

if TYPE_CHECKING:
    from pacframe.comparison import Ranking
    from pacframe.result import Result

_LISTED = 20


@click.command()
@click.argument("source")
@click.argument("policies", nargs=-1, required=True)
@click.option("--best", "best_only", is_flag=True, help="Only find a policy within epsilon of the best.")
@options.objective
@options.accuracy
@options.facts
@options.budgets
@options.log_facts
@options.settings
@click.option("--recipe", metavar="NAME", help="See `pacframe plugins`.  [default: auto]")
@click.option("--learner", metavar="NAME", help="What learns the memory, where one is learned.")
@click.option(
    "--evaluator", metavar="NAME", help="tape, monte-carlo, confidence-set, sim-all or file.py:name."
)
@options.seed
@options.folder
@click.option("--resume", is_flag=True, help="Continue the comparison in --out.")
@options.parallel
@options.as_json
def compare(source: str, policies: tuple[str, ...], best_only: bool, as_json: bool, **keywords: Any) -> None:
    """Bound the values of several policies at once.

    SOURCE is an environment (a built-in name, gym:ID, a model file or file.py:name) or a log. Each of
    POLICIES is a policy file, or a run's folder.
    """
    from pacframe.cli.console import Progress, load_numba, print_json, working

    load_numba()
    from pacframe.comparison import Ranking, comparison_run, is_log, last_round

    last = Path(policies[-1])
    if (last.is_file() and is_log(last)) or (Path(source).exists() and not last.exists()):
        raise pacframe.InputError(
            f"{policies[-1]} is no policy file. The environment or log comes first, and then the policies."
        )
    budget = {name: keywords[name] for name in ("max_steps", "max_episodes", "max_seconds")}
    result: Result | None = None
    try:
        with working(), Progress(**budget) as progress:
            run = comparison_run(policies, source, best_only, keywords | {"on_play": progress.on_play})
            result = last_round(run)
    except (pacframe.Interrupted, pacframe.EnvironmentFailed, pacframe.InputError) as error:
        result = error.result
        raise
    finally:
        if result is not None and result.intervals is not None:
            ranking = Ranking.of(result)
            if as_json:
                print_json({"policies": policies} | ranking.to_json())
            else:
                _print(ranking, policies, best_only)


def _print(ranking: Ranking, names: tuple[str, ...], best_only: bool) -> None:
    from pacframe.cli.console import counted, print_rows, printable

    best, epsilon = names[ranking.best], ranking.epsilon
    claim = (
        f"No policy beats {best} by more than {epsilon:g}"
        if best_only
        else f"Each value is known to ±{epsilon:g}"
    )
    if ranking.status == "incomplete":
        claim = "The target was not reached, but all intervals hold"
    condition = f", provided that {ranking.condition}" if ranking.condition else ""
    verdict = f"{claim}, with probability at least {1 - ranking.delta:.10g}{condition}."
    click.echo(f"{click.style(ranking.status, bold=True)}: {printable(verdict)}")
    rows = [("policy", f"{'lower':>10} {'estimate':>10} {'upper':>10}")]
    for index in ranking.order[:_LISTED].tolist():
        low, high = ranking.intervals[index]
        figures = f"{low:10.4g} {ranking.estimates[index]:10.4g} {high:10.4g}"
        rows.append((printable(names[index]), figures + "  best" * (index == ranking.best)))
    print_rows(rows)
    if len(names) > _LISTED:
        click.echo(f"  and {len(names) - _LISTED:,} more, which --json lists")
    spent = f"{counted(ranking.episodes, 'episode')} and {counted(ranking.steps, 'step')}"
    click.echo(f"\n{spent}, by the recipe {ranking.recipe}.")
    for note in ranking.notes:
        click.echo(printable(note))
