"""Learns which actions are legal under each observation, and keeps a returned policy to them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from pacframe.arrays import Bools, Ints
from pacframe.automaton import Automaton
from pacframe.errors import InputError
from pacframe.policy import Policy
from pacframe.protocols import Environment


def differing_masks(observation: object) -> InputError:
    return InputError(
        f"The action mask differs between two visits to the observation {observation!r}. "
        "It must depend on the observation alone: add it to the observation."
    )


def entrances(automaton: Automaton) -> tuple[Ints, Ints]:
    """Each observation that can lead to a state, and that state."""
    codes, edges = np.arange(len(automaton.initial)), automaton.edges
    seen = np.concatenate([codes, codes, edges[:, 2]])
    states = np.concatenate([automaton.initial, automaton.default, edges[:, -1]])
    return seen[states >= 0], states[states >= 0]


def made_legal(policy: Policy, masks: Bools | None) -> Policy:
    """Replaces each action that is masked under every observation that leads to its state.

    A lower bound counts a masked action as the worst that could follow, so it holds for any replacement.
    """
    if masks is None:
        return policy
    seen, states = entrances(policy.automaton)
    allowed = np.zeros((policy.automaton.size, masks.shape[1]), np.int64)
    np.add.at(allowed, states, masks[seen])
    illegal = (
        (allowed[np.arange(len(allowed)), policy.table] == 0) & allowed.any(axis=1) & (policy.table >= 0)
    )
    if not illegal.any():
        return policy
    return evolve(policy, table=np.where(illegal, allowed.argmax(axis=1), policy.table))


class MaskWatcher:
    def __init__(self, environment: Environment, labels: Sequence[Hashable], known: Bools | None) -> None:
        """`labels` grows as observations are met. A row of `known` that allows all may be unvisited."""
        self._labels, self._actions, self._table = labels, len(environment.spec.actions), known
        self._legal: dict[int, tuple[bytes | str, tuple[int, ...]]] = {}
        self._unrecorded: dict[int, Bools] = {}

    @property
    def active(self) -> bool:
        """Whether any mask has been given."""
        return self._table is not None or bool(self._legal)

    def legal(self, seen: int, given: Any, step: int) -> tuple[int, ...]:
        """The legal actions now, which must be the same at every visit to `seen`."""
        earlier = self._legal.get(seen)
        if given is None and step == 0:  # some environments give masks with their steps only
            return earlier[1] if earlier else tuple(np.flatnonzero(self._known(seen)).tolist())
        written = given.tobytes() if type(given) is np.ndarray else repr(given)
        if earlier is not None and earlier[0] == written:
            return earlier[1]
        mask = np.ones(self._actions, np.bool_) if given is None else np.array(given, np.bool_)
        if mask.shape != (self._actions,) or not mask.any():
            raise InputError(
                f"An action mask needs {self._actions} entries and a legal action, not {given!r}."
            )
        legal = tuple(np.flatnonzero(mask).tolist())
        known = self._known(seen)
        if (earlier is not None and earlier[1] != legal) or not (known.all() or np.array_equal(known, mask)):
            raise differing_masks(self._labels[seen])
        self._legal[seen], self._unrecorded[seen] = (written, legal), mask
        return legal

    def _known(self, seen: int) -> Bools:
        if self._table is None or seen >= len(self._table):
            return np.ones(self._actions, np.bool_)
        return np.asarray(self._table[seen])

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
