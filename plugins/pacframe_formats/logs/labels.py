"""A table's label columns as integer codes. Python sees each distinct cell once, never each row."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import polars as pl

from pacframe import UNKNOWN, InputError
from pacframe.arrays import Ints, as_codes
from pacframe.files.cells import all_integers, integer_in, label_from_text, plain_text
from pacframe.labels import freeze
from pacframe.limits import MAX_ACTIONS, MAX_OBSERVATIONS, check_limit
from pacframe_formats.logs.table import ESCAPED, Table

_EMPTY = object()


def categorical() -> pl.Categorical:
    """With codes of its own: by default Polars shares one table among all columns."""
    return pl.Categorical(pl.Categories.random())


def first_occurrences(cells: pl.Series) -> Ints:
    """For each cell, the position of the first one that equals it."""
    frame = cells.to_frame("cell").with_row_index()
    return as_codes(frame.select(pl.col("index").min().over("cell")).to_series().to_numpy())


def episode_codes(table: Table) -> Ints:
    """Codes that rise in the order of first appearance, and UNKNOWN for an empty cell."""
    cells = table.frame["episode"]
    heads = np.append(0, cells.slice(1).ne_missing(cells.slice(0, len(cells) - 1)).arg_true().to_numpy() + 1)
    names = cells.gather(heads)
    if table.untyped:
        names = names.str.strip_chars().replace("", None)
    codes = np.where(names.is_null().to_numpy(), np.int32(UNKNOWN), first_occurrences(names))
    return np.repeat(codes, np.diff(heads, append=len(cells)))


def distinct(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """The distinct cells, and each row's position among them; −1 for null."""
    if cells.dtype == pl.String:
        cells = cells.cast(categorical())
    if isinstance(cells.dtype, pl.Categorical):
        values = cells.unique().drop_nulls()
        own = values.to_physical().to_numpy()
        lookup = np.full(int(own.max(initial=0)) + 2, -1, np.int32)
        lookup[own] = np.arange(len(own))
        return lookup.take(cells.to_physical().fill_null(len(lookup) - 1).to_numpy()), values
    if cells.dtype.is_integer():
        values = cells.unique().drop_nulls()
        positions = pl.int_range(len(values), dtype=pl.Int32, eager=True)
        found = cells.replace_strict(values, positions, default=-1, return_dtype=pl.Int32)
        return as_codes(found.to_numpy()), values
    firsts = first_occurrences(cells)
    new = (firsts == np.arange(len(cells))) & cells.is_not_null().to_numpy()
    return np.where(new, new.cumsum(dtype=np.int32) - 1, np.int32(-1))[firsts], cells.filter(new)


class Vocabulary:
    """Codes the labels of one column, and then of others that speak of the same things."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._integers: bool | None = None  # decided by the first column
        self.codes: dict[Hashable, int] = {}

    def read(self, column: str) -> Ints:
        """Each row's code, or UNKNOWN for an empty cell."""
        table = self._table
        rows, values = distinct(table.frame[column])
        limit = MAX_ACTIONS if column == "action" else MAX_OBSERVATIONS
        check_limit(
            len(values), limit, f"distinct values in column {table.headers[column]!r} of {table.name}"
        )
        cells = [*values.to_list(), None]
        if table.untyped and ESCAPED not in table:
            labels = self._from_text(cells, column, has_empty=bool(table.frame[column].null_count()))
        else:
            labels = []
            for at, cell in enumerate(cells):
                try:
                    labels.append(self._from_value(cell, column))
                except InputError as error:
                    raise table.error(int((rows == at).argmax()), column, str(error)) from None
            if values.dtype.is_float() and all(label is _EMPTY or label.is_integer() for label in labels):
                labels = [label if label is _EMPTY else int(label) for label in labels]
        codes = self.codes
        lookup = [UNKNOWN if label is _EMPTY else codes.setdefault(label, len(codes)) for label in labels]
        return as_codes(lookup).take(rows)

    def _from_value(self, cell: Any, column: str) -> Any:
        if cell is None or cell != cell:  # NaN is how many frames say "missing"
            return _EMPTY
        if column in self._table.as_json:
            cell = label_from_text(cell)
        if ESCAPED in self._table and isinstance(cell, str):
            return label_from_text(plain_text(cell)) if cell else _EMPTY
        return freeze(cell)

    def _from_text(self, cells: list[str | None], column: str, has_empty: bool) -> list[Any]:
        texts = [cell and cell.strip() for cell in cells]
        if self._integers is None:
            self._integers = any(texts) and all_integers(filter(None, texts))
        if self._integers:
            numbers = [integer_in(text) if text else _EMPTY for text in texts]
            return [text if number is None else number for text, number in zip(texts, numbers, strict=True)]
        # Seeing nothing is an observation, but an empty action has to be spelled "".
        if column == "observation":
            return [*texts[:-1], "" if has_empty else _EMPTY]
        return [
            text if text or (column == "action" and cell == "") else _EMPTY
            for cell, text in zip(cells, texts, strict=True)
        ]
