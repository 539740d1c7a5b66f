"""Labels as text, for files whose cells have no types."""

import ast
import json
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pacframe.labels import freeze, label_from_json, label_to_json

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_INTERPRETED = re.compile(r"[\s\d=+\-@'.,#$€£(＝＋－＠]|(true|false)\s*$", re.IGNORECASE)
# Data frames write an integer column with gaps as 3.0.
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
# As programs write a float, which 1.10, .5 and 12e3 are not.
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9])|(\.[0-9]*[1-9])?e[+-][0-9]{1,3})")
_TRUTHS = {spell(str(truth)): truth for truth in (False, True) for spell in (str, str.lower, str.upper)}
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:\w+\(([^()]*)\)|(True|False)_)")
_NUMPY_ARRAY = re.compile(r"\[(?:[][\s0-9.e+-]|True|False)*\]")
_GAP_IN_ARRAY = re.compile(r"(?<=[^\s[])\s+(?=[^\s\]])")


def spreadsheet_text(text: str) -> str:
    """`text`, behind an apostrophe where a spreadsheet would not keep it as text. `plain_text` undoes it."""
    return f"'{text}" if _INTERPRETED.match(text) else text


def plain_text(cell: str) -> str:
    return cell.removeprefix("'")


def label_to_text(label: Any) -> str:
    """Ordinary text as it is; any other label, and text that could pass for one, as JSON."""
    value = label_to_json(label)
    ordinary = isinstance(value, str) and value and value.isprintable() and value == value.strip()
    if ordinary and label_from_text(value) == value:
        return str(value)
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def label_from_text(text: str) -> Hashable:
    with suppress(ValueError, RecursionError):
        return label_from_json(json.loads(text))
    return text


def integer_in(text: str) -> int | None:
    """The integer that `text` spells plainly, as 7 and 7.0 do, and 007 and +7 do not."""
    match = _INTEGER.fullmatch(text)
    return int(match[1]) if match else None


def value_in(text: str) -> Hashable:
    """The number, truth value, bytes or collection that a CSV writer spells as `text`; otherwise `text`."""
    if text[:1].isalpha() and not text.startswith(("b'", 'b"')):
        return _TRUTHS.get(text, text)
    if (integer := integer_in(text)) is not None:
        return integer
    if _FLOAT.fullmatch(text) and Decimal(text) == Decimal(repr(float(text))):
        return float(text)
    if text.startswith(("(", "[", "{", "b")):
        source = _GAP_IN_ARRAY.sub(",", text) if _NUMPY_ARRAY.fullmatch(text) else text
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            value = freeze(ast.literal_eval(_NUMPY_SCALAR.sub(r"\1\2", source)))
            return value if isinstance(value, tuple | bytes) else text
    return text


def all_integers(texts: Iterable[str]) -> bool:
    """Whether these cells can be read as integers without two of them becoming one."""
    distinct = set(texts)
    numbers = set(map(integer_in, distinct))
    return None not in numbers and len(numbers) == len(distinct)
