"""Parquet files, and pandas, Polars and Arrow tables. Their cells have types, which labels keep."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pacframe import Episodes, InputError
from pacframe.labels import freeze, label_to_json
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe_formats.logs.assemble import assemble
from pacframe_formats.logs.table import Table, match_columns

_FRAME = "The data frame"


def read_parquet(path: Path, columns: Mapping[str, str]) -> Episodes:
    try:
        table = _collect(str(path), pl.scan_parquet(path.resolve(), glob=False), columns)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is not a valid Parquet file: {str(error).splitlines()[0]}") from None
    return assemble(table)


def read_polars(frame: Any, columns: Mapping[str, str]) -> Episodes:
    rows = frame if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame).lazy()
    return assemble(_collect(_FRAME, rows, columns))


def _collect(name: str, rows: pl.LazyFrame, columns: Mapping[str, str]) -> Table:
    headers = rows.collect_schema().names()
    positions = match_columns(name, headers, columns)
    check_limit(rows.select(pl.len()).collect().item(), MAX_HISTORY_STEPS, f"rows in {name}")
    frame = rows.select(**{ours: pl.nth(at) for ours, at in positions.items()}).collect()
    if objects := [column.name for column in frame if column.dtype == pl.Object]:
        raise InputError(f"{name}: the {objects[0]} column holds Python objects. Use lists, structs or text.")
    return Table(name, frame, {ours: headers[at] for ours, at in positions.items()}, _place)


def _place(row: int) -> str:
    return f"row {row} (counting from 0)"


def read_pandas(frame: Any, columns: Mapping[str, str]) -> Episodes:
    """Column by column, since Polars's own conversion needs PyArrow and refuses a column of mixed types."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    headers = list(map(str, frame.columns))
    positions = match_columns(_FRAME, headers, columns)
    check_limit(len(frame), MAX_HISTORY_STEPS, "rows in the data frame")
    converted, as_json = {}, set()
    for ours, at in positions.items():
        cells = frame.iloc[:, at]
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            converted[ours] = pl.Series(cells.to_numpy(), nan_to_null=True)
        elif cells.dtype.kind in ("m", "M") or (ours == "step" and _has_own_order(cells)):
            converted[ours] = pl.Series(cells.rank(method="dense").to_numpy(), nan_to_null=True)
        else:
            converted[ours] = _as_json(cells, ours, headers[at])
            as_json.add(ours)
    names = {ours: headers[at] for ours, at in positions.items()}
    return assemble(Table(_FRAME, pl.DataFrame(converted), names, _place, as_json=frozenset(as_json)))


def _has_own_order(cells: Any) -> bool:
    from pandas.api.types import infer_dtype  # type: ignore[import-untyped]

    return infer_dtype(cells) in ("date", "datetime", "time", "timedelta", "period")


def _as_json(cells: Any, ours: str, header: str) -> pl.Series:
    def spelled(value: Any) -> str:
        if ours in ("observation", "next_observation", "action"):
            return json.dumps(label_to_json(value))
        return json.dumps(
            value.item() if isinstance(value, np.generic) else value, ensure_ascii=False, default=str
        )

    try:
        try:
            rows, values = cells.factorize()
        except TypeError:  # lists and arrays have no hash
            rows, values = cells.map(freeze, na_action="ignore").factorize()
        return pl.Series([*map(spelled, values), None], dtype=pl.String).gather(rows)
    except InputError as error:
        raise InputError(f"{_FRAME}, column {header!r}: {error}") from None
