"""A batch of episodes as flat arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import Factory, evolve, field, frozen

from pacframe.arrays import (
    UNKNOWN,
    Bools,
    Floats,
    Ints,
    as_codes,
    as_floats,
    as_offsets,
    offsets_of,
    segment_indices,
)
from pacframe.labels import Labels, as_labels, freeze

STEP_FIELDS = ("action", "observation", "reward")
EPISODE_FIELDS = ("first", "ending", "overruled")
_TAKEN_AT_ONCE = 1 << 20


class Ending(IntEnum):
    TERMINATED = 0  # by the environment; worth 0 from there on
    STOPPED = 1  # by the stop action
    HORIZON = 2  # at the length asked for, or where a log was truncated
    BUDGET = 3  # the steps or the time ran out
    UNSTATED = 4  # a log that does not say; read as terminated, which is then an assumption


@frozen(eq=False, repr=False)
class Episodes:
    """Episode `e` sees `first[e]`, then takes the steps `offsets[e]` up to `offsets[e + 1]`.

    Step `t` plays `action[t]`, earns `reward[t]` and then sees `observation[t]`, which is UNKNOWN where a
    log leaves out what followed its last row. Codes index `actions` and `observations`.
    """

    actions: Labels = field(converter=as_labels)
    observations: Labels = field(converter=as_labels)
    offsets: Ints = field(converter=as_offsets)
    first: Ints = field(converter=as_codes)
    action: Ints = field(converter=as_codes)
    observation: Ints = field(converter=as_codes)
    reward: Floats = field(converter=as_floats)
    ending: Ints = field(converter=as_codes)
    # The policy chose a masked action, and a random legal one was played in its place.
    overruled: Bools = Factory(lambda self: np.zeros(len(self.first), np.bool_), takes_self=True)
    # The legal actions under each observation; None where all are legal.
    masks: Bools | None = None

    @classmethod
    def empty(cls, actions: Labels, observations: Labels) -> Episodes:
        return cls(actions, observations, [0], [], [], [], [], [])

    @classmethod
    def from_lists(
        cls,
        episodes: Iterable[tuple[Any, Sequence[tuple[Any, Any, float]], bool]],
        actions: Iterable[Any] = (),
    ) -> Episodes:
        """From (first observation, [(action, observation, reward), ...], terminated), as labels."""
        episodes = list(episodes)
        steps = [step for _, episode_steps, _ in episodes for step in episode_steps]
        firsts = [freeze(first) for first, _, _ in episodes]
        played, seen = [freeze(step[0]) for step in steps], [freeze(step[1]) for step in steps]
        action_labels, observations = Labels(actions).extended(played), Labels().extended(firsts + seen)
        return cls(
            action_labels,
            observations,
            offsets_of([len(episode_steps) for _, episode_steps, _ in episodes]),
            [observations.codes[label] for label in firsts],
            [action_labels.codes[label] for label in played],
            [observations.codes[label] for label in seen],
            [step[2] for step in steps],
            [Ending.TERMINATED if terminated else Ending.HORIZON for _, _, terminated in episodes],
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Episodes]) -> Episodes:
        """Joins batches whose label tables each extend the one before."""
        if len(batches) == 1:
            return batches[0]
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(batch, name) for batch in batches])
            for name in STEP_FIELDS + EPISODE_FIELDS
        }
        lengths = np.concatenate([batch.lengths for batch in batches])
        return evolve(batches[-1], offsets=offsets_of(lengths), **joined)

    def __len__(self) -> int:
        return len(self.first)

    def __repr__(self) -> str:
        return f"Episodes({len(self):,} episodes, {self.steps:,} steps)"

    @property
    def steps(self) -> int:
        return len(self.action)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def terminated(self) -> Bools:
        return np.asarray((self.ending == Ending.TERMINATED) | (self.ending == Ending.UNSTATED))

    @property
    def terminal_steps(self) -> Ints:
        """The positions of the steps that terminated an episode."""
        return self.offsets[1:][self.terminated & (self.lengths > 0)] - 1

    @property
    def before(self) -> Ints:
        """What was seen before each step's action."""
        seen = np.roll(self.observation, 1)
        played = self.lengths > 0
        seen[self.offsets[:-1][played]] = self.first[played]
        return seen

    @property
    def step_numbers(self) -> Ints:
        """Each step's position in its episode."""
        return np.arange(self.steps) - np.repeat(self.offsets[:-1], self.lengths)

    def returns(self, discount: float = 1.0) -> Floats:
        from pacframe.kernels import discounted_sums

        return discounted_sums(self.reward, self.offsets, float(discount))

    def between(self, start: int, stop: int | None = None) -> Episodes:
        """Consecutive episodes, sharing this batch's memory."""
        offsets = self.offsets[start : None if stop is None else stop + 1]
        arrays = {name: getattr(self, name)[offsets[0] : offsets[-1]] for name in STEP_FIELDS}
        arrays |= {name: getattr(self, name)[start:stop] for name in EPISODE_FIELDS}
        return evolve(self, offsets=offsets - offsets[0], **arrays)

    def take(self, chosen: Ints) -> Episodes:
        offsets = offsets_of(self.lengths[chosen])
        arrays = {name: np.empty(offsets[-1], getattr(self, name).dtype) for name in STEP_FIELDS}
        # In parts, since the positions of all the steps would take as much memory as the steps themselves.
        cuts = np.unique(
            np.append(np.searchsorted(offsets, np.arange(0, offsets[-1], _TAKEN_AT_ONCE)), len(chosen))
        )
        for low, high in pairwise(cuts):
            positions = segment_indices(self.offsets, chosen[low:high])[0]
            for name in STEP_FIELDS:
                arrays[name][offsets[low] : offsets[high]] = getattr(self, name)[positions]
        return evolve(
            self, offsets=offsets, **arrays, **{name: getattr(self, name)[chosen] for name in EPISODE_FIELDS}
        )

    def recoded(self, actions: Labels, observations: Labels) -> Episodes:
        """The same episodes under other tables, which must hold every label used."""
        if self.actions == actions and self.observations == observations:
            return evolve(self, actions=actions, observations=observations)
        action_codes, codes = self.actions.codes_in(actions), self.observations.codes_in(observations)
        masks = None
        if self.masks is not None:
            masks = np.ones((len(observations), len(actions)), np.bool_)
            masks[np.ix_(codes, action_codes)] = self.masks
        codes = np.append(codes, np.int32(UNKNOWN))  # index −1, so UNKNOWN stays UNKNOWN
        return evolve(
            self,
            actions=actions,
            observations=observations,
            first=codes[self.first],
            action=action_codes[self.action],
            observation=codes[self.observation],
            masks=masks,
        )
