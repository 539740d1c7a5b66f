"""`sweep`: runs an experiment's cells, and keeps each as it finishes."""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import frozen

from pacframe.errors import InputError
from pacframe.files.atomic import write_files
from pacframe.files.documents import Document, document_bytes, read_document
from pacframe.files.folder import claim
from pacframe.running.pools import Pool, open_pool
from pacframe.sweeping.cell import Outcome, run_cell
from pacframe.sweeping.experiment import Cell, read_experiment
from pacframe.sweeping.identity import Resolver
from pacframe.task import whole_number

if TYPE_CHECKING:
    import polars as pl

CELLS, CELL = "cells", "cell.json"
CSV, PARQUET, PLOT = "results.csv", "results.parquet", "plot.png"


class _CellFile(Document):
    settings: dict[str, Any]
    row: dict[str, Any]


@frozen(eq=False)
class Sweep:
    table: pl.DataFrame  # a row for each cell; a failed one has the status "failed" and an `error`
    folder: Path
    ran: int  # cells that finished now
    kept: int  # cells that had finished before
    failed: int


def sweep(
    experiment: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    on_cell: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Runs the cells of a TOML file that have not finished yet, and writes one table and a plot of them all.

    The keywords replace the file's. `on_cell` is told how many cells are over, and of how many.
    """
    read = read_experiment(Path(experiment))
    folder, overwrite = read.out if out is None else Path(out), overwrite or read.overwrite
    workers = read.workers if workers is None else whole_number("workers", workers)
    resolver = Resolver(read.folder)
    keyed = [(resolver.key(cell.settings), cell) for cell in read.cells]
    cells = dict(keyed)
    with claim(folder):
        _prepare(folder, overwrite)
        rows = {} if overwrite else _finished(folder, cells)
        kept, failures, reported = len(rows), dict[str, Outcome](), set[str]()
        due = {key: resolver.located(cell.settings) for key, cell in cells.items() if key not in rows}
        try:
            if due:
                with closing(open_pool(workers, scheduler or read.scheduler)) as pool:
                    for key, outcome in _outcomes(pool, due, read.folder):
                        if outcome.error is None:
                            _keep(folder / CELLS / key, cells[key], outcome)
                            rows[key] = outcome.row
                        else:
                            failures[key] = outcome
                            if outcome.error not in reported:
                                reported.add(outcome.error)
                                _report(cells[key], outcome.error)
                        if on_cell is not None:
                            on_cell(len(rows) + len(failures), len(cells))
        except KeyboardInterrupt:
            logging.getLogger("pacframe").warning(
                "Interrupted; %s keeps %d finished cells.", folder, len(rows)
            )
            _publish(folder, keyed, rows, failures)
            raise
        if not rows and all(outcome.bad_input for outcome in failures.values()):
            raise InputError(f"No cell of {experiment} can run. {failures[keyed[0][0]].error}")
        return Sweep(_publish(folder, keyed, rows, failures), folder, len(rows) - kept, kept, len(failures))


def _prepare(folder: Path, overwrite: bool) -> None:
    """The folder of cells is what marks a table as a sweep's own, and so free to replace."""
    if not (folder / CELLS).is_dir():
        for name in (CELLS,) if overwrite else (CELLS, CSV, PARQUET, PLOT, "plot.svg"):
            if (folder / name).exists():
                raise InputError(f"{folder} holds a {name} that no sweep wrote. Give another --out.")
        (folder / CELLS).mkdir()


def _finished(folder: Path, cells: dict[str, Cell]) -> dict[str, dict[str, Any]]:
    rows = {}
    for key in cells:
        with suppress(InputError):  # a missing or damaged cell is run again
            rows[key] = read_document(folder / CELLS / key / CELL, "cell", _CellFile).row
    return rows


def _keep(folder: Path, cell: Cell, outcome: Outcome) -> None:
    """The cell's own file comes last, so that it stands only beside whole results."""
    files = outcome.files | {CELL: document_bytes("cell", {"settings": cell.settings, "row": outcome.row})}
    write_files({folder / name: content for name, content in files.items()}, [folder / CELL])


def _report(cell: Cell, error: str) -> None:
    numbers = (f"{name}={cell.settings[name]}" for name in ("max_steps", "seed") if name in cell.settings)
    logging.getLogger("pacframe").warning(
        "Failed: %s: %s", ", ".join([*cell.labels.values(), *numbers]), error
    )


def _outcomes(pool: Pool, due: dict[str, dict[str, Any]], folder: Path) -> Iterator[tuple[str, Outcome]]:
    """Each cell's outcome as it comes. Cells that turn out to need a device run last, one at a time."""
    together, one_by_one = deque(due), deque[str]()
    for waiting in (together, one_by_one):
        running: dict[Future[Outcome], str] = {}
        while waiting or running:
            size = pool.size if waiting is together else 1
            while waiting and len(running) < size:
                key = waiting.popleft()
                running[pool.submit(run_cell, due[key], folder, waiting is one_by_one)] = key
            # The timeout lets workers that join a cluster be put to work.
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                key, death = running.pop(future), future.exception()
                outcome = (
                    Outcome(error=f"Its worker died ({type(death).__name__}).") if death else future.result()
                )
                if outcome.needs_device:
                    one_by_one.append(key)
                else:
                    yield key, outcome


def _publish(
    folder: Path, keyed: list[tuple[str, Cell]], rows: dict[str, dict[str, Any]], failures: dict[str, Outcome]
) -> pl.DataFrame:
    from pacframe.sweeping.plot import plot_files
    from pacframe.sweeping.table import csv_bytes, parquet_bytes, table_of

    results = {key: row | {"folder": f"{CELLS}/{key}"} for key, row in rows.items()}
    results |= {key: {"status": "failed", "error": outcome.error} for key, outcome in failures.items()}
    table = table_of([cell.settings | results[key] | cell.labels for key, cell in keyed if key in results])
    write_files({folder / CSV: csv_bytes(table), folder / PARQUET: parquet_bytes(table)})
    plots = plot_files([(cell, rows[key]) for key, cell in keyed if key in rows])
    write_files({folder / name: content for name, content in plots.items()})
    return table
