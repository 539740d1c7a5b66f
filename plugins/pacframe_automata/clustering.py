"""The baseline of Ronca and De Giacomo's Appendix C, after Abadi and Brafman's S3M.

It judges each history by its own next outcomes, so a state at depth m is found only once some single history
of length m has been repeated many times.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import ClassVar

import numpy as np
from attrs import field, frozen, validators

from pacframe import Model, Need, View
from pacframe.arrays import Floats, Ints
from pacframe.limits import MAX_PAIRS, check_limit
from pacframe_automata.adact import Graph
from pacframe_automata.memory import memory_of
from pacframe_automata.strings import FIRST_SYMBOL, Strings, Traces


@frozen
class HistoryClustering:
    """Clusters single histories by their next outcome: the baseline whose cost is exponential in depth."""

    needs: ClassVar = {Need.HISTORIES}

    # A history that was continued fewer times than this is not judged.
    min_samples: int = field(default=100, validator=validators.ge(1))

    def learn(self, view: View) -> Model:
        episodes = view.data.episodes
        traces = Traces.of(episodes)
        return Model.from_automaton(memory_of(self._graph(traces, view.delta), traces, episodes), episodes)

    def _graph(self, traces: Traces, delta: float) -> Graph:
        strings, action = traces.strings, traces.symbols[:, 0]
        clusters, kinds = np.zeros((0, len(action))), np.zeros(0, np.int32)
        initial = np.full(len(strings.root_kinds), -1, np.int32)
        votes: Counter[tuple[int, int, int]] = Counter()
        # The commonest history first: (−size, a tie-breaker, parent's cluster, code or root, positions).
        order = count()
        queue = [(-len(at), next(order), -1, root, at) for root, at in _groups(strings.roots, strings.starts)]
        heapq.heapify(queue)
        while queue:
            _, _, parent, code, positions = heapq.heappop(queue)
            kind = (strings.root_kinds if parent < 0 else strings.kinds)[code]
            outcomes = np.bincount(strings.text[positions], minlength=len(action)).astype(np.float64)
            outcomes[:FIRST_SYMBOL] = 0
            if parent >= 0 and outcomes.sum() < self.min_samples:
                continue
            gaps = np.where(kinds == kind, _gaps(outcomes, clusters, action, delta), np.inf)
            cluster = int(gaps.argmin()) if gaps.min(initial=np.inf) <= 1 else len(clusters)
            if cluster == len(clusters):
                check_limit(clusters.size, MAX_PAIRS, "(cluster, symbol) pairs")
                clusters, kinds = np.vstack([clusters, 0 * outcomes]), np.append(kinds, kind)
            clusters[cluster] += outcomes
            if parent < 0:
                initial[code] = cluster
            else:
                votes[parent, code, cluster] += len(positions)
            for symbol, following in _continuations(strings, positions, self.min_samples):
                heapq.heappush(queue, (-len(following), next(order), cluster, symbol, following))
        winners = {edge[:2]: (*edge, weight) for edge, weight in reversed(votes.most_common())}
        return Graph(len(clusters), initial, np.array(list(winners.values()), np.int64).reshape(-1, 4))


def _groups(keys: Ints, values: Ints) -> Iterator[tuple[int, Ints]]:
    order = np.argsort(keys, kind="stable")
    distinct, first = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(values[order], first[1:]), strict=False)


def _continuations(strings: Strings, positions: Ints, least: int) -> Iterator[tuple[int, Ints]]:
    for code, following in _groups(strings.text[positions], positions + 1):
        if strings.kinds[code] >= 0 and len(following) >= least:
            yield code, following


def _gaps(outcomes: Floats, clusters: Floats, action: Ints, delta: float) -> Floats:
    """The largest difference in an outcome's frequency given its action, in units of Hoeffding's radius."""
    both = np.vstack([outcomes, clusters])
    tries = np.zeros((action.max() + 1, len(both)))
    np.add.at(tries, action, both.T)
    tries = tries[action].T.clip(min=1e-9)
    radii = np.sqrt(math.log(2 * len(action) / delta) / 2 * (1 / tries[0] + 1 / tries[1:]))
    frequencies = both / tries
    return np.asarray((np.abs(frequencies[1:] - frequencies[0]) / radii).max(axis=1))
