"""How often each outcome followed each (state, action), seen through an automaton."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from attrs import frozen

from pacframe.arrays import Bools, Floats, Ints, offsets_of
from pacframe.automaton import Automaton
from pacframe.episodes import Episodes
from pacframe.limits import MAX_OUTCOMES, check_limit

# Negative, zero and positive rewards: classes that are fixed before any data are seen.
SIGN_CUTS = np.array([-np.finfo(np.float64).tiny, 0.0])


@frozen(eq=False, slots=False)
class Counts:
    """One row for each distinct outcome, sorted, so that a pair's rows and a group's rows are adjacent.

    `keys` holds (state, action, group, observation, successor); the group is twice the reward's class under
    `class_cuts`, plus 1 if the step terminated. `moments` holds the number of steps, and the sum, the sum of
    squares, the least and the greatest of their rewards, so that its size does not grow with the data.
    """

    automaton: Automaton
    class_cuts: Floats
    keys: Ints
    moments: Floats
    starts: Floats  # how often each observation came first
    masks: Bools | None = None

    @classmethod
    def of(cls, episodes: Episodes, automaton: Automaton, class_cuts: Floats = SIGN_CUTS) -> Counts:
        from pacframe.kernels import tally

        class_cuts = np.union1d(class_cuts, automaton.reward_cuts)
        capacity, used = 1 << min(episodes.steps, 8 * automaton.size * len(episodes.actions)).bit_length(), -1
        while used < 0:
            keys, moments = np.empty((capacity, 5), np.int32), np.zeros((capacity, 5))
            used = tally(
                automaton.table,
                automaton.reward_cuts,
                class_cuts,
                episodes.offsets,
                episodes.first,
                episodes.action,
                episodes.observation,
                episodes.reward,
                episodes.terminated,
                np.full(2 * capacity, -1, np.int32),
                keys,
                moments,
            )
            capacity *= 8
        order = _sorting_order(keys[:used])
        starts = np.bincount(episodes.first, minlength=len(episodes.observations)).astype(np.float64)
        return cls(automaton, class_cuts, keys[order], moments[order], starts, episodes.masks)

    def __add__(self, later: Counts) -> Counts:
        """Both sets of counts; `later` may know more observations."""
        keys, moments = np.concatenate([self.keys, later.keys]), np.concatenate([self.moments, later.moments])
        if len(keys):
            order = _sorting_order(keys)
            keys, moments = keys[order], moments[order]
            heads = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
            sums = np.add.reduceat(moments[:, :3], heads)
            extremes = np.minimum.reduceat(moments[:, 3], heads), np.maximum.reduceat(moments[:, 4], heads)
            keys, moments = keys[heads], np.column_stack([sums, *extremes])
        check_limit(len(keys), MAX_OUTCOMES, "distinct outcomes")
        starts = later.starts.copy()
        starts[: len(self.starts)] += self.starts
        return Counts(later.automaton, later.class_cuts, keys, moments, starts, later.masks)

    @property
    def shape(self) -> tuple[int, int]:
        return self.automaton.size, len(self.automaton.actions)

    @cached_property
    def pair(self) -> Ints:
        """Each row's state · A + action."""
        return self.keys[:, 0].astype(np.int64) * self.shape[1] + self.keys[:, 1]

    @cached_property
    def offsets(self) -> Ints:
        """Pair p has the rows `offsets[p]` up to `offsets[p + 1]`."""
        return offsets_of(np.bincount(self.pair, minlength=self.shape[0] * self.shape[1]))

    @cached_property
    def visits(self) -> Floats:
        """The steps taken from each (state, action)."""
        visits = np.bincount(self.pair, self.moments[:, 0], self.shape[0] * self.shape[1])
        return visits.astype(np.float64).reshape(self.shape)

    @cached_property
    def start_states(self) -> Ints:
        """The state that each first observation leads to."""
        return self.automaton.begin_all(len(self.starts))

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """States, each beside an observation that was seen to lead to it."""
        firsts = np.flatnonzero(self.starts)
        states = np.concatenate([self.keys[:, 4], self.start_states[firsts]])
        return states[states >= 0], np.concatenate([self.keys[:, 3], firsts])[states >= 0]

    @cached_property
    def legal(self) -> Bools:
        """The actions that are legal in each state, under every observation that led to it."""
        legal = np.ones(self.shape, np.bool_)
        if self.masks is not None:
            states, observations = self.entries
            np.logical_and.at(legal, states, self.masks[observations])
            legal[~legal.any(axis=1)] = True
        return legal


def _sorting_order(keys: Ints) -> Ints:
    lowest = keys.min(axis=0, initial=0)
    sizes = keys.max(axis=0, initial=0) - lowest + 1
    if np.prod(sizes, dtype=np.float64) >= 2**62:
        return np.lexsort(keys.T[::-1])
    # A stable sort is quick on the two sorted runs that a sum has.
    return np.argsort(np.ravel_multi_index(tuple((keys - lowest).T), sizes), kind="stable")
