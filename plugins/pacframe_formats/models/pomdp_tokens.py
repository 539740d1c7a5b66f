"""The words of a Cassandra .pomdp file, each with its line."""

import math
import re
from collections import deque
from collections.abc import Iterator

from pacframe import InputError

_SECTIONS = frozenset({"discount", "values", "states", "actions", "observations", "start", "T", "O", "R"})


class Tokens:
    def __init__(self, text: str) -> None:
        self._rest = self._scan(text)
        self._ahead: deque[tuple[int, str]] = deque()
        self.line = 1

    @staticmethod
    def _scan(text: str) -> Iterator[tuple[int, str]]:
        line = 1
        for match in re.finditer(r"\n|#[^\n]*|:|[^\s:#]+", text):
            if match[0] == "\n":
                line += 1
            elif match[0][0] != "#":
                yield line, match[0]

    def peek(self, distance: int = 0) -> str:
        """Empty at the end of the file."""
        while len(self._ahead) <= distance:
            self._ahead.append(next(self._rest, (0, "")))
        return self._ahead[distance][1]

    def take(self, wanted: str) -> str:
        if not self.peek():
            raise self.error(f"the file ends where {wanted} should be")
        self.line, word = self._ahead.popleft()
        return word

    def skip(self, word: str) -> bool:
        """Takes the next word if it is this one."""
        return self.peek() == word and bool(self.take(word))

    def at_section(self) -> bool:
        return not self.peek() or (self.peek() in _SECTIONS and self.peek(1) in (":", "include", "exclude"))

    def section(self) -> list[str]:
        """The words up to the next section."""
        words = []
        while not self.at_section():
            words.append(self.take("a word"))
        return words

    def number(self, word: str | None = None, probability: bool = False) -> float:
        wanted = "a probability" if probability else "a number"
        word = word or self.take(wanted)
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not (0 <= value <= 1 if probability else math.isfinite(value)):
            raise self.error(f"{word!r} stands where {wanted} should be")
        return value

    def error(self, problem: str) -> InputError:
        return InputError(f"On line {self.line}, {problem}.")
