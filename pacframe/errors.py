"""The exceptions that pacframe raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pacframe.result import Result


class PacframeError(Exception):
    """The base of every error whose message is meant for the user."""


class InputError(PacframeError, ValueError):
    """An option, a file or a model cannot be used. If that cuts play short, `result` is the best so far."""

    result: Result | None = None


class UnusableValue(InputError):
    """A value cannot be an observation, an action or a reward. A run can go on after such a reply."""


class LimitError(InputError):
    """Input is past a limit of docs/limits.md. Raised in a run, it ends the run with its best result."""


class DeclarationError(InputError):
    """The data contradict a declared fact, so no certificate can rest on it."""


class ComponentError(PacframeError):
    """A component broke its protocol."""


class WriteError(PacframeError, OSError):
    """A file could not be written; the files that were there are whole."""


class EnvironmentFailed(PacframeError):
    """The user's environment raised; `result` is the best one so far."""

    result: Result | None = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run; `result` is the best one so far."""

    result: Result | None = None


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    choices = sorted(known)
    close = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Known: {', '.join(choices) or 'none'}.")
