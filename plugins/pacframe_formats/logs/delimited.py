"""CSV and TSV as people save them. Polars reads the rows; the csv module finds the header and lines."""

import csv
import gzip
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from attrs import evolve, frozen

from pacframe import Episodes, InputError
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe_formats.logs.assemble import assemble
from pacframe_formats.logs.labels import categorical
from pacframe_formats.logs.table import REQUIRED, Table, find_columns, match_columns

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100  # lines
_MAX_LINE = 1 << 20  # characters
_BATCH = 1 << 16
_SURPLUS = "surplus"  # a cell past the header's last one


@frozen
class _File:
    path: Path
    separator: str = ","
    header_line: int = 0

    def lines(self) -> Iterator[str]:
        """Bad bytes are kept as surrogates until their line is known."""
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE + 1), ""), 1):
                    if len(line) > _MAX_LINE:
                        check_limit(len(line), _MAX_LINE, f"characters on line {number} of {self.path}")
                    if not line.isascii():
                        line.encode()
                    yield line
        except UnicodeEncodeError:
            raise InputError(
                f'{self.path}, line {number}: this is not UTF-8 text. Save the file as "CSV UTF-8".'
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path} cannot be read: {error}.") from None

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header, with the line on which it begins."""
        lines: Iterator[str] = islice(self.lines(), self.header_line, None)
        if self.separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = self.header_line + 1
        try:
            for cells in reader:
                yield line, cells
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: a quoted cell does not end where it should ({error})."
            ) from None

    def place(self, row: int) -> str:
        return f"line {next(islice(self.records(), row, None))[0]}"

    def too_many_cells(self, line: str, width: int) -> InputError:
        return InputError(
            f"{self.path}, {line}, column {width + 1}: the row has more cells than the header's {width}. "
            f"Put a cell that contains {self.separator!r} in double quotes."
        )


def read_delimited(path: Path, columns: Mapping[str, str]) -> Episodes:
    return assemble(_table(path, columns))


def _table(path: Path, columns: Mapping[str, str]) -> Table:
    file, headers, header_text = _find_header(path, columns)
    positions = match_columns(str(path), headers, columns)
    # Polars takes a quote after a space for part of the label, as people who type a file never mean it.
    spaced = file.separator == " " or f"{file.separator} " in header_text
    frame = None if spaced else _read_quickly(file, positions, len(headers), header_text[-1:])
    return Table(
        str(path),
        _read_leniently(file, positions, len(headers)) if frame is None else frame,
        {ours: headers[at].strip() for ours, at in positions.items()},
        file.place,
        untyped=True,
        decimal_comma=file.separator == ";",
    )


def _find_header(path: Path, columns: Mapping[str, str]) -> tuple[_File, list[str], str]:
    """The first line, under any separator, that names most of the required columns."""
    file, best, found = _File(path), (-1, 0), None
    for number, line in enumerate(islice(file.lines(), _HEADER_WITHIN), 1):
        for separator in _SEPARATORS if line.strip() else ():
            with suppress(csv.Error):
                cells = next(csv.reader([line.rstrip()], delimiter=separator, skipinitialspace=True))
                named = len(find_columns(cells, columns).keys() & set(REQUIRED))
                # A title such as "Reward per episode and action" is no header with spaces between its names.
                score = (named, 0 if separator == " " else len(cells))
                if score > best and (separator != " " or named == len(REQUIRED)):
                    best, found = score, (evolve(file, separator=separator, header_line=number), cells, line)
        if best[0] == len(REQUIRED) and (best[1] or number == _HEADER_WITHIN):
            break
    if found is None:
        raise InputError(f"{path} is empty.")
    return found


def _read_quickly(
    file: _File, positions: Mapping[str, int], width: int, line_end: str
) -> pl.DataFrame | None:
    """None where Polars cannot split the rows."""
    numeric: dict[str, Any] = {"reward": pl.Float64, "step": pl.Int64}
    if file.separator == ";":  # 1.250 may mean 1250 here
        del numeric["reward"]
    for typed in (numeric, {name: kind for name, kind in numeric.items() if name != "step"}, {}):
        schema: dict[str, Any] = {str(at): pl.String for at in range(width)} | {_SURPLUS: pl.String}
        for ours, at in positions.items():
            kind = pl.String if ours in ("episode", "reward", "step") else categorical()
            schema[str(at)] = typed.get(ours, kind) if list(positions.values()).count(at) == 1 else pl.String
        rows = pl.scan_csv(
            file.path.resolve(),
            has_header=False,
            separator=file.separator,
            eol_char="\r" if line_end == "\r" else "\n",
            skip_lines=file.header_line,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
            glob=False,
        )
        surplus = pl.col(_SURPLUS).str.strip_chars() != ""
        with suppress(pl.exceptions.PolarsError, OSError):
            wanted = rows.select(surplus, **{ours: str(at) for ours, at in positions.items()})
            frame = wanted.collect(engine="streaming")
            if frame[_SURPLUS].any():
                raise file.too_many_cells(file.place(frame[_SURPLUS].arg_true()[0]), width)
            return frame.drop(_SURPLUS)
    return None


def _read_leniently(file: _File, positions: Mapping[str, int], width: int) -> pl.DataFrame:
    """Also takes a quote inside a bare cell (5" nail), and says on which line a file is broken."""
    records, schema = file.records(), dict.fromkeys(positions, pl.String)
    batches = [pl.DataFrame(schema=schema)]
    while batch := list(islice(records, _BATCH)):
        check_limit(_BATCH * (len(batches) - 1), MAX_HISTORY_STEPS, f"rows in {file.path}")
        for line, cells in batch:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise file.too_many_cells(f"line {line}", width)
            cells += [""] * (width - len(cells))
        chosen = {ours: [cells[at] or None for _, cells in batch] for ours, at in positions.items()}
        batches.append(pl.DataFrame(chosen, schema))
    return pl.concat(batches)
