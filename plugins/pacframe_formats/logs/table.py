"""A log's columns under our names, as every reader hands them over."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl
from attrs import evolve, field, frozen

from pacframe import InputError
from pacframe.arrays import Ints
from pacframe.errors import unknown_name
from pacframe_formats.logs.coding import distinct

REQUIRED = ("episode", "observation", "action", "reward")
OPTIONAL = ("next_observation", "terminated", "truncated", "step")
# Columns that only `write_log` adds: labels are spelled by pacframe.files.cells; why an episode was cut off.
ESCAPED, ENDING = "pacframe_escaped", "pacframe_ending"
_ALIASES = {"state": "observation", "next_state": "next_observation"}
# Names that are only suggested, since they may mean something else.
_LOOKALIKES = {
    "observation": ("obs", "observations"),
    "next_observation": ("next_obs", "obs_next", "new_obs", "next_observations"),
    "terminated": ("done", "dones", "is_done", "terminal", "terminals", "is_terminal", "terminations"),
    "truncated": ("timeout", "timeouts", "truncations", "TimeLimit.truncated"),
}
_TWO_ENDINGS = (
    "It may mean that an episode was over, or that it was cut off. If it is true only where nothing more "
    "could be earned, give --columns terminated={header}; if only at a time limit, --columns "
    "truncated={header}; if at both, split it into those two columns."
)


@frozen(eq=False)
class Table:
    name: str
    frame: pl.DataFrame
    headers: Mapping[str, str]  # what the user calls each column
    place: Callable[[int], str]  # such as "line 12", for a row's index; may be slow
    untyped: bool = False  # every cell is text, whatever it stands for
    as_json: frozenset[str] = frozenset()  # the columns whose cells are JSON text
    decimal_comma: bool = False  # the file's dialect suggests one
    # The columns that a reader has coded already: their cells are positions among these values.
    dictionaries: Mapping[str, pl.Series] = field(factory=dict)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.place(int(row))}, column {self.headers[column]!r}: {problem}")

    def cells(self, column: str) -> pl.Series:
        if column not in self.dictionaries:
            return self.frame[column]
        return self.dictionaries[column].extend_constant(None, 1).gather(self.frame[column]).alias(column)

    def distinct(self, column: str) -> tuple[Ints, pl.Series]:
        """Each row's position among the column's distinct cells, or UNKNOWN for null; and those cells."""
        if column in self.dictionaries:
            return self.frame[column].to_numpy(), self.dictionaries[column]
        return distinct(self.frame[column])

    def cell(self, row: int, column: str) -> str:
        """A cell as a message shows it."""
        value = self.take(np.array([row])).cells(column).to_list()[0]
        if value is None:
            return "an empty cell"
        shown = repr(value) if isinstance(value, str) and column not in self.as_json else str(value)
        return shown if len(shown) <= 60 else f"{shown[:60]}…"

    def text(self, column: str) -> pl.Series:
        """A column as trimmed text, with null for an empty cell."""
        cells = self.cells(column)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise self.error(0, column, f"{self.cell(0, column)} is not a single number or word.")
        text = cells.cast(pl.String).str.strip_chars()
        if column in self.as_json:
            text = text.str.strip_chars('" ')
        return text.set(text == "", None)

    def take(self, rows: Ints) -> Table:
        place = self.place
        return evolve(self, frame=self.frame[rows], place=lambda row: place(int(rows[row])))


def _normal(header: str) -> str:
    """`Next Observation`, `next-observation` and `nextObservation` are one name."""
    return re.sub(r"[\s_\-\ufeff]", "", header).casefold()


def our_names(columns: Mapping[str, str]) -> dict[str, str]:
    """The user's mapping, checked."""
    known = {_normal(name): name for name in REQUIRED + OPTIONAL}
    known |= {_normal(alias): name for alias, name in _ALIASES.items()}
    for name in columns:
        if _normal(name) not in known:
            raise unknown_name("log column", name, REQUIRED + OPTIONAL)
    return {known[_normal(name)]: str(header) for name, header in columns.items()}


def find_columns(headers: Sequence[str], columns: Mapping[str, str]) -> dict[str, list[int]]:
    """For each of our columns that is there, the positions of the headers that could be it."""
    given, normal = our_names(columns), [_normal(header) for header in headers]

    def positions(name: str) -> list[int]:
        return [at for at, header in enumerate(normal) if header == _normal(name)]

    found = {
        ours: [at for at, header in enumerate(headers) if header == theirs] or positions(theirs)
        for ours, theirs in given.items()
    }
    taken = {at for candidates in found.values() for at in candidates}
    # Beside an observation, a state is something else, such as a simulator's hidden one.
    stands_in = not any(
        at not in positions("state") for at in found.get("observation", positions("observation"))
    )
    names = {name: name for name in (*REQUIRED, *OPTIONAL, ESCAPED, ENDING)} | (_ALIASES if stands_in else {})
    for name, ours in names.items():
        if ours not in given and not found.get(ours):
            found[ours] = [at for at in positions(name) if at not in taken]
    return {ours: candidates for ours, candidates in found.items() if candidates}


def match_columns(source: str, headers: Sequence[str], columns: Mapping[str, str]) -> dict[str, int]:
    """The position of each of our columns among the headers."""
    found, given = find_columns(headers, columns), our_names(columns)
    others = [header for at, header in enumerate(headers) if header and [at] not in found.values()]
    alike = {
        ours: header
        for ours, names in _LOOKALIKES.items()
        for header in others
        if ours not in found and _normal(header) in map(_normal, names)
    }
    if missing := {ours: given.get(ours, ours) for ours in (*given, *REQUIRED) if ours not in found}:
        _refuse_several(columns, headers)
        guesses = " ".join(
            f"--columns {ours}={alike.get(ours) or [*get_close_matches(wanted, others, 1, 0.5), 'NAME'][0]}"
            for ours, wanted in missing.items()
        )
        listed = ", ".join(repr(header[:40]) for header in headers[:30]) or "none"
        raise InputError(
            f"{source} has no column {' or '.join(map(repr, missing.values()))}; its columns are {listed}. "
            f"If it uses other names, give {guesses}."
        )
    for ours, candidates in found.items():
        if len(candidates) > 1:
            first, second = (f"{headers[at]!r} (number {at + 1})" for at in candidates[:2])
            raise InputError(f"{source} has two columns for {ours}, {first} and {second}. Rename one.")
    for ours, header in alike.items():
        advice = _TWO_ENDINGS if "done" in _normal(header) else "To use it, give --columns {ours}={header}."
        logging.getLogger("pacframe").warning(
            "%s: the column %r is ignored. %s", source, header, advice.format(ours=ours, header=header)
        )
    return {ours: candidates[0] for ours, candidates in found.items()}


def _refuse_several(columns: Mapping[str, object], headers: Sequence[str]) -> None:
    for ours, theirs in columns.items():
        parts = theirs.split(",") if isinstance(theirs, str) else theirs
        listed = isinstance(parts, list | tuple | set) and {*map(str, parts)} <= {*headers}
        if listed and str(theirs) not in headers:
            raise InputError(
                f"{ours} takes the name of one column, not {theirs!r}. To use several, first join them into "
                'one, as frame["both"] = list(zip(frame["a"], frame["b"])) does in pandas.'
            )
