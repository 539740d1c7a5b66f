"""Learns which actions are legal under each observation, from a stepwise environment's `mask()`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pacframe.arrays import Bools
from pacframe.errors import InputError
from pacframe.protocols import Environment


def differing_masks(observation: object) -> InputError:
    return InputError(
        f"The action mask differs between two visits to the observation {observation!r}. "
        "It must depend on the observation alone: add it to the observation."
    )


class MaskWatcher:
    def __init__(self, environment: Environment, labels: Sequence[Hashable], known: Bools | None) -> None:
        """`labels` grows as observations are met. A row of `known` that allows all may be unvisited."""
        self._mask: Any = getattr(environment, "mask", None)
        self._labels, self._actions, self._table = labels, len(environment.spec.actions), known
        self._legal: dict[int, tuple[bytes, tuple[int, ...]]] = {}
        self._unrecorded: dict[int, Bools] = {}

    @property
    def active(self) -> bool:
        return self._mask is not None and self._mask() is not None

    def legal(self, seen: int) -> tuple[int, ...]:
        """The legal actions now, which must be the same at every visit to `seen`."""
        given = self._mask()
        mask = np.ones(self._actions, np.bool_) if given is None else np.asarray(given, np.bool_)
        if seen not in self._legal:
            if mask.shape != (self._actions,) or not mask.any():
                raise InputError(
                    f"An action mask needs {self._actions} entries and a legal action, not {given!r}."
                )
            known = self._table[seen] if self._table is not None and seen < len(self._table) else mask
            self._legal[seen] = (
                (mask if known.all() else known).tobytes(),
                tuple(np.flatnonzero(mask).tolist()),
            )
            self._unrecorded[seen] = mask.copy()
        expected, legal = self._legal[seen]
        if mask.tobytes() != expected:
            raise differing_masks(self._labels[seen])
        return legal

    def table(self) -> Bools | None:
        """A row for each label; the same object for as long as nothing changes."""
        if self._unrecorded or (self._table is not None and len(self._table) < len(self._labels)):
            table = np.ones((len(self._labels), self._actions), np.bool_)
            if self._table is not None:
                table[: len(self._table)] = self._table
            for seen, mask in self._unrecorded.items():
                table[seen] = mask
            self._table, self._unrecorded = table, {}
        return self._table
