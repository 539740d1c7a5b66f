"""`pacframe sweep`."""

from typing import Any

import click

import pacframe
from pacframe.cli import EXIT_FAILURE, options


@click.command()
@click.argument("experiment")
@click.option("--out", type=click.Path(), help="Save the results here.  [default: EXPERIMENT-results]")
@click.option("--overwrite", is_flag=True, help="Run finished cells again.")
@options.parallel
@options.as_json
def sweep(experiment: str, as_json: bool, **keywords: Any) -> None:
    """Run every combination in a TOML file, into one table and a plot.

    Finished cells are kept, and skipped the next time.
    """
    from pacframe.cli.console import Progress, print_json, print_rows, working
    from pacframe.sweeping.api import CSV, PARQUET, PLOT

    with working(), Progress() as progress:
        done = pacframe.sweep(experiment, on_cell=progress.on_cell, **keywords)
    files = {"csv": done.folder / CSV, "parquet": done.folder / PARQUET, "plot": done.folder / PLOT}
    if as_json:
        counts = {"ran": done.ran, "kept": done.kept, "failed": done.failed}
        print_json(
            counts | {kind: str(path) for kind, path in files.items()} | {"rows": done.table.to_dicts()}
        )
    else:
        click.echo(
            f"{done.ran:,} cells ran, {done.kept:,} were kept from before, and {done.failed:,} failed."
        )
        print_rows(files.items())
    if not done.ran + done.kept:
        click.get_current_context().exit(EXIT_FAILURE)
