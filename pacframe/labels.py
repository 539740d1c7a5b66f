"""The table between the user's own labels and the integer codes that kernels read."""

from __future__ import annotations

import dataclasses
import math
import re
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from pacframe.arrays import UNKNOWN, Ints, as_codes
from pacframe.errors import InputError, UnusableValue

_SHOWN = 10
_PLAIN = frozenset({int, bool, bytes, type(None)})
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def freeze(value: Any) -> Hashable:
    """A value's canonical form: hashable, independent of a reused buffer, and storable as JSON."""
    if type(value) in _PLAIN or (type(value) is str and value.isascii()):
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.ndarray | np.generic):
        return freeze(value.tolist())
    if isinstance(value, tuple | list | range):
        return tuple([item if type(item) is int else freeze(item) for item in value])
    if isinstance(value, Enum):
        return freeze(value.value if isinstance(value, int | str) else value.name)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Mapping):
        return tuple(sorted((freeze(item) for item in value.items()), key=repr))
    if isinstance(value, set | frozenset):
        return tuple(sorted(map(freeze, value), key=repr))
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, str):
        if _SURROGATE.search(value):
            raise UnusableValue(
                f"{value!r:.80} holds bytes that were not decoded, so it cannot be an observation or an "
                'action. Use the bytes themselves, or decode them with errors="backslashreplace".'
            )
        return str(value)
    if isinstance(value, getattr(sys.modules.get("pandas"), "Interval", ())):
        return str(value)  # as a CSV of the same frame has it
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return freeze(dataclasses.astuple(value))
    if attrs.has(type(value)):
        return freeze(attrs.astuple(value))
    raise UnusableValue(
        f"{value!r:.80} cannot be an observation or an action. Use text, bytes, finite numbers or enums, "
        "or tuples, arrays, dicts or dataclasses of them."
    )


def label_to_json(label: Any) -> Any:
    label = freeze(label)
    if isinstance(label, tuple):
        return [label_to_json(item) for item in label]
    return {"bytes": label.hex()} if isinstance(label, bytes) else label


def label_from_json(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(label_from_json(item) for item in value)
    if isinstance(value, dict) and value.keys() == {"bytes"}:
        try:
            return bytes.fromhex(value["bytes"])
        except (TypeError, ValueError):
            raise InputError(f"{value!r} does not hold hexadecimal bytes.") from None
    return freeze(value)


class Labels:
    """Distinct labels in a fixed order; a label's code is its position."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        if isinstance(items, Labels):
            items = items.items
        # A range stays a range, so that a million numbered states cost nothing.
        self.items: Sequence[Any] = items if isinstance(items, range) else tuple(items)

    @cached_property
    def codes(self) -> dict[Hashable, int]:
        codes: dict[Hashable, int] = {}
        for code, item in enumerate(self.items):
            if codes.setdefault(freeze(item), code) != code:
                raise InputError(f"The label {item!r} is listed twice.")
        return codes

    def code(self, label: Any) -> int:
        """The label's code, or UNKNOWN."""
        return self.codes.get(freeze(label), UNKNOWN)

    def codes_in(self, other: Labels) -> Ints:
        """For each of these labels, its code in `other`, or UNKNOWN."""
        if self == other:
            return np.arange(len(self), dtype=np.int32)
        return as_codes([other.codes.get(label, UNKNOWN) for label in self.codes])

    def extended(self, labels: Iterable[Hashable]) -> Labels:
        """These labels with the same codes, followed by the new ones among `labels`."""
        new = [label for label in dict.fromkeys(labels) if label not in self.codes]
        return Labels((*self.items, *new)) if new else self

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def __getitem__(self, code: int) -> Any:
        return self.items[code]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Labels) or len(self) != len(other):
            return False
        return self is other or self.items == other.items or self.codes == other.codes

    def __hash__(self) -> int:
        return len(self)

    def __str__(self) -> str:
        """For a message."""
        shown = ", ".join(f"{label!r:.60}" for label in self.items[:_SHOWN])
        return f"[{shown}]" if len(self) <= _SHOWN else f"[{shown} and {len(self) - _SHOWN:,} more]"

    def __repr__(self) -> str:
        return f"Labels({self.items!r})" if len(self) <= 20 else f"Labels(<{len(self):,} labels>)"


def as_labels(items: Iterable[Any]) -> Labels:
    return items if isinstance(items, Labels) else Labels(items)


def listed_actions(actions: Any) -> Labels:
    if isinstance(actions, str | bytes) or not isinstance(actions, Iterable):
        raise InputError(f"actions must be a list, such as ['left', 'right'], not {actions!r}.")
    # A set's order changes from one process to the next, and the same seed needs the same codes.
    return Labels(sorted(actions, key=repr) if isinstance(actions, set | frozenset) else actions)
