"""The memory that turns a history into a state."""

from __future__ import annotations

import hashlib
from bisect import bisect_left
from functools import cached_property

import numpy as np
from attrs import Factory, evolve, field, frozen

from pacframe.arrays import ANY, LOST, Floats, Ints, as_codes, as_floats
from pacframe.episodes import Episodes
from pacframe.labels import Labels, as_labels

MAX_REWARD_VALUES = 16
_QUANTILE_CLASSES = 4


def reward_cuts_for(rewards: Floats) -> Floats:
    """Cuts that give each reward its own class or, where rewards take many values, each quartile."""
    values = np.unique(rewards[:: 1 + len(rewards) // 4096])
    if len(values) <= MAX_REWARD_VALUES:  # the sample may have missed rare values
        values = np.union1d(values, rewards[~np.isin(rewards, values)])
    if len(values) <= MAX_REWARD_VALUES:
        return as_floats((values[1:] + values[:-1]) / 2)
    return as_floats(np.unique(np.quantile(rewards, np.arange(1, _QUANTILE_CLASSES) / _QUANTILE_CLASSES)))


def _as_edges(edges: object) -> Ints:
    return as_codes(edges).reshape(-1, 5)


@frozen(eq=False, slots=False, repr=False)
class Automaton:
    """A deterministic memory with states 0 to `size` − 1, defined for every history.

    An episode begins in `initial[observation]`. A step follows the most specific row of `edges`,
    (source, action, observation, reward class, target), where the class, or both the action and the class,
    may be ANY. Without one it goes to `default[observation]`. Any of these may be LOST. A reward's class
    is the number of `reward_cuts` below it.
    """

    size: int
    actions: Labels = field(converter=as_labels)
    observations: Labels = field(converter=as_labels)
    initial: Ints = field(converter=as_codes)
    default: Ints = field(
        default=Factory(lambda self: np.full(len(self.observations), LOST), takes_self=True),
        converter=as_codes,
    )
    edges: Ints = field(default=(), converter=_as_edges)
    reward_cuts: Floats = field(default=(), converter=as_floats)

    @classmethod
    def markov(cls, actions: Labels, observations: Labels) -> Automaton:
        """The memory whose state is the last observation."""
        identity = np.arange(len(observations), dtype=np.int32)
        return cls(len(observations), actions, observations, identity, identity)

    def __repr__(self) -> str:
        return f"Automaton({self.size:,} states, {len(self.edges):,} edges)"

    @cached_property
    def is_markov(self) -> bool:
        identity = np.arange(self.size)
        same = np.array_equal(self.initial, identity) and np.array_equal(self.default, identity)
        return same and not len(self.edges)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal automata under the same label tables."""
        digest = hashlib.blake2b(
            repr((self.size, len(self.initial), len(self.edges))).encode(), digest_size=16
        )
        for array in (self.initial, self.default, self.edges, self.reward_cuts):
            digest.update(array.tobytes())
        return digest.hexdigest()

    @cached_property
    def table(self) -> Ints:
        """This automaton as `pacframe.kernels.follow` reads it."""
        from pacframe.kernels import pack

        return pack(self.initial, self.default, self.edges, len(self.actions), len(self.reward_cuts) + 1)

    @cached_property
    def _targets(self) -> dict[tuple[int, ...], int]:
        return {tuple(edge[:4]): edge[4] for edge in self.edges.tolist()}

    def begin(self, observation: int) -> int:
        return int(self.initial[observation]) if 0 <= observation < len(self.initial) else LOST

    def begin_all(self, observations: int) -> Ints:
        """`begin` for each code of a table that may have grown."""
        return np.pad(self.initial, (0, max(0, observations - len(self.initial))), constant_values=LOST)[
            :observations
        ]

    def follow(self, memory: int, action: int, observation: int, reward: float) -> int:
        """As `pacframe.kernels.follow`, so that running a saved policy needs no compiler."""
        if not 0 <= observation < len(self.default):
            return LOST
        if targets := self._targets:
            paid = bisect_left(self.reward_cuts, reward)
            for played, earned in ((action, paid), (action, ANY), (ANY, ANY)):
                if (target := targets.get((memory, played, observation, earned))) is not None:
                    return target
        return int(self.default[observation])

    def trace(self, episodes: Episodes) -> Ints:
        """The memory before each step."""
        from pacframe.kernels import trace

        steps = episodes.action, episodes.observation, episodes.reward
        return trace(self.table, self.reward_cuts, episodes.offsets, episodes.first, *steps)

    def recoded(self, actions: Labels, observations: Labels) -> Automaton:
        """The same memory under other label tables; what they lack is dropped."""
        if self.actions == actions and self.observations == observations:
            return self
        own_codes = observations.codes_in(self.observations)
        edges = self.edges.copy()
        edges[:, 1] = np.append(self.actions.codes_in(actions), ANY)[edges[:, 1]]
        edges[:, 2] = self.observations.codes_in(observations)[edges[:, 2]]
        possible = (edges[:, 2] >= 0) & ((edges[:, 1] >= 0) | (self.edges[:, 1] == ANY))
        return evolve(
            self,
            actions=actions,
            observations=observations,
            initial=np.append(self.initial, LOST)[own_codes],
            default=np.append(self.default, LOST)[own_codes],
            edges=edges[possible],
        )
