"""Writes episodes as a log that reads back as they were."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from pacframe import UNKNOWN, Ending, Episodes, Labels
from pacframe.arrays import Ints
from pacframe.files.atomic import write_files
from pacframe.files.cells import integer_in, label_to_text, spreadsheet_text, value_in
from pacframe.labels import freeze
from pacframe_formats.logs.assemble import CUT_OFF
from pacframe_formats.logs.table import ENDING, ESCAPED

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_TYPED = {".jsonl": "write_ndjson", ".ndjson": "write_ndjson", ".parquet": "write_parquet"}


def write_log(episodes: Episodes, path: Path) -> bool | None:
    suffix = path.suffix.lower()
    if suffix not in _SEPARATORS | _TYPED:
        return None
    frame = _frame(episodes, untyped=suffix in _SEPARATORS)

    def write(file: BinaryIO) -> None:
        if suffix in _TYPED:
            getattr(frame, _TYPED[suffix])(file)
            return
        separator = _SEPARATORS[suffix]
        # Without a byte-order mark Excel garbles other scripts; elsewhere it only gets in the way.
        foreign = not all(str(label).isascii() for label in (*episodes.actions, *episodes.observations))
        file.write((separator.join(frame.columns) + "\n").encode("utf-8-sig" if foreign else "ascii"))
        file.flush()
        # All text is quoted, so that a spreadsheet that splits at semicolons cannot find a formula in it.
        frame.write_csv(file, include_header=False, separator=separator, quote_style="non_numeric")

    write_files({path: write})
    return True


def _frame(episodes: Episodes, untyped: bool) -> pl.DataFrame:
    """An episode without steps gets one row, with nothing but its observation."""
    lengths = episodes.lengths
    empty = episodes.offsets[:-1][lengths == 0]
    rows = lengths.clip(min=1)
    lasts = rows.cumsum() - 1
    total = int(rows.sum())
    escaped = not all(_is_plain(labels, untyped) for labels in (episodes.actions, episodes.observations))

    def cells(labels: Labels, codes: Ints, fill: Ints | int = UNKNOWN) -> pl.Series:
        texts = list(map(_escaped if escaped else freeze, labels))
        column = pl.Series([*texts, None])
        if column.dtype == pl.String:
            column = column.cast(pl.Enum(texts))  # type: ignore[arg-type]
        return column.gather(np.insert(codes, empty, fill))

    ending = episodes.ending
    terminated = np.zeros(total, np.int8)
    terminated[lasts] = ending == Ending.TERMINATED
    columns = {
        "episode": pl.Series(np.repeat(np.arange(len(episodes), dtype=np.int32), rows)),
        "step": pl.Series(np.insert(episodes.step_numbers.astype(np.int32), empty, 0)),
        "observation": cells(episodes.observations, episodes.before, episodes.first[lengths == 0]),
        "action": cells(episodes.actions, episodes.action),
        "reward": pl.Series(np.insert(episodes.reward, empty, np.nan), nan_to_null=True),
        "next_observation": cells(episodes.observations, episodes.observation),
        "terminated": pl.Series(terminated).scatter(lasts[ending == Ending.UNSTATED], None),
    }
    if np.isin(ending, list(CUT_OFF.values())).any():
        reasons = pl.repeat(None, total, dtype=pl.String, eager=True)
        for word, reason in CUT_OFF.items():
            reasons = reasons.scatter(lasts[ending == reason], word)
        columns[ENDING] = reasons
    if escaped:
        columns[ESCAPED] = pl.Series(np.ones(total, np.int8))
    return pl.DataFrame(columns)


def _is_plain(labels: Labels, untyped: bool) -> bool:
    """Whether the labels come back as they are, and stay so in a spreadsheet, without any escape."""
    if all(type(label) is int and integer_in(str(label)) is not None for label in labels.codes):
        return True
    return all(
        isinstance(label, str)
        and (_escaped(label) == label == value_in(label) if untyped else label.isprintable())
        for label in labels.codes
    )


def _escaped(label: object) -> str:
    text = label_to_text(label)
    return spreadsheet_text(text) if isinstance(freeze(label), str) else text
