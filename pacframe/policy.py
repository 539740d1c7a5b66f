"""A policy: an automaton for its memory, and an action for each memory and step."""

from __future__ import annotations

import hashlib
import logging
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from pacframe.arrays import RANDOM, UNKNOWN, Ints, as_codes, as_offsets
from pacframe.automaton import Automaton
from pacframe.display import Displayable
from pacframe.errors import InputError
from pacframe.labels import Labels, freeze
from pacframe.limits import MAX_ACTIONS

NAME_COLUMNS = "To name the columns, use Policy.from_table(actions, observations)."


@lru_cache(maxsize=64)
def _numbered(actions: int, states: int) -> Automaton:
    return Automaton.markov(Labels(range(actions)), Labels(range(states)))


@frozen(eq=False, slots=False, repr=False)
class Policy(Displayable):
    """Plays `table[k, memory]` from step `starts[k]` until the next run begins; the last run never ends.

    A policy holds no state. A history that has left the automaton plays `fallback`.
    """

    automaton: Automaton
    table: Ints = field(converter=as_codes)
    starts: Ints = field(default=(0,), converter=as_offsets)
    fallback: int = 0

    @classmethod
    def from_steps(cls, automaton: Automaton, actions: Ints, fallback: int = 0) -> Policy:
        """From action codes of shape (states,) or (steps, states), stored by runs."""
        table = np.atleast_2d(actions)
        starts = np.flatnonzero(np.append(True, (table[1:] != table[:-1]).any(axis=1)))
        return cls(automaton, table[starts], starts, fallback)

    @classmethod
    def from_table(cls, actions: Any, observations: Iterable[Any] | None = None) -> Policy:
        """A Markov policy from actions of shape (S,) or (H, S); observations are 0 to S − 1 unless given."""
        try:
            table = np.asarray(actions)
        except ValueError:
            raise InputError("A policy's table needs rows of equal length.") from None
        if table.ndim not in (1, 2) or not table.size:
            raise InputError(f"A policy's table has shape (S,) or (H, S), not {table.shape}.")
        states = np.size(table, -1)
        if table.dtype.kind == "f":
            if not (np.isfinite(table).all() and (table == table.round()).all()):
                raise InputError("A policy's table holds actions, not fractions or probabilities.")
            table = table.astype(np.int64)
        if table.dtype.kind in "iu" and table.min() >= 0 and table.max() < MAX_ACTIONS:
            automaton = _numbered(int(table.max()) + 1, states)
        else:
            labels, codes = np.unique(table, return_inverse=True)
            table = codes.reshape(table.shape)
            automaton = Automaton.markov(Labels(labels.tolist()), Labels(range(states)))
        if observations is not None:
            automaton = evolve(automaton, observations=Labels(observations))
            if len(automaton.observations.codes) != automaton.size:
                raise InputError(f"The table has {automaton.size} columns; give as many observations.")
        return cls.from_steps(automaton, table, fallback=int(table.min()))

    @classmethod
    def constant(cls, actions: Labels, observations: Labels, action: int = RANDOM) -> Policy:
        """One action code after every history; by default, the uniformly random policy."""
        nowhere = np.zeros(len(observations), np.int32)
        return cls(Automaton(1, actions, observations, nowhere, nowhere), [[action]], fallback=action)

    def __repr__(self) -> str:
        kind = "stationary" if len(self.starts) == 1 else "time-dependent"
        return f"Policy({self.automaton.size:,} states, {kind})"

    @property
    def is_random(self) -> bool:
        """Whether it leaves some action to chance, as only an exploring policy does."""
        return bool(self.table.min(initial=self.fallback) == RANDOM)

    @property
    def is_plain_table(self) -> bool:
        """Whether it has a column for each observation, numbered from 0."""
        return self.automaton.is_markov and self.automaton.observations.items == range(self.automaton.size)

    def check_columns(self, observations: Labels) -> None:
        """Refuses a plain table that was written for other observations than these."""
        own = self.automaton.observations
        if self.is_plain_table and (
            len(own) != len(observations) or _by_position(own, observations).codes_in(observations).min() < 0
        ):
            raise InputError(
                f"The table has a column for each observation from 0 to {len(own) - 1}, but the environment "
                f"has {observations}. {NAME_COLUMNS}"
            )

    def start(self, observation: Any) -> int:
        """The memory after an episode's first observation."""
        return self.automaton.begin(self._code(observation))

    def action(self, memory: int, step: int = 0) -> Any:
        if step < 0:
            raise InputError(f"Steps count from 0, so {step} is not one.")
        code = self.table[bisect_right(self.starts, step) - 1, memory] if memory >= 0 else self.fallback
        if code == RANDOM:
            raise InputError("This exploring policy draws its action at random here, so it has none to give.")
        return self.automaton.actions[int(code)]

    def advance(self, memory: int, action: Any, observation: Any, reward: float = 0.0) -> int:
        automaton = self.automaton
        return automaton.follow(memory, automaton.actions.code(action), self._code(observation), reward)

    def _code(self, observation: Any) -> int:
        """CSV has no types, so a policy from a log may know 7 where the environment shows "7"."""
        code = self.automaton.observations.code(observation)
        if code == UNKNOWN and (spelling := _spelling(observation)) in self._unwarned:
            logging.getLogger("pacframe").warning(
                "The policy knows the observation %r, but not %r, which it treats as never seen.",
                self._unwarned.pop(spelling),
                observation,
            )
        return code

    @cached_property
    def _unwarned(self) -> dict[str, Any]:
        return {_spelling(label): label for label in self.automaton.observations}

    def agent(self) -> Agent:
        return Agent(self)

    def save(self, path: str | Path) -> None:
        from pacframe.files.policy import save_policy

        save_policy(self, Path(path))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal policies under the same label tables."""
        parts = self.automaton.fingerprint.encode(), self.table.tobytes(), self.starts.tobytes()
        return hashlib.blake2b(b"".join(parts) + str(self.fallback).encode(), digest_size=16).hexdigest()

    def recoded(self, actions: Labels, observations: Labels) -> Policy:
        """The same policy under an environment's label tables."""
        own = self.automaton
        if own.actions == actions and own.observations == observations:
            return self
        own = evolve(
            own,
            actions=_by_position(own.actions, actions),
            observations=_by_position(own.observations, observations),
        )
        codes = own.actions.codes_in(actions)
        for used in np.unique(self.table).tolist():
            if used != RANDOM and codes[used] < 0:
                raise InputError(f"The policy plays {own.actions[used]!r}, which is not among {actions}.")
        if observations and own.observations and (own.observations.codes_in(observations) < 0).all():
            raise InputError(f"The policy knows {own.observations}, and the environment {observations}.")
        codes = np.append(codes.clip(min=0), RANDOM)
        return Policy(
            own.recoded(actions, observations), codes[self.table], self.starts, int(codes[self.fallback])
        )


def _spelling(label: Any) -> str:
    return str(freeze(label)).casefold()


def _by_position(own: Labels, theirs: Labels) -> Labels:
    """A table of plain numbers, where the environment has names, counts through those names."""
    numbered = own.items == range(len(own)) and len(own) <= len(theirs)
    if numbered and not any(isinstance(label, int | np.integer) for label in theirs):
        return Labels(theirs.items[: len(own)])
    return own


class Agent:
    """Runs a policy in your own loop: `reset` gives an episode's first action, and `step` each later one."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.memory: int | None = None
        self.steps = 0

    def reset(self, observation: Any) -> Any:
        self.memory, self.steps = self.policy.start(observation), 0
        return self.policy.action(self.memory, 0)

    def step(self, observation: Any, reward: float = 0.0) -> Any:
        if self.memory is None:
            raise InputError("Call reset with the first observation before step.")
        played = self.policy.action(self.memory, self.steps)
        self.memory = self.policy.advance(self.memory, played, observation, reward)
        self.steps += 1
        return self.policy.action(self.memory, self.steps)
