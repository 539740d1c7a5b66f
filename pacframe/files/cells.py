"""Labels as text, for files whose cells have no types."""

import json
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

from pacframe.labels import label_from_json, label_to_json

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_INTERPRETED = re.compile(r"[\s\d=+\-@'.,#$€£(＝＋－＠]|(true|false)\s*$", re.IGNORECASE)
# Data frames write an integer column with gaps as 3.0.
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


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


def all_integers(texts: Iterable[str]) -> bool:
    """Whether these cells can be read as integers without two of them becoming one."""
    distinct = set(texts)
    numbers = set(map(integer_in, distinct))
    return None not in numbers and len(numbers) == len(distinct)
