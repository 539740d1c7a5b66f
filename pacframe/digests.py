"""Hashes of nested values, equal in every process for equal content."""

import dataclasses
import hashlib
import inspect
import math
from collections.abc import Mapping
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any

import attrs
import numpy as np

from pacframe.labels import Labels

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range, Enum, PurePath)
_LONGEST_LISTED = 32


def digest(value: Any) -> str:
    """Reads scalars, arrays, collections, and attrs and data classes. Any other object counts by its type."""
    # Holding each item keeps its id from being reused.
    known: dict[int, tuple[Any, bytes]] = {}

    def read(item: Any) -> bytes:
        if isinstance(item, np.ndarray):
            if not item.dtype.hasobject:
                return _hash(item.dtype.str.encode(), repr(item.shape).encode(), item.tobytes())
            item = item.tolist()
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, _SCALARS):
            return repr(item).encode()
        if id(item) not in known:
            known[id(item)] = item, b"cycle"
            known[id(item)] = item, _hash(_type_name(item).encode(), *parts(item))
        return known[id(item)][1]

    def parts(item: Any) -> list[bytes]:
        if names := _field_names(item.__class__):
            return [read(getattr(item, name, None)) for name in names]
        if isinstance(item, Labels):
            return [repr(len(item)).encode()] if item.items == range(len(item)) else [read(item.items)]
        if isinstance(item, Mapping | set | frozenset):
            return sorted(map(read, item.items() if isinstance(item, Mapping) else item))
        return list(map(read, item)) if isinstance(item, list | tuple) else []

    return _hash(read(value)).hex()


def summarised(value: Any) -> Any:
    """A short value as it is, ready for JSON; any other as its type, its length and its digest."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Enum | PurePath) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    if isinstance(value, bool | int | float | str | None):
        return value
    if not isinstance(value, list | tuple | Mapping):
        return f"<{_type_name(value)} {digest(value)}>"
    if len(value) <= _LONGEST_LISTED:
        if not isinstance(value, Mapping):
            return [summarised(item) for item in value]
        if all(type(key) is str for key in value):
            return {key: summarised(value[key]) for key in sorted(value)}
    return f"<{_type_name(value)} of {len(value):,} {digest(value)}>"


def _hash(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"\0".join(parts), digest_size=12).digest()


def _type_name(item: Any) -> str:
    return item.__qualname__ if inspect.isclass(item) or inspect.isroutine(item) else type(item).__qualname__


@cache
def _field_names(cls: type) -> tuple[str, ...]:
    if attrs.has(cls):
        return tuple(field.name for field in attrs.fields(cls))
    return tuple(field.name for field in dataclasses.fields(cls)) if dataclasses.is_dataclass(cls) else ()
