"""Logs and model files. docs/logs.md and docs/formats.md describe them."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pacframe

_MODEL_READERS = {".dot": "dot_reader:read_dot", ".gv": "dot_reader:read_dot", ".pomdp": "pomdp:read_pomdp"}
_MODEL_WRITERS = dict.fromkeys((".dot", ".gv"), "dot_writer:dot_text") | dict.fromkeys(
    (".prism", ".nm"), "prism:prism_text"
)
_LOG_READERS = (
    dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".csv.gz", ".tsv.gz"), "delimited:read_delimited")
    | dict.fromkeys((".jsonl", ".ndjson"), "json_lines:read_json_lines")
    | dict.fromkeys((".parquet", ".pq"), "frames:read_parquet")
)


def _load(package: str, target: str) -> Any:
    return resolve_name(f"{__name__}.{package}.{target}")


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """Whoever holds one of a library's objects has imported it."""
    return module in sys.modules and isinstance(
        value, tuple(getattr(sys.modules[module], c) for c in classes)
    )


@pacframe.hookimpl
def pacframe_read_model(path: Path, options: Mapping[str, Any]) -> pacframe.Model | None:
    from pacframe.sources import read_with_goal

    reader = _MODEL_READERS.get(path.suffix.lower())
    return read_with_goal(_load("models", reader), path, options) if reader else None


@pacframe.hookimpl
def pacframe_model_text(model: pacframe.Model, suffix: str) -> str | None:
    return _load("models", _MODEL_WRITERS[suffix])(model) if suffix in _MODEL_WRITERS else None


@pacframe.hookimpl
def pacframe_read_log(source: object, columns: Mapping[str, str]) -> pacframe.Episodes | None:
    reader = None
    named = isinstance(source, str) and source.startswith("minari:")
    if named or _is_instance(source, "minari", "MinariDataset"):
        reader = "minari_data:read_minari"
    elif isinstance(source, str | os.PathLike):
        source = Path(source)
        if (source / "data" / "metadata.json").is_file():
            reader = "minari_data:read_minari"
        elif source.is_file():
            name = source.name.lower()
            reader = next((found for suffix, found in _LOG_READERS.items() if name.endswith(suffix)), None)
    elif _is_instance(source, "pandas", "DataFrame"):
        reader = "frames:read_pandas"
    elif _is_instance(source, "polars", "DataFrame", "LazyFrame") or _is_instance(source, "pyarrow", "Table"):
        reader = "frames:read_polars"
    return _load("logs", reader)(source, columns) if reader else None


@pacframe.hookimpl
def pacframe_write_log(episodes: pacframe.Episodes, path: Path) -> bool | None:
    from pacframe_formats.logs.writer import write_log

    return write_log(episodes, path)
