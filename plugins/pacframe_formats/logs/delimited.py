"""CSV and TSV as people save them: Polars reads the rows, or the csv module where Polars cannot."""

import csv
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from pacframe import Episodes, InputError
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe_formats.logs.assemble import assemble
from pacframe_formats.logs.coding import IdCoder, TextCoder
from pacframe_formats.logs.table import REQUIRED, Table, match_columns
from pacframe_formats.logs.text_file import TextFile, find_header
from pacframe_formats.logs.values import iso_times

_BATCH = 1 << 16
_SURPLUS = "surplus"  # a cell past the header's last one
# Tried in turn. A column that fits no type stays text, for the slower code that knows how people write.
_TYPES: tuple[dict[str, Any], ...] = (
    {"reward": pl.Float64, "step": pl.Int32},
    {"reward": pl.Float64, "step": pl.Int64},
    {"reward": pl.Float64, "step": pl.Datetime},
    {"reward": pl.Float64},
    {},
)
Columns = tuple[pl.DataFrame, dict[str, pl.Series]]


def read_delimited(path: Path, columns: Mapping[str, str]) -> Episodes:
    return assemble(_table(path, columns))


def _table(path: Path, columns: Mapping[str, str]) -> Table:
    file, headers, header_text = find_header(path, columns)
    positions = match_columns(str(path), headers, columns)
    file.check_length()
    # Polars takes a quote after a space for part of the label, as people who type a file never mean it.
    unusual = file.separator == " " or f"{file.separator} " in header_text or header_text.endswith("\r")
    decimal_comma, found = file.separator == ";", None
    for types in () if unusual else _TYPES:
        # Beside semicolons, 1.250 may mean 1250.
        usable = {ours: kind for ours, kind in types.items() if not (decimal_comma and ours == "reward")}
        with suppress(pl.exceptions.PolarsError, csv.Error):
            found = _read_quickly(file, positions, len(headers), usable)
            break
    frame, dictionaries = found or (_read_leniently(file, positions, len(headers)), {})
    names = {ours: headers[at].strip() for ours, at in positions.items()}
    return Table(
        str(path),
        frame,
        names,
        file.place,
        untyped=True,
        decimal_comma=decimal_comma,
        dictionaries=dictionaries,
    )


def _read_quickly(
    file: TextFile, positions: Mapping[str, int], width: int, types: Mapping[str, Any]
) -> Columns | None:
    """Codes the cells block by block, since their text would take several times the memory."""
    numeric = {ours: kind for ours, kind in types.items() if kind is not pl.Datetime}
    textual = {at for ours, at in positions.items() if ours not in numeric}
    schema: dict[str, Any] = {str(at): pl.String for at in range(width)} | {_SURPLUS: pl.String}
    schema |= {str(at): numeric[ours] for ours, at in positions.items() if at not in textual}
    coders = {ours: TextCoder() for ours in positions if ours not in ("episode", "reward", "step")}
    converters: dict[str, Callable[[pl.Series], Any]] = {ours: coder.codes for ours, coder in coders.items()}
    converters["episode"] = IdCoder(untyped=True).numbers
    if types.get("step") is pl.Datetime and "step" in positions:
        converters["step"] = iso_times
    batches, count = [], 0
    for block in file.blocks():
        rows = pl.scan_csv(
            block,
            has_header=False,
            skip_lines=1,
            separator=file.separator,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        batch = rows.select(_SURPLUS, **{ours: str(at) for ours, at in positions.items()}).collect()
        named = batch["episode"].count()
        if batch["reward"].count() < named and block.count(file.separator.encode()) < (width - 1) * named:
            return None  # a row may be cut short, which Polars does not tell from empty cells
        surplus = batch.drop_in_place(_SURPLUS)
        if surplus.count() and (filled := surplus.str.strip_chars() != "").any():
            raise file.too_many_cells(file.place(count + filled.arg_true()[0]), width)
        batches.append(
            pl.DataFrame({cells.name: converters.get(cells.name, pl.Series)(cells) for cells in batch})
        )
        count += len(batch)
        check_limit(count, MAX_HISTORY_STEPS, f"rows in {file.path}")
    return (
        (pl.concat(batches, how="vertical_relaxed"), {ours: coder.values for ours, coder in coders.items()})
        if count
        else None
    )


def _read_leniently(file: TextFile, positions: Mapping[str, int], width: int) -> pl.DataFrame:
    """Also takes a quote inside a bare cell (5" nail), and says on which line a file is broken."""
    records, schema = file.records(), dict.fromkeys(positions, pl.String)
    batches, last = [pl.DataFrame(schema=schema)], max(REQUIRED, key=positions.__getitem__)
    while batch := list(islice(records, _BATCH)):
        check_limit(_BATCH * (len(batches) - 1), MAX_HISTORY_STEPS, f"rows in {file.path}")
        for line, cells in batch:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise file.too_many_cells(f"line {line}", width)
            if len(cells) <= positions[last] and "".join(cells).strip():
                raise InputError(
                    f"{file.path}, line {line}, column {len(cells) + 1}: the row ends before its {last}. "
                    "Remove any totals or notes below the data."
                )
            cells += [""] * (width - len(cells))
        chosen = {ours: [cells[at] or None for _, cells in batch] for ours, at in positions.items()}
        batches.append(pl.DataFrame(chosen, schema))
    return pl.concat(batches)
