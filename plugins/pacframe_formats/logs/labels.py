"""Which label each cell of a table stands for."""

import json
import logging
from collections.abc import Hashable
from typing import Any
from unicodedata import normalize

from pacframe import UNKNOWN
from pacframe.arrays import Ints, as_codes
from pacframe.files.cells import label_from_text, plain_text, value_in
from pacframe.labels import freeze, label_from_json
from pacframe.limits import MAX_ACTIONS, MAX_OBSERVATIONS, check_limit
from pacframe_formats.logs.table import ESCAPED, Table

_EMPTY = object()


class Vocabulary:
    """Codes the labels of one column, and then of others that speak of the same things."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._holds_values: bool | None = None  # rather than text; decided by the first column
        self._spellings: dict[Hashable, str] = {}
        self.codes: dict[Hashable, int] = {}

    def read(self, column: str) -> Ints:
        """Each row's code, or UNKNOWN for an empty cell."""
        table = self._table
        rows, values = table.distinct(column)
        limit = MAX_ACTIONS if column == "action" else MAX_OBSERVATIONS
        check_limit(
            len(values), limit, f"distinct values in column {table.headers[column]!r} of {table.name}"
        )
        cells = [*values.to_list(), None]
        if table.untyped and ESCAPED not in table:
            labels = self._from_text(cells, column, has_empty=bool(rows.min() < 0))
        else:
            labels = []
            for at, cell in enumerate(cells):
                try:
                    labels.append(self._from_value(cell, column))
                except (ValueError, RecursionError) as error:
                    raise table.error(int((rows == at).argmax()), column, str(error)) from None
            if values.dtype.is_float() and all(label is _EMPTY or label.is_integer() for label in labels):
                labels = [label if label is _EMPTY else int(label) for label in labels]
        codes = self.codes
        lookup = [UNKNOWN if label is _EMPTY else codes.setdefault(label, len(codes)) for label in labels]
        unchanged = lookup == [*range(len(values)), UNKNOWN]
        return rows if unchanged else as_codes(lookup).take(rows)

    def warn_of_twins(self, column: str) -> None:
        """Labels keep their identity, but these are more often slips than meant."""
        met: dict[str, str] = {}
        for label in (label for label in self.codes if isinstance(label, str)):
            if (twin := met.setdefault(normalize("NFKC", label).casefold().strip(" ."), label)) != label:
                self._warn(column, f"{twin!a} and {label!a} look alike, and are kept as different labels.")
                return

    def _warn(self, column: str, remark: str) -> None:
        table = self._table
        logging.getLogger("pacframe").warning("%s, column %r: %s", table.name, table.headers[column], remark)

    def _from_value(self, cell: Any, column: str) -> Any:
        if cell is None or cell != cell:  # NaN is how many frames say "missing"
            return _EMPTY
        if column in self._table.as_json:
            cell = label_from_json(json.loads(cell))
        if ESCAPED in self._table and isinstance(cell, str):
            return label_from_text(plain_text(cell)) if cell else _EMPTY
        return freeze(cell)

    def _from_text(self, cells: list[str | None], column: str, has_empty: bool) -> list[Any]:
        texts = [cell and cell.strip() for cell in cells]
        # An accent is one character or two, depending on the computer that typed it.
        spellings = {*texts, *self.codes}
        texts = [whole if text and (whole := normalize("NFC", text)) in spellings else text for text in texts]
        if self._holds_values is not False:
            values = {text: value_in(text) for text in texts if text}
            self._holds_values = self._holds_values or self._are_distinct_values(values, column)
            if self._holds_values:
                return [self._unmerged(text, values[text]) if text else _EMPTY for text in texts]
        # Seeing nothing is an observation, but an empty action has to be spelled "".
        if column == "observation":
            return [*texts[:-1], "" if has_empty else _EMPTY]
        return [
            text if text or (column == "action" and cell == "") else _EMPTY
            for cell, text in zip(cells, texts, strict=True)
        ]

    def _are_distinct_values(self, values: dict[str, Hashable], column: str) -> bool:
        """Whether each text spells a value, and no two of them the same one."""
        if words := [text for text, value in values.items() if isinstance(value, str)]:
            if 2 * len(words) < len(values):
                self._warn(column, f"because of {words[0]!r}, its other values are read as text too.")
            return False
        met: dict[Hashable, str] = {}
        for text, value in values.items():
            if (twin := met.setdefault(value, text)) != text:
                self._warn(column, f"to keep {twin!r} and {text!r} apart, its values are read as text.")
                return False
        return bool(values)

    def _unmerged(self, text: str, value: Hashable) -> Hashable:
        """A later column may spell 3 as 3.0, for its gaps. Any other second spelling stays text."""
        spelling = str(value) if type(value) is int else text
        return value if self._spellings.setdefault(value, spelling) == spelling else text
