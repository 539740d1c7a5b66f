"""A table's numbers, truth values and times, however people spell them."""

import re
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from attrs import evolve
from numpy.typing import NDArray

from pacframe.arrays import Floats, Ints
from pacframe_formats.logs.coding import distinct
from pacframe_formats.logs.table import Table

UNSAID = -1
_TRUTH = {"na": UNSAID, "nan": UNSAID, "null": UNSAID, "none": UNSAID, None: UNSAID} | {
    word: truth
    for truth, words in enumerate(
        ("0 0.0 0,0 false f no n falsch faux falso", "1 1.0 1,0 true t yes y wahr vrai verdadero vero")
    )
    for word in words.split()
}
_DATES = "%Y-%m-%d", "%d %B %Y", "%B %d %Y", "%A %B %d %Y", "%A %d %B %Y"
_TIMES = " %H:%M:%S%.f", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p"
_FORMATS = (*map("".join, product(_DATES, _TIMES, ("", "%#z"))), *_DATES)
_YEAR_LAST = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})\b"


def choices(table: Table, column: str, meanings: dict[str | None, int], wanted: str) -> Ints:
    """What each row's word means."""
    rows, values = table.distinct(column)
    words = evolve(table, frame=values.to_frame(column), dictionaries={})
    found = [meanings.get(word) for word in words.text(column).str.to_lowercase()]
    if None in found:
        row = np.isin(rows, [at for at, meaning in enumerate(found) if meaning is None]).argmax()
        raise table.error(int(row), column, f"{table.cell(int(row), column)} is not {wanted}.")
    return np.array([*found, UNSAID], np.int8).take(rows)


def truths(table: Table, column: str) -> Ints:
    return choices(table, column, _TRUTH, "true or false (or 1 or 0)")


def rewards(table: Table) -> Floats:
    """NaN for an empty cell."""
    cells = table.frame["reward"]
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        text = table.text("reward")
        cells = _numbers(table, "reward", text)
        _refuse_unread(table, "reward", text, cells, "a number")
    values = cells.cast(pl.Float64).to_numpy()
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise table.error(row, "reward", f"{table.cell(row, 'reward')} is not a finite number.")
    return values


def step_keys(table: Table) -> list[NDArray[Any]]:
    """Numbers that order the rows: one array, or two where dates may have the day or the month first."""
    cells = table.frame["step"]
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        readings = [cells.cast(pl.Float64) if cells.dtype.is_decimal() else cells.to_physical()]
    else:
        cells = table.text("step")
        readings = _step_readings(table, cells)
        fewest = min(reading.null_count() for reading in readings)
        readings = [reading for reading in readings if reading.null_count() == fewest]
        _refuse_unread(table, "step", cells, readings[0], "a number or a time like the rows above")
    keys = readings[0].fill_nan(None) if readings[0].dtype.is_float() else readings[0]
    if keys.null_count():
        raise table.error(keys.is_null().arg_true()[0], "step", "the step is missing.")
    return [reading.to_numpy() for reading in readings]


def _step_readings(table: Table, text: pl.Series) -> list[pl.Series]:
    whole = text.cast(pl.Int64, strict=False)  # a float would merge neighbouring nanoseconds
    if whole.null_count() == text.null_count():
        return [whole]
    first = text.drop_nulls().head(1)
    if _plain(first, ".", ",").is_not_null().any() or _plain(first, ",", ".").is_not_null().any():
        return [_numbers(table, "step", text)]
    with suppress(pl.exceptions.PolarsError):
        return [iso_times(text).to_physical()]
    for pattern, replacement in (
        (r"(\d)T(\d)", "$1 $2"),
        (r"\s*(Z|UTC|GMT)$", "+00:00"),
        (r"(:\d\d),(\d)", "$1.$2"),
        (r",?\s+", " "),
        (r"^(\d{1,2})-(\p{L}+)-", "$1 $2 "),
        (r"^(\d{4})[/.](\d{1,2})[/.]", "$1-$2-"),
        (r"^(\d{1,2})\.(\d{1,2})\.(\d{4})\b", "$3-$2-$1"),
        (r"^(\d{1,2}:)", "2000-01-01 $1"),
    ):
        text = text.str.replace_all(pattern, replacement)
    orders = ("$3-$2-$1", "$3-$1-$2") if text.str.contains(_YEAR_LAST).any() else ("$0",)
    return [_times(text.str.replace(_YEAR_LAST, order)) for order in orders]


