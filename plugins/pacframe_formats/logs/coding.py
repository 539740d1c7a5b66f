"""Numbers for a column's distinct cells, without a Python object for each row."""

import numpy as np
import polars as pl

from pacframe import UNKNOWN
from pacframe.arrays import Ints, as_codes

_CACHE_SLOTS = 1 << 16
_BATCH = 1 << 18  # rows, so that temporary arrays stay in the processor's cache
_PROBE = 1 << 12
_DENSE = 1 << 20  # integers within this span, or within their number, index a table directly


class TextCoder:
    """Codes text batch by batch. A cache by 64-bit hash makes that three times quicker than a cast alone."""

    def __init__(self) -> None:
        # Codes of its own: by default Polars shares one table among all columns.
        self._categories = pl.Categories.random()
        self._last = pl.Series(dtype=pl.Categorical(self._categories))  # the table lives only while in use
        self._hashes = np.arange(1, _CACHE_SLOTS + 1)  # none of which belongs in its slot
        self._codes = np.zeros(_CACHE_SLOTS, np.int32)

    def codes(self, cells: pl.Series) -> Ints:
        """UNKNOWN for null."""
        hashes = cells.hash().to_numpy().view(np.int64)
        slots = hashes & (_CACHE_SLOTS - 1)
        codes = self._codes.take(slots)
        if (missed := np.flatnonzero(self._hashes.take(slots) != hashes)).size:
            self._last = cells.gather(missed).cast(self._last.dtype)
            codes[missed] = self._last.to_physical().cast(pl.Int32).fill_null(UNKNOWN).to_numpy()
            self._hashes[slots[missed]], self._codes[slots[missed]] = hashes[missed], codes[missed]
        return codes

    @property
    def values(self) -> pl.Series:
        return self._categories.to_series().drop_nulls()


def distinct(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """Each row's position among the distinct cells, or UNKNOWN for null; and those cells."""
    if cells.dtype == pl.String and len(cells):
        coder = TextCoder()
        batches = [coder.codes(cells.slice(first, _BATCH)) for first in range(0, len(cells), _BATCH)]
        return np.concatenate(batches), coder.values
    firsts = first_occurrences(cells)
    heads = np.flatnonzero(firsts == np.arange(len(cells), dtype=np.int32))
    heads = heads[cells.gather(heads).is_not_null().to_numpy()]
    positions = np.full(int(heads.max(initial=0)) + 2, UNKNOWN, np.int32)
    positions[heads] = np.arange(len(heads))
    return positions.take(firsts, mode="clip"), cells.gather(heads)


def first_occurrences(cells: pl.Series) -> Ints:
    """For each cell, the position of the first one that equals it."""
    cells = cells.cast(pl.Int8) if cells.dtype == pl.Boolean else cells.to_physical()
    if cells.dtype.is_integer() and cells.null_count() < len(cells):
        low, high = cells.to_frame("cell").select(low=pl.min("cell"), high=pl.max("cell")).row(0)
        if high - low < max(_DENSE, len(cells)) and high < 2**62:
            firsts, found = np.full(high - low + 2, len(cells), np.int32), np.empty(len(cells), np.int32)
            for first in range(0, len(cells), _BATCH):
                slots = cells.slice(first, _BATCH).cast(pl.Int64).fill_null(high + 1).to_numpy() - low
                np.minimum.at(firsts, slots, np.arange(first, first + len(slots), dtype=np.int32))
                found[first : first + _BATCH] = firsts.take(slots)
            return found
    frame = cells.to_frame("cell").with_row_index()
    return as_codes(frame.select(pl.col("index").min().over("cell")).to_series().to_numpy())


class IdCoder:
    """Numbers episodes' ids batch by batch: a plain integer is its own, and other text gets one below 0."""

    def __init__(self, untyped: bool) -> None:
        self._untyped, self._texts = untyped, TextCoder()

    def numbers(self, cells: pl.Series) -> pl.Series:
        lengths, names = _runs(cells)
        numbers = _plain_integers(names)
        if numbers.null_count() > names.null_count():
            if self._untyped:
                names = names.str.strip_chars()
                names = names.set(names == "", None)
            others = pl.Series(-1 - self._texts.codes(names), dtype=pl.Int64).set(names.is_null(), None)
            numbers = _plain_integers(names).fill_null(others)
        numbers = numbers.shrink_dtype()
        if lengths is None:
            return numbers
        if numbers.null_count():
            return numbers.gather(np.arange(len(lengths)).repeat(lengths))
        return pl.Series(numbers.to_numpy().repeat(lengths))


def _plain_integers(names: pl.Series) -> pl.Series:
    """Null for 007, +7 and any other text."""
    numbers = names.cast(pl.Int64, strict=False)
    return numbers.set(((names < "1") & (names != "0")).fill_null(False), None)


def _runs(cells: pl.Series) -> tuple[Ints | None, pl.Series]:
    """The lengths and the values of runs of equal cells; None and the cells, where runs are short."""
    probe = cells.head(_PROBE)
    if 2 * len(probe.rle()) > len(probe):
        return None, cells
    lengths, values = cells.rle().struct.unnest()
    return lengths.to_numpy(), values


def episode_codes(cells: pl.Series, untyped: bool) -> Ints:
    """Codes that rise in the order of first appearance, and UNKNOWN for an empty cell."""
    lengths, names = _runs(cells)
    if names.dtype == pl.String:
        names = IdCoder(untyped).numbers(names)
    elif names.dtype.is_float():
        names = names.fill_nan(None)
    codes = first_occurrences(names)
    codes[names.is_null().arg_true().to_numpy()] = UNKNOWN
    return codes if lengths is None else np.repeat(codes, lengths)
