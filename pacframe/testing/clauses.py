"""What a check is, and how it fails."""

from __future__ import annotations

import copy
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import SkipTest

from attrs import field, frozen

from pacframe.components import is_factory, locate, make, name_of
from pacframe.errors import ComponentError

_CORE = Path(__file__).parents[1]


class ConformanceError(ComponentError, AssertionError):
    """A component broke the clause that `clause` names."""

    def __init__(self, clause: str, finding: str, cause: str) -> None:
        super().__init__(clause, finding, cause)
        self.clause, self.finding, self.cause = clause, finding, cause

    def __str__(self) -> str:
        return f"[{self.clause}] {self.finding} Likely cause: {self.cause}"


def require(holds: object, clause: str, finding: str, cause: str) -> None:
    if not holds:
        raise ConformanceError(clause, finding, cause)


@contextmanager
def trying(problem: str, clause: str, cause: str) -> Iterator[None]:
    """Names the problem in a failure, and counts any other exception against `clause`."""
    try:
        yield
    except SkipTest:
        raise
    except ConformanceError as error:
        raise ConformanceError(error.clause, f"On {problem}: {error.finding}", error.cause) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if _CORE not in Path(frame.filename).parents]
        place = f" at {Path(theirs[0].filename).name}:{theirs[0].lineno}" if theirs else ""
        finding = f"On {problem}: {type(error).__name__}{place}: {str(error).rstrip('.')}."
        raise ConformanceError(clause, finding, cause) from error


@frozen(eq=False)
class Subject:
    """The component under test."""

    kind: str
    choice: Any
    options: Mapping[str, Any]
    partners: Mapping[str, Any]
    repeats: int
    # What several checks read, so that it is computed once.
    shared: dict[str, Any] = field(factory=dict)

    def fresh(self) -> Any:
        """A component that has never been used."""
        component = make(self.kind, self.choice, self.options)
        return component if is_factory(locate(self.kind, self.choice)) else copy.deepcopy(component)


@frozen
class Clause:
    name: str
    demand: str
    test: Callable[[Subject], None]


@frozen
class Check:
    """Call it. It raises `ConformanceError`, or `unittest.SkipTest` where its clause cannot be tested."""

    subject: Subject
    clause: Clause

    def __str__(self) -> str:
        return f"{name_of(self.subject.choice)}-{self.clause.name}"

    def __call__(self) -> None:
        __tracebackhide__ = True
        try:
            self.clause.test(self.subject)
        except ConformanceError as error:
            if error.clause != self.clause.name:  # that clause's own check reports it
                raise SkipTest(f"It has to pass {error.clause!r} first.") from None
            raise
