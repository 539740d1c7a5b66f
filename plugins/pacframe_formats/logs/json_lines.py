"""JSON Lines. Cells stay JSON text until they are coded, since Polars's own reader would merge 7 and "7"."""

import codecs
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from pacframe import Episodes, InputError
from pacframe_formats.logs.assemble import assemble
from pacframe_formats.logs.coding import distinct
from pacframe_formats.logs.table import Table, find_columns, match_columns
from pacframe_formats.logs.text_file import TextFile

_BLOCK_BYTES = 1 << 18
_NULL = msgspec.Raw(b"null")
_BROKEN = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_ONE_OBJECT = "each line must be one JSON object in UTF-8"
_TEXT_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]|\\.)*+"?|NaN|Infinity')
_STRICT = {b"NaN": b"null", b"Infinity": b"1e999"}
_NUMBERS = {"episode": pl.Int64, "step": pl.Int64, "reward": pl.Float64}


def read_json_lines(path: Path, columns: Mapping[str, str]) -> Episodes:
    return assemble(_table(path, columns))


def _table(path: Path, columns: Mapping[str, str]) -> Table:
    TextFile(path).check_length()
    headers, texts, rows = _texts_by_key(path, columns)
    if not rows:
        raise InputError(f"{path} is empty.")
    positions = match_columns(str(path), headers, columns)
    frame, dictionaries = {}, {}
    for ours, at in positions.items():
        frame[ours] = cells = _cells(texts[at].getvalue(), _NUMBERS.get(ours, pl.String), path)
        if len(cells) != rows:
            raise InputError(f"{path}: {_ONE_OBJECT}, but a value of {headers[at]!r} spans lines.")
        if ours not in _NUMBERS:
            codes, dictionaries[ours] = distinct(cells)
            frame[ours] = pl.Series(codes)
    return Table(
        str(path),
        pl.DataFrame(frame),
        {ours: headers[at] for ours, at in positions.items()},
        lambda row: _place(path, row),
        as_json=frozenset(positions),
        dictionaries=dictionaries,
    )


def _texts_by_key(path: Path, columns: Mapping[str, str]) -> tuple[list[str], dict[int, BytesIO], int]:
    """All keys; by position, the values of those that may be our columns, one a line; and the rows."""
    keys: dict[str, None] = {}
    texts: dict[int, BytesIO] = {}
    decoder, encoder, rows = _decoder(keys), msgspec.json.Encoder(), 0
    for block in _blocks(path):
        records = None
        with suppress(*_BROKEN):
            records = decoder.decode_lines(block)
        if records is None or len(records) != block.count(b"\n"):
            # A new key, as when only last rows say `terminated`; a NaN; or an empty or a broken line.
            lines = [_strict(line) for line in block.split(b"\n") if line.strip()]
            keys |= _keys(path, lines, rows)
            decoder = _decoder(keys)
            records = list(map(decoder.decode, lines))
            for at in set().union(*find_columns(list(keys), columns).values()) - texts.keys():
                texts[at] = BytesIO()
                texts[at].write(b"cell\n" + b"null\n" * rows)
        for at, text in texts.items():
            text.write(encoder.encode_lines(map(attrgetter(f"key{at}"), records)))
        rows += len(records)
    return list(keys), texts, rows


def _strict(line: bytes) -> bytes:
    """Python writes NaN and Infinity, which JSON lacks. A NaN is a missing value, as it is in a frame."""
    if b"NaN" not in line and b"Infinity" not in line:
        return line
    return _TEXT_OR_NOT_FINITE.sub(lambda found: _STRICT.get(found[0], found[0]), line)


def _decoder(keys: Mapping[str, None]) -> Any:
    """It stops at a new key."""
    fields = {f"key{at}": key for at, key in enumerate(keys)}
    slots = [(name, msgspec.Raw, _NULL) for name in fields]
    record = msgspec.defstruct("Row", slots, rename=fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record)


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield (block + file.readline()).removeprefix(codecs.BOM_UTF8)


def _keys(path: Path, lines: list[bytes], rows_before: int) -> dict[str, None]:
    keys: dict[str, None] = {}
    decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
    for row, line in enumerate(lines, rows_before):
        try:
            keys |= dict.fromkeys(decoder.decode(line))
        except _BROKEN as error:
            raise InputError(f"{path}, {_place(path, row)}: {_ONE_OBJECT} ({error}).") from None
    # A struct's key cannot hold these, and no column of ours does.
    if odd := [key for key in keys if not key.isprintable() or '"' in key or "\\" in key]:
        raise InputError(f"{path}: the key {odd[0]!r} holds a quote, a backslash or a control character.")
    return keys


def _cells(text: bytes, wanted: Any, path: Path) -> pl.Series:
    """One key's values, read as a file of one column: JSON holds no bare control character."""
    layout: dict[str, Any] = {"separator": "\x1f", "quote_char": None, "null_values": "null"}
    for kind in (wanted, pl.String):
        with suppress(pl.exceptions.ComputeError):
            return pl.read_csv(text, schema={"cell": kind}, **layout).to_series()
    raise InputError(f"{path} is not UTF-8 text. Save the file as UTF-8.")


def _place(path: Path, row: int) -> str:
    with path.open("rb") as file:
        numbers = (at for at, line in enumerate(file, 1) if line.removeprefix(codecs.BOM_UTF8).strip())
        return f"line {next(islice(numbers, row, None))}"
