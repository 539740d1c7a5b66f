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
        self._legal: dict[int, tuple[bytes | str, tuple[int, ...]]] = {}
        self._unrecorded: dict[int, Bools] = {}

    @property
    def active(self) -> bool:
        return self._mask is not None and self._mask() is not None

    def legal(self, seen: int) -> tuple[int, ...]:
        """The legal actions now, which must be the same at every visit to `seen`."""
        given, earlier = self._mask(), self._legal.get(seen)
        written = given.tobytes() if type(given) is np.ndarray else repr(given)
        if earlier is not None and earlier[0] == written:
            return earlier[1]
        mask = np.ones(self._actions, np.bool_) if given is None else np.array(given, np.bool_)
        if mask.shape != (self._actions,) or not mask.any():
            raise InputError(
                f"An action mask needs {self._actions} entries and a legal action, not {given!r}."
            )
        legal = tuple(np.flatnonzero(mask).tolist())
        known = self._table[seen] if self._table is not None and seen < len(self._table) else mask
        if (earlier is not None and earlier[1] != legal) or not (known.all() or np.array_equal(known, mask)):
            raise differing_masks(self._labels[seen])
        self._legal[seen], self._unrecorded[seen] = (written, legal), mask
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
