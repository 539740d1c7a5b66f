"""JSON Lines. Cells stay JSON text until they are coded, since Polars's own reader would merge 7 and "7"."""

import codecs
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from pacframe import Episodes, InputError
from pacframe_formats.logs.assemble import assemble
from pacframe_formats.logs.table import Table, find_columns, match_columns
from pacframe_formats.logs.text_file import TextFile

_BATCH_BYTES = 1 << 20
_NULL = msgspec.Raw(b"null")
_BROKEN = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def read_json_lines(path: Path, columns: Mapping[str, str]) -> Episodes:
    return assemble(_table(path, columns))


def _table(path: Path, columns: Mapping[str, str]) -> Table:
    TextFile(path).check_length()
    keys = _keys(path, next(_batches(path), [])[:1], 0)
    frames: list[pl.DataFrame] = []
    (decoder, wanted), rows = _decoder(keys, columns), 0
    for lines in _batches(path):
        try:
            records = list(map(decoder.decode, lines))
        except _BROKEN:  # a new key, as when only last rows say `terminated`, or a broken line
            keys |= _keys(path, lines, rows)
            decoder, wanted = _decoder(keys, columns)
            records = list(map(decoder.decode, lines))
        frames.append(pl.DataFrame([_cells(records, f"key{at}", path) for at in wanted]))
        rows += len(records)
    if not rows:
        raise InputError(f"{path} is empty.")
    headers = list(keys)
    positions = match_columns(str(path), headers, columns)
    frame = pl.concat(frames, how="diagonal").select(**{ours: f"key{at}" for ours, at in positions.items()})
    names = {ours: headers[at] for ours, at in positions.items()}
    return Table(str(path), frame, names, lambda row: _place(path, row), as_json=frozenset(positions))


def _decoder(keys: Mapping[str, None], columns: Mapping[str, str]) -> tuple[Any, set[int]]:
    """A decoder that stops at a new key, and the positions of the keys that may be our columns."""
    wanted = {at for found in find_columns(list(keys), columns).values() for at in found}
    fields = {f"key{at}": key for at, key in enumerate(keys)}
    slots = [(name, msgspec.Raw, _NULL) for name in fields]
    record = msgspec.defstruct("Row", slots, rename=fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record), wanted


def _batches(path: Path) -> Iterator[list[bytes]]:
    """The lines that are not empty."""
    with path.open("rb") as file:
        while lines := file.readlines(_BATCH_BYTES):
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
            yield list(filter(bytes.strip, lines))


def _keys(path: Path, lines: list[bytes], rows_before: int) -> dict[str, None]:
    keys: dict[str, None] = {}
    decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
    for row, line in enumerate(lines, rows_before):
        try:
            keys |= dict.fromkeys(decoder.decode(line))
        except _BROKEN as error:
            raise InputError(
                f"{path}, {_place(path, row)}: each line must be one JSON object in UTF-8 ({error})."
            ) from None
    # A struct's key cannot hold these, and no column of ours does.
    if odd := [key for key in keys if not key.isprintable() or '"' in key or "\\" in key]:
        raise InputError(f"{path}: the key {odd[0]!r} holds a quote, a backslash or a control character.")
    return keys


def _cells(records: list[Any], field: str, path: Path) -> pl.Series:
    """One key's values, handed to Polars as a file of one column: JSON holds no bare control character."""
    lines = msgspec.json.Encoder().encode_lines(map(attrgetter(field), records))
    layout: dict[str, Any] = {"separator": "\x1f", "quote_char": None, "null_values": "null"}
    try:
        return pl.read_csv(b"cell\n" + lines, schema={"cell": pl.String}, **layout).to_series().alias(field)
    except pl.exceptions.ComputeError:
        raise InputError(f"{path} is not UTF-8 text. Save the file as UTF-8.") from None


def _place(path: Path, row: int) -> str:
    with path.open("rb") as file:
        numbers = (at for at, line in enumerate(file, 1) if line.removeprefix(codecs.BOM_UTF8).strip())
        return f"line {next(islice(numbers, row, None))}"
