"""What commands print: progress on standard error, and the answer alone on standard output."""

from __future__ import annotations

import gc
import logging
import math
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from time import monotonic
from typing import TYPE_CHECKING, Any

import click
import msgspec

if TYPE_CHECKING:
    from pacframe.result import Result

_PLAIN_PROGRESS_SECONDS = 5.0
_BAR_SECONDS = 0.05


def print_json(fields: dict[str, Any]) -> None:
    click.echo(msgspec.json.encode(fields))


def printable(label: object) -> str:
    """A user's text, with nothing in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(label))


def print_rows(rows: Iterable[tuple[str, object]]) -> None:
    rows = list(rows)
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        click.echo(f"  {name:<{width}}  {printable(value)}")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up now, since the progress bar replaces it.
        print(printable(record.getMessage()), file=sys.stderr)


def load_numba() -> None:
    """Loads what any kernel needs, out of the garbage collector's sight.

    Collecting those objects, at exit above all, takes a third of a small job. Call this before the user's
    code is loaded, whose objects must still be finalised.
    """
    gc.disable()
    try:
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()
        gc.freeze()
    finally:
        gc.enable()


@contextmanager
def working() -> Iterator[None]:
    """Shows pacframe's notices, and sends whatever the user's code prints to standard error.

    A job scheduler's SIGTERM is taken as Ctrl-C, so that the best result so far is saved.
    """
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    logger, handler = logging.getLogger("pacframe"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    sys.stdout.flush()
    answer = os.dup(1)
    os.dup2(2, 1)  # also for C libraries and child processes
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        signal.signal(signal.SIGTERM, on_termination)
        if sys.__stdout__ is not None:
            sys.__stdout__.flush()
        os.dup2(answer, 1)
        os.close(answer)
        logger.removeHandler(handler)


class Progress:
    """A bar on a terminal; elsewhere a plain line every few seconds."""

    def __init__(
        self,
        max_steps: float | None = None,
        max_episodes: float | None = None,
        max_seconds: float | None = None,
    ) -> None:
        self._budget, self._began = (max_steps, max_episodes, max_seconds), monotonic()
        self._due, self._bounds, self._closed = self._began, "", 0.0
        self._bar: Any = None

    def __enter__(self) -> Progress:
        if sys.stderr.isatty():
            from rich import console, progress

            text = progress.TextColumn("{task.description}", markup=False)
            columns = progress.BarColumn(20), progress.TimeElapsedColumn(), text
            self._bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task("starting", total=1.0)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def on_round(self, result: Result) -> None:
        found = result.certificate
        self._bounds = f", bounds [{found.lower:.4g}, {found.conditional_upper:.4g}]"
        # The gap shrinks as the root of the effort.
        self._closed = (found.epsilon / max(found.conditional_upper - found.lower, found.epsilon)) ** 2
        self.on_play(found.episodes, found.steps)

    def on_play(self, episodes: int, steps: int) -> None:
        now = monotonic()
        if now < self._due:
            return
        spent = zip((steps, episodes, now - self._began), self._budget, strict=True)
        done = max(self._closed, *(used / (limit or math.inf) for used, limit in spent))
        self._show(done, f"{counted(episodes, 'episode')}, {counted(steps, 'step')}{self._bounds}")

    def on_cell(self, over: int, cells: int) -> None:
        if self._bar is not None or monotonic() >= self._due:
            self._show(over / cells, f"{over:,} of {cells:,} cells")

    def _show(self, done: float, text: str) -> None:
        if self._bar is None:
            print(f"{min(done, 1):4.0%}  {text}", file=sys.stderr)
        else:
            self._bar.update(self._task, completed=min(done, 1), description=text)
        self._due = monotonic() + (_PLAIN_PROGRESS_SECONDS if self._bar is None else _BAR_SECONDS)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
