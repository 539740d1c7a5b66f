"""An automaton whose every edge is proven, given a declared distinguishability μ.

docs/guarantees.md, "Confirmed edges", has the proof. It grows outwards from the start. An edge collects one
uniformly explored suffix from each episode that reaches it wholly by confirmed edges. It then joins a state
whose own sample is too close to be μ away, or else founds a new one. Pooling every visit, as a learner does,
would confirm wrong automata.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from attrs import define, field

from pacframe import LOST, Automaton, Ending, Episodes, Labels
from pacframe.arrays import Bools, Floats, Ints
from pacframe.automaton import MAX_REWARD_VALUES
from pacframe_confidence.betting import share_of

_BEFORE_START = _PADDING = -1
Edge = tuple[int, int, int, float]  # source, action, observation, reward


def witness_length(distinguishability: float, actions: int) -> int:
    """A trace of L steps has a probability of at most A^−L, so a longer one cannot differ by μ."""
    return math.floor(math.log(1 / distinguishability, actions) + 1e-9)


@define
class Confirmed:
    """All fields are plain data, so an evaluator can keep them in its state."""

    distinguishability: float
    length: int
    delta: float
    edges: dict[Edge, int] = field(factory=dict)
    # Samples: how many suffixes each needs and has, how many of those were cut short, and each trace's count.
    references: list[dict[str, Any]] = field(factory=list)
    waiting: dict[Edge, dict[str, Any]] = field(factory=dict)
    rewards: list[float] = field(factory=list)
    depth: int = 0

    def automaton(self, actions: Labels, observations: Labels) -> Automaton:
        """Each reward on an edge has a class to itself. Every other edge is LOST, for good."""
        values = np.sort(self.rewards)
        cuts = np.union1d(values, np.nextafter(values, -np.inf))
        initial, rows = np.full(len(observations), LOST), []
        for (source, action, seen, reward), target in self.edges.items():
            if source == _BEFORE_START:
                initial[seen] = target
            else:
                rows.append((source, action, seen, np.searchsorted(cuts, reward), target))
        return Automaton(
            max(1, len(self.references)), actions, observations, initial, edges=rows, reward_cuts=cuts
        )

    def absorb(self, played: Episodes, automaton: Automaton, length: int) -> int:
        """Samples episodes of up to `length` steps that were uniform once lost; returns how many it took."""
        memory = automaton.trace(played)
        known_steps = np.diff(np.append(0, np.cumsum(memory >= 0))[played.offsets])
        # Whether a suffix fits is settled before it is played, so the choice cannot bias the sample.
        usable = np.flatnonzero((known_steps < played.lengths) & (known_steps + self.length <= length))
        depths, stop = known_steps[usable], played.offsets[1:][usable, np.newaxis]
        at = played.offsets[usable] + depths
        edges = np.column_stack(
            [column[at - 1] for column in (memory, played.action, played.observation, played.reward)]
        )
        edges[depths == 0] = _BEFORE_START, 0, 0, 0
        edges[depths == 0, 2] = played.first[usable[depths == 0]]

        positions = at[:, np.newaxis] + np.arange(self.length)
        inside, ends = positions < stop, (positions == stop - 1) & played.terminated[usable, np.newaxis]
        steps = [
            column[np.minimum(positions, stop - 1)]
            for column in (played.action, played.observation, played.reward)
        ]
        # Adding 0 turns −0 into 0, so that equal steps have equal bytes.
        suffixes = np.where(inside[..., np.newaxis], np.stack([*steps, ends], axis=-1) + 0.0, _PADDING)
        cut = (played.ending[usable] == Ending.BUDGET) & ~inside[:, -1]

        members = defaultdict(list)
        for index, edge in enumerate(map(tuple, edges.tolist())):
            members[edge].append(index)
        taken = 0
        for (source, action, seen, reward), own in members.items():
            if reward not in self.rewards and len(self.rewards) < MAX_REWARD_VALUES:
                self.rewards.append(reward)
            if reward in self.rewards:
                taken += self._extend(
                    (int(source), int(action), int(seen), reward), suffixes[own], cut[own], depths[own]
                )
        return taken

    def _extend(self, edge: Edge, suffixes: Floats, cut: Bools, depths: Ints) -> int:
        if edge not in self.waiting:
            # Lemma 6: with this many, every trace's frequency is within μ/3 of its probability.
            share = share_of(len(self.edges) + len(self.waiting) + 1)
            spread = math.sqrt(self.length) + math.sqrt(math.log(1 / (self.delta * share)) / 2)
            needed = math.ceil((3 * spread / self.distinguishability) ** 2)
            self.waiting[edge] = {"needed": needed, "size": 0, "cut": 0, "traces": {}}
        sample = self.waiting[edge]
        taken: int = min(len(suffixes), sample["needed"] - sample["size"])
        sample["size"] += taken
        sample["cut"] += int(cut[:taken].sum())
        for suffix, count in Counter(map(bytes, suffixes[:taken].reshape(taken, -1))).items():
            trace: tuple[float, ...] = ()
            for step in np.frombuffer(suffix).reshape(self.length, -1).tolist():
                if step[0] != _PADDING:
                    trace += tuple(step)
                    sample["traces"][trace] = sample["traces"].get(trace, 0) + count
        if sample["size"] == sample["needed"]:
            self.edges[edge] = self._state_for(self.waiting.pop(edge))
            self.depth = max(self.depth, int(depths.min()))
        return taken

    def _state_for(self, sample: dict[str, Any]) -> int:
        for state, reference in enumerate(self.references):
            if _distance(sample, reference) < self.distinguishability / 3:
                return state
        self.references.append(sample)
        return len(self.references) - 1


def _distance(one: dict[str, Any], other: dict[str, Any]) -> float:
    """The largest difference in a trace's frequency, whatever the cut suffixes would have shown."""
    differences = (
        abs(one["traces"].get(trace, 0) / one["size"] - other["traces"].get(trace, 0) / other["size"])
        for trace in one["traces"].keys() | other["traces"].keys()
    )
    return float(max(differences, default=0.0) + one["cut"] / one["size"] + other["cut"] / other["size"])