def iso_times(text: pl.Series) -> pl.Series:
    """Raises a PolarsError unless all are in ISO 8601, and either all or none have a zone."""
    first = next(iter(text.drop_nulls().head(1)), "")
    layout = "%Y-%m-%d" + (f"{first[10]}%H:%M:%S%.f" if first[10:11] in ("T", " ") else "")
    if not re.match(r"\d{4}-", first):
        raise pl.exceptions.ComputeError("%Y would take a day for a year")
    zone = "%#z" if re.search(r":.*[Z+-]", first) else ""
    return text.str.to_datetime(
        layout + zone, time_unit="ns" if re.search(r"\.\d{7}", first) else "us", cache=False
    )


def _times(text: pl.Series) -> pl.Series:
    """Nanoseconds would not reach two-digit years, so these are microseconds; null where unreadable."""

    def parsed(cells: pl.Series, layout: str) -> pl.Series:
        return cells.str.to_datetime(layout, time_unit="us", strict=False, cache=False).to_physical()

    times, layouts = pl.repeat(None, len(text), dtype=pl.Int64, eager=True), list(_FORMATS)
    while len(example := text.filter(times.is_null() & text.is_not_null()).head(1)):
        layout = next((each for each in layouts if parsed(example, each)[0] is not None), None)
        if layout is None:
            break
        times = times.fill_null(parsed(text, layout))
        # A time without a zone cannot be ordered against one with a zone.
        layouts = [each for each in layouts if each.endswith("z") == layout.endswith("z")]
    return times


def _plain(text: pl.Series, point: str, group: str) -> pl.Series:
    """The numbers that `text` spells with this decimal mark and this mark between thousands."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}\s'’]\d{{3}})+"
    text = text.str.replace("−", "-", literal=True)
    fits = text.str.contains(rf"^[+-]?(?:{grouped}|\d*)(?:[{point}]\d*)?(?:[eE][+-]?\d+)?$")
    digits = text.str.replace_all(rf"[{group}\s'’]", "").str.replace(point, ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~fits.fill_null(False), None)


def _numbers(table: Table, column: str, text: pl.Series) -> pl.Series:
    """Under the one decimal mark that fits the whole column; null where a cell does not fit."""
    if not table.decimal_comma:
        simple = text.cast(pl.Float64, strict=False)
        if simple.null_count() == text.null_count():
            return simple
    rows, values = distinct(text)
    values = values.cast(pl.String)
    point, comma = _plain(values, ".", ","), _plain(values, ",", ".")
    if point.null_count() == comma.null_count() == 0 and (point != comma).any():
        differing = (point != comma).arg_true()
        if table.decimal_comma and values.gather(differing).str.contains(",", literal=True).all():
            point = comma
        else:
            at = differing[0]
            raise table.error(
                int((rows == at).argmax()),
                column,
                f"{values[at]!r} could mean {point[at]:g} or {comma[at]:g}. Write numbers without a mark "
                "between thousands, and a fraction with more or fewer than three decimals.",
            )
    best = min(point, comma, key=lambda reading: reading.null_count())
    return best.extend_constant(None, 1).gather(rows)


def _refuse_unread(table: Table, column: str, text: pl.Series, read: pl.Series, wanted: str) -> None:
    if read.null_count() > text.null_count():
        row = (read.is_null() & text.is_not_null()).arg_true()[0]
        raise table.error(row, column, f"{table.cell(row, column)} is not {wanted}.")
