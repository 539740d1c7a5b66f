"""Turns a table with one row a step into episodes, and refuses rows that contradict each other."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from pacframe import UNKNOWN, Ending, Episodes, InputError, Labels
from pacframe.arrays import Bools, Ints, as_codes, offsets_of
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe_formats.logs.coding import episode_codes
from pacframe_formats.logs.labels import Vocabulary
from pacframe_formats.logs.table import ENDING, ESCAPED, Table
from pacframe_formats.logs.values import UNSAID, choices, rewards, step_keys, truths

CUT_OFF: dict[str | None, int] = {"stopped": Ending.STOPPED, "budget": Ending.BUDGET}


def assemble(table: Table) -> Episodes:
    check_limit(table.frame.height, MAX_HISTORY_STEPS, f"rows in {table.name}")
    table, episode = _without_empty_rows(table)
    rows = _Rows(table, episode)
    del episode
    observations, actions = Vocabulary(table), Vocabulary(table)
    before = rows.sorted(observations.read("observation"))
    rows.refuse(before < 0, "observation", "the observation is missing.")
    action, reward = rows.sorted(actions.read("action")), rows.sorted(rewards(table))

    # A last row with no action and no reward only tells what was seen at the end.
    closing = (action[rows.lasts] < 0) & np.isnan(reward[rows.lasts])
    if table.untyped and ESCAPED not in table:  # a note below the data tells nothing
        closing &= before[rows.lasts] != observations.codes.get("", UNKNOWN)
    is_step = np.ones(len(action), np.bool_)
    is_step[rows.lasts[closing]] = False
    rows.refuse((action < 0) & is_step, "action", 'the action is missing. (An empty label is written "".)')
    rows.refuse(np.isnan(reward) & is_step, "reward", "the reward is missing or not a number.")

    after = np.roll(before, -1)
    after[rows.lasts] = UNKNOWN
    ending = _endings(rows, is_step)
    if "next_observation" in table:
        stated = rows.sorted(observations.read("next_observation"))
        _check_next(rows, stated, after)
        after[rows.lasts] = stated[rows.lasts]
    if closing.any():
        action, after, reward = action[is_step], after[is_step], reward[is_step]
    observations.warn_of_twins("observation")
    actions.warn_of_twins("action")
    offsets = offsets_of(rows.lasts + 1 - rows.firsts - closing)
    labels = Labels(actions.codes), Labels(observations.codes)
    return Episodes(*labels, offsets, before[rows.firsts], action, after, reward, ending)


def _without_empty_rows(table: Table) -> tuple[Table, Ints]:
    episode = (
        episode_codes(table.frame["episode"], table.untyped) if table.frame.height else np.empty(0, np.int32)
    )
    if (nameless := np.flatnonzero(episode < 0)).size:
        suspects = table.take(nameless)
        for column in suspects.frame:
            cells = suspects.text(column.name) if table.untyped else suspects.cells(column.name)
            if (filled := cells.is_not_null()).any():
                raise suspects.error(filled.arg_true()[0], "episode", "the episode is missing.")
        kept = np.flatnonzero(episode >= 0)
        if table.untyped and any(suspects.cells(name).count() for name in table.dictionaries):
            # Spaces or quotes in an empty row must not stay behind as a label.
            decoded = table.frame.with_columns(map(table.cells, table.dictionaries))
            table = evolve(table, frame=decoded, dictionaries={})
        table, episode = table.take(kept), episode[kept]
    if not len(episode):
        raise InputError(f"{table.name} has no rows.")
    return table, episode


class _Rows:
    """A table's rows by episode and step. Positions count in this order; errors name the table's own."""

    def __init__(self, table: Table, episode: Ints) -> None:
        readings = step_keys(table) if "step" in table else [None]
        self._order = _sorting_order(episode, readings[0])
        self.table = table
        grouped = self.sorted(episode)
        goes_on = grouped[1:] == grouped[:-1]
        self.lasts = np.append(np.flatnonzero(~goes_on), len(episode) - 1)
        self.firsts = np.append(0, self.lasts[:-1] + 1)
        if readings[0] is None:
            return
        keys, *others = (self.sorted(reading) for reading in readings if reading is not None)
        if (repeats := goes_on & (keys[1:] == keys[:-1])).any():
            at = int(repeats.argmax())
            problem = f"this episode has the step {self.cell(at, 'step')} already, on {self.place(at)}."
            raise self.error(at + 1, "step", problem)
        for other in others:
            self.refuse(
                goes_on & (other[1:] < other[:-1]),
                "step",
                "the order of this episode depends on whether the day or the month comes first. "
                "Write dates as 2024-01-31.",
            )

    def sorted(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self._order is None else values.take(self._order)

    def _row(self, at: int) -> int:
        return at if self._order is None else int(self._order[at])

    def place(self, at: int) -> str:
        return self.table.place(self._row(at))

    def cell(self, at: int, column: str) -> str:
        return self.table.cell(self._row(at), column)

    def error(self, at: int, column: str, problem: str) -> InputError:
        return self.table.error(self._row(at), column, problem)

    def refuse(self, wrong: Bools, column: str, problem: str) -> None:
        if wrong.any():
            raise self.error(int(wrong.argmax()), column, problem)


def _sorting_order(episode: Ints, step: NDArray[Any] | None) -> Ints | None:
    """None where the rows are in order already, as they mostly are."""
    in_order = episode[1:] >= episode[:-1]
    if step is not None:
        in_order &= (episode[1:] > episode[:-1]) | (step[1:] >= step[:-1])
    if in_order.all():
        return None
    if step is None:
        return _stable_order(episode.astype(np.int64))
    span = int(step.max()) - int(step.min()) + 1 if step.dtype.kind == "i" else None
    if span is not None and span.bit_length() + 2 * len(episode).bit_length() < 64:
        keys = episode * np.int64(span)
        keys += step  # in place, since each new array of this size costs as much as the sort
        keys -= step.min()
        return _stable_order(keys)
    by_step = np.argsort(step)
    return by_step.take(_stable_order(episode.take(by_step).astype(np.int64)))


def _stable_order(keys: Ints) -> Ints:
    """Uses up `keys`. Sorting numbers, each with its position in its low bits, beats argsort by far."""
    bits = len(keys).bit_length()
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def _endings(rows: _Rows, is_step: Bools) -> Ints:
    lasts = rows.lasts
    final_steps = np.maximum(lasts - ~is_step[lasts], rows.firsts)

    def at_the_end(column: str) -> Ints:
        if column not in rows.table:
            return np.full(len(lasts), UNSAID)
        flags = rows.sorted(truths(rows.table, column))
        early = flags == 1
        early[lasts] = early[final_steps] = False
        if early.any():
            at = int(early.argmax())
            raise rows.error(
                at,
                column,
                f"the episode ends here, yet goes on at {rows.place(at + 1)}. "
                "Give each episode an id of its own.",
            )
        return as_codes(np.maximum(flags[lasts], flags[final_steps]))

    terminated, truncated = at_the_end("terminated"), at_the_end("truncated")
    ending = np.where((terminated == 0) | (truncated == 1), Ending.HORIZON, Ending.UNSTATED)
    if ENDING in rows.table:
        reasons = choices(rows.table, ENDING, CUT_OFF | {None: UNSAID}, "stopped or budget")
        reasons = rows.sorted(reasons)[lasts]
        ending = np.where(reasons == UNSAID, ending, reasons)
    return np.where(terminated == 1, Ending.TERMINATED, ending)


def _check_next(rows: _Rows, stated: Ints, following: Ints) -> None:
    if (wrong := (stated != following) & (stated >= 0) & (following >= 0)).any():
        at = int(wrong.argmax())
        raise rows.error(
            at,
            "next_observation",
            f"{rows.cell(at, 'next_observation')} disagrees with {rows.cell(at + 1, 'observation')}, the "
            f"observation of the episode's next row, on {rows.place(at + 1)}. Is a row missing or misplaced?",
        )
