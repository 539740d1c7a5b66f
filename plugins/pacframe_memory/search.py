"""Scores automata on a corpus, and improves them until no change raises the evidence."""

from __future__ import annotations

import math

import numpy as np
from attrs import frozen

from pacframe import ANY, LOST, Automaton
from pacframe.arrays import Ints
from pacframe_memory.contexts import split_off_a_run
from pacframe_memory.corpus import Corpus
from pacframe_memory.evidence import Fit, load
from pacframe_memory.growing import VISITS_KEPT, grow
from pacframe_memory.repairing import repair
from pacframe_memory.rerouting import Undo

# Growth is greedy, so on little data it is tried with each of these; the evidence picks among the results.
RELUCTANCES = (1.5, 0.5, 2.5, 4.0)
_MAX_PASSES, _MAX_RUNS = 40, 4
_STALLED = 0.05  # a gain under this share of the way to the bar will not get there
_MAX_TREE_SLOTS = 1 << 22


@frozen(eq=False)
class Hypothesis:
    automaton: Automaton
    evidence: float
    fit: float  # the part of the evidence that is the data's
    states: int  # those that the data reach


@frozen(eq=False)
class Search:
    corpus: Corpus
    capacity: int  # the most states to consider
    depth: int  # of the futures that growth compares
    bar: float = -math.inf  # the evidence that a rival has to beat

    def scored(self, automaton: Automaton) -> Hypothesis:
        """The last observation as the state is one hypothesis named in advance, so its edges cost nothing."""
        _, size, data, structure = self._loaded(self.corpus.states_under(automaton))
        return Hypothesis(automaton, data if automaton.is_markov else data + structure, data, size - 1)

    def grown(self, reluctance: float = RELUCTANCES[0]) -> Hypothesis:
        text = self.corpus.text
        nodes = 2 * self.depth * min(len(text.symbol), self.capacity * VISITS_KEPT)
        trees = np.zeros((min(_MAX_TREE_SLOTS, 1 << (nodes + 64).bit_length()), 2), np.int64)
        return self._repaired(
            grow(text, Fit.empty(self.corpus, self.capacity + 1), trees, self.depth, reluctance)
        )

    def repaired(self, automaton: Automaton) -> Hypothesis:
        return self._repaired(self.corpus.states_under(automaton))

    def deepened(self, best: Hypothesis) -> Hypothesis:
        """Splits off runs of past steps, for as long as that pays once it is repaired."""
        for _ in range(_MAX_RUNS):
            fit, _, data, structure = self._loaded(self.corpus.states_under(best.automaton))
            needed = _STALLED * (self.bar - data - structure)
            scratch = Fit.empty(self.corpus, len(fit.incoming))
            if not split_off_a_run(self.corpus.text, fit, Undo.of(fit), scratch, needed):
                break
            rival = self._repaired(fit.state)
            if rival.evidence <= best.evidence:
                break
            best = rival
        return best

    def _loaded(self, states: Ints) -> tuple[Fit, int, float, float]:
        size = int(states.max()) + 1
        fit = Fit.empty(self.corpus, max(size, self.capacity + 1))
        return fit, size, *load(self.corpus.text, fit, states, size)

    def _repaired(self, states: Ints) -> Hypothesis:
        """Cheap passes until they find nothing, then one that looks ahead, and so on."""
        fit, _, data, structure = self._loaded(states)
        behind = self.bar - data - structure
        undo, scratch, look_ahead = Undo.of(fit), Fit.empty(self.corpus, len(fit.incoming)), False
        for _ in range(_MAX_PASSES):
            gain = repair(
                self.corpus.text, fit, undo, scratch, int(np.count_nonzero(fit.incoming)) + 1, look_ahead
            )
            behind -= gain
            stalled = gain <= max(0.0, _STALLED * behind)
            if look_ahead and stalled:
                break
            look_ahead = stalled
        return self.scored(_automaton(fit, self.corpus))


def _automaton(fit: Fit, corpus: Corpus) -> Automaton:
    """The fit's edges, each written as generally as the data allow, which also covers edges never seen."""
    text, episodes = corpus.text, corpus.episodes
    used = np.flatnonzero(fit.incoming)
    rows = np.append(0, used)
    row, symbol = np.nonzero((fit.counts[rows] > 0) & (text.observation >= 0))
    number = np.zeros(len(fit.incoming), np.int32)
    number[used] = np.arange(len(used))
    source, target, weight = row - 1, number[fit.target[rows[row], symbol]], fit.counts[rows[row], symbol]
    action, seen = text.action[symbol], text.observation[symbol]

    entries = fit.entries[used]
    default = np.where(entries.any(axis=0), entries.argmax(axis=0), LOST)
    initial = default.copy()
    initial[seen[source < 0]] = target[source < 0]
    edges = np.column_stack([source, action, seen, corpus.reward_class[symbol], target])[source >= 0]
    weight, covered, kept = weight[source >= 0], default[edges[:, 2]], []
    for wildcards in ([1, 3], [3], []):
        general = edges.copy()
        general[:, wildcards] = ANY
        group = np.unique(general[:, :4], axis=0, return_inverse=True)[1].ravel()
        by_weight = np.lexsort((-weight, group))
        busiest = by_weight[np.unique(group[by_weight], return_index=True)[1]]
        kept.append(general[busiest[edges[busiest, 4] != covered[busiest]]])
        covered = edges[busiest[group], 4]
    cuts = corpus.cuts if len(kept[-1]) else ()
    return Automaton(
        len(used), episodes.actions, episodes.observations, initial, default, np.concatenate(kept), cuts
    )
