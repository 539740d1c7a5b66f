"""Stands between the driver and the component under test, and records what passes."""

from __future__ import annotations

import io
from typing import Any

from pacframe.components import METHODS, needs_of
from pacframe.digests import digest
from pacframe.episodes import Episodes
from pacframe.errors import ComponentError
from pacframe.files.snapshot import read_snapshot, write_snapshot
from pacframe.protocols import Candidates, Planner, Request, State, View
from pacframe.testing.clauses import ConformanceError, Subject, require
from pacframe.testing.shapes import check_answer, leading_batches


def comparable(answer: Any) -> Any:
    """The answer with nothing lazy in it."""
    if isinstance(answer, Candidates):
        return leading_batches(answer)[0], answer.log_size, answer.slack, answer.estimates
    return answer


def _digests(view: View, played: Episodes | None) -> dict[str, str]:
    data = view.data
    parts = {
        "view.data": (data.counts, data.snapshot(), data.held_out),
        "view.model": view.learned,
        "view.candidates": comparable(view.proposed),
        "view.previous": view.previous and (view.previous.model, view.previous.policy),
        "played": played,
    }
    return {name: digest(part) for name, part in parts.items()}


class Spy:
    """With `inspects` it checks every call. With `resumes` each round begins as it would after a restart."""

    def __init__(self, subject: Subject, inspects: bool, resumes: bool) -> None:
        self._subject, self._inspects, self._resumes = subject, inspects, resumes
        self._component = subject.fresh()
        self.needs = needs_of(subject.kind, self._component)
        self.calls: list[tuple[View, Any]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._component, name)

    def _call(self, view: View, played: Episodes | None, *arguments: Any) -> Any:
        kind = self._subject.kind
        if self._resumes and played is None:
            self._component = self._subject.fresh()
        before = _digests(view, played) if self._inspects else {}
        answer = getattr(self._component, METHODS[kind])(view, *arguments)
        if self._inspects:
            after = _digests(view, played)
            require(
                before == after,
                "inputs-unchanged",
                f"It changed {' and '.join(name for name in before if before[name] != after[name])}.",
                "an in-place operation, such as `*=` or `sort`, on an array that it got. Copy it first.",
            )
            require(
                not isinstance(answer, Candidates)
                or digest(comparable(answer)) == digest(comparable(answer)),
                "same-order",
                "A second pass through the candidates gave other policies.",
                "`batches` shares a generator of random numbers, or an iterator, between its calls.",
            )
            check_answer(kind, answer, view)
        self.calls.append((view, answer))
        return answer

    def learn(self, view: View) -> Any:
        return self._call(view, None)

    def propose(self, view: View, planner: Planner) -> Candidates:
        """The driver gets only the first policy, since a class may be too large to go through."""
        first = next(iter(self._call(view, None, planner)))
        return Candidates.of([first])

    def advance(self, view: View, state: State, played: Episodes | None) -> Any:
        if self._resumes and played is None:
            _save_and_load(state)
        answer = self._call(view, played, state, played)
        if self._subject.kind == "evaluator" and played is not None and not len(played):
            require(
                not isinstance(answer, Request),
                "budget",
                "It asked for more after an empty batch, which means that the budget is spent.",
                "`if played is not None and not len(played)` is missing: answer with what is proven so far.",
            )
        return answer


def _save_and_load(state: State) -> None:
    file = io.BytesIO()
    try:
        write_snapshot(file, state)
    except (ComponentError, ValueError) as error:
        cause = "an object in `state`. Keep arrays, numbers, text, and lists and dicts of them."
        raise ConformanceError("resuming", str(error), cause) from error
    state.update(read_snapshot(file))
