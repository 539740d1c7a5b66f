"""Tells a run's continuation from another run, and says how the two differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pacframe.errors import InputError


class Identity(NamedTuple):
    exact: dict[str, str]
    wording: dict[str, list[str]]  # each fact in parts, for a person; a checkpoint may lack it

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> Identity:
        exact = {key: repr(value) for key, value in facts.items()}
        return cls(exact, {key: list(_parts(key, value)) for key, value in facts.items()})

    def check_same(self, saved: Identity) -> None:
        for key, value in self.exact.items():
            if saved.exact.get(key) != value:
                before, now = saved.wording.get(key), self.wording[key]
                if before is None or set(before) == set(now):
                    before, now = [str(saved.exact.get(key))], [value]
                raise InputError(
                    f"Cannot resume: {key} changed from {_only_in(before, now)} to {_only_in(now, before)}. "
                    "Only epsilon, the budgets and workers may change."
                )


def _parts(key: str, value: Any) -> Iterator[str]:
    if key == "components":
        for _, name, options, version in value:
            yield f"{name} {version or ''}".strip()
            yield from (f"{name}.{part}" for part in _parts("options", options))
    elif isinstance(value, Mapping):
        yield from (f"{name}={entry}" for name, entry in value.items())
    elif value is not None:
        yield str(value)


def _only_in(parts: list[str], others: list[str]) -> str:
    return ", ".join(part for part in parts if part not in others) or "unset"
