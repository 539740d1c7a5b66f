"""A sweep's table, as a data frame and as files."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import polars as pl

from pacframe.files.cells import spreadsheet_text
from pacframe.sweeping.experiment import COUNTS, NAMED, NUMBERS

_SETTINGS: dict[str, Any] = (
    dict.fromkeys(NAMED, pl.String)
    | {"markov": pl.Boolean}
    | dict.fromkeys(NUMBERS, pl.Float64)
    | dict.fromkeys(COUNTS, pl.Int64)
)
_ALWAYS = ("environment", "recipe", "learner", "max_steps", "seed")
_BOUNDS = ("lower", "upper", "conditional_lower", "conditional_upper")
_RESULTS: dict[str, Any] = (
    {"status": pl.String}
    | dict.fromkeys(("episodes", "steps", "states"), pl.Int64)
    | dict.fromkeys(("seconds", *_BOUNDS, "estimate", "value", "optimum"), pl.Float64)
    | dict.fromkeys(("condition", "error", "folder"), pl.String)
)


def table_of(rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
    used = {name for row in rows for name, value in row.items() if value is not None}.union(_ALWAYS)
    schema = {name: kind for name, kind in _SETTINGS.items() if name in used} | _RESULTS
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)


def parquet_bytes(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := BytesIO())
    return buffer.getvalue()


def csv_bytes(table: pl.DataFrame) -> bytes:
    safe = table.with_columns(pl.col(pl.String).map_elements(spreadsheet_text, pl.String))
    return safe.write_csv().encode()
