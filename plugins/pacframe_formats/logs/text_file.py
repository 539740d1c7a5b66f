"""A CSV file's layout: its separator, its header, and the line of each row."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from pacframe import InputError
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe_formats.logs.table import REQUIRED, find_columns

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100  # lines
_MAX_LINE = 1 << 20  # characters
_SHORTEST_ROW = len("1,1,1,1\n")
_LINES_IN_A_CELL = 1_000
_BLOCK_BYTES = 1 << 23


@frozen
class TextFile:
    path: Path
    separator: str = ","
    header_line: int = 0

    @contextmanager
    def _open(self, mode: str, **text: str) -> Iterator[Any]:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with opener(self.path, mode, **text) as file:
                yield file
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path} cannot be read: {error}.") from None

    def lines(self) -> Iterator[str]:
        """Bad bytes are kept as surrogates until their line is known."""
        with self._open("rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE + 1), ""), 1):
                if len(line) > _MAX_LINE:
                    check_limit(len(line), _MAX_LINE, f"characters on line {number} of {self.path}")
                if not line.isascii() and re.search("[\udc80-\udcff]", line):
                    raise InputError(
                        f'{self.path}, line {number}: this is not UTF-8 text. Save the file as "CSV UTF-8".'
                    )
                yield line

    def blocks(self) -> Iterator[bytes]:
        """Whole rows below the header. Given the path, Polars would keep all of the file in memory.

        Each begins with an empty line, so that Polars cannot take its first bytes for a compressed file's.
        """
        with self._open("rb") as file:
            for _ in range(self.header_line):
                file.readline()
            while block := file.read(_BLOCK_BYTES):
                parts, quotes = [b"\n", block], b'"' in block and block.count(b'"')
                while (quotes % 2 or not parts[-1].endswith(b"\n")) and (line := file.readline(_MAX_LINE)):
                    parts.append(line)
                    quotes += line.count(b'"')
                    if len(parts) > _LINES_IN_A_CELL:
                        raise csv.Error("a quote is never closed")
                yield b"".join(parts)

    def check_length(self) -> None:
        """Counts the lines of a file that could have too many, before any of them takes memory."""
        if self.path.suffix.lower() == ".gz" or self.path.stat().st_size > _SHORTEST_ROW * MAX_HISTORY_STEPS:
            lines = -self.header_line
            with self._open("rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    lines += block.count(b"\n")
                    check_limit(lines, MAX_HISTORY_STEPS, f"lines in {self.path}")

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


def find_header(path: Path, columns: Mapping[str, str]) -> tuple[TextFile, list[str], str]:
    """The first line, under any separator, that names most of the required columns."""
    file, best, found = TextFile(path), (-1, 0), None
    lines = list(islice(file.lines(), _HEADER_WITHIN))
    for number, line in enumerate(lines):
        for separator in _SEPARATORS if line.strip() else ():
            with suppress(csv.Error):
                # A header's cell may hold a line break.
                reader = csv.reader(
                    [line.rstrip(), *lines[number + 1 :]], delimiter=separator, skipinitialspace=True
                )
                cells = next(reader)
                named = len(find_columns(cells, columns).keys() & set(REQUIRED))
                # A title such as "Reward per episode and action" is no header with spaces between its names.
                score = (named, 0 if separator == " " else len(cells))
                if score > best and (separator != " " or named == len(REQUIRED)):
                    best, found = (
                        score,
                        (
                            evolve(file, separator=separator, header_line=number + reader.line_num),
                            cells,
                            line,
                        ),
                    )
        if best[0] == len(REQUIRED) and best[1]:
            break
    if found is None:
        raise InputError(f"{path} is empty.")
    return found
