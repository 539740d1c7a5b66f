"""AdaCT (Balle, Castro and Gavaldà 2013): grows a graph of safe states, one candidate edge at a time.

Each string waits at its first undefined edge, and moves on when that edge is defined; none is read twice.
"""

from __future__ import annotations

import numpy as np
from attrs import frozen

from pacframe.arrays import Ints
from pacframe.jit import kernel
from pacframe.limits import MAX_PAIRS, check_limit
from pacframe_automata.multisets import Multisets, grown
from pacframe_automata.strings import Strings

# The columns of the table of edges. Targets and strings count from 1, so that a new row is all zeros.
_TARGET, _WAITING, _LAST_STRING, _TAKEN = range(4)


@frozen(eq=False)
class Graph:
    size: int
    initial: Ints  # each root's state, or −1
    edges: Ints  # (source, code, target, how often it was taken)
    capped: bool = False  # a distinct candidate joined the nearest state, since n states existed


def adact(n: int, delta: float, strings: Strings) -> Graph:
    alphabet = strings.alphabet_size
    delta_0 = delta / (n * (n * alphabet + alphabet + 1))  # Ronca and De Giacomo, Table 2
    multisets, frontier = Multisets(strings), _Frontier(strings)
    safe: dict[int, Ints] = {}  # by kind
    capped = False
    while (candidate := frontier.take_largest()) is not None:
        members, kind = candidate
        multisets.set_candidate(members, frontier.positions[members])
        rivals = safe.get(kind, np.empty(0, np.int64))
        distances, thresholds = multisets.compare(rivals, delta_0)
        alike = distances <= thresholds
        if alike.any():
            target = rivals[np.where(alike, distances, np.inf).argmin()]
        elif multisets.safe >= n and len(rivals):
            target, capped = rivals[distances.argmin()], True
        else:
            target, safe[kind] = multisets.safe, np.append(rivals, multisets.safe)
            multisets.promote()
        frontier.define(members, int(target))
    return Graph(multisets.safe, frontier.initial, frontier.edges(), capped or multisets.safe > n)


class _Frontier:
    """The undefined edges, each with a linked list of the strings that wait there. Roots are edges too."""

    def __init__(self, strings: Strings) -> None:
        self._strings, self.positions = strings, strings.starts.copy()
        self._earlier = np.zeros(len(strings.starts), np.int32)
        self._table = np.zeros((1, 4, len(strings.kinds)), np.int32)
        self._largest = np.zeros(1, np.int32)  # in each state's row
        sizes = np.bincount(strings.roots, minlength=len(strings.root_kinds))
        self._at_root = np.split(np.argsort(strings.roots, kind="stable"), np.cumsum(sizes)[:-1])
        self._roots = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :].tolist()
        self.initial = np.full(len(sizes), -1, np.int32)
        self._taken = -1, 0  # (state, code), or (−1, root)

    def take_largest(self) -> tuple[Ints, int] | None:
        """The strings of the edge with the largest multiset, and its kind."""
        state = int(self._largest.argmax())
        if self._roots and len(self._at_root[self._roots[-1]]) >= self._largest[state]:
            self._taken = -1, (root := self._roots.pop())
            return self._at_root[root], int(self._strings.root_kinds[root])
        if not self._largest[state]:
            return None
        row = self._table[state]
        self._taken = state, (code := int(row[_WAITING].argmax()))
        members = _walk(self._earlier, int(row[_LAST_STRING, code]), int(row[_WAITING, code]))
        row[_WAITING, code] = 0
        self._largest[state] = row[_WAITING].max()
        return members, int(self._strings.kinds[code])

    def define(self, members: Ints, target: int) -> None:
        """Points the edge last taken to `target`, and moves its strings on."""
        state, code = self._taken
        if state < 0:
            self.initial[code] = target
        else:
            self._table[state, _TARGET, code] = target + 1
        if target == len(self._table):
            check_limit((target + 1) * len(self._strings.kinds), MAX_PAIRS, "(state, symbol) pairs")
            self._table, self._largest = grown(self._table, 2 * target), grown(self._largest, 2 * target)
        text, kinds = self._strings.text, self._strings.kinds
        _advance(text, kinds, members, target, self.positions, self._earlier, self._table, self._largest)

    def edges(self) -> Ints:
        """A symbol that leads nowhere, such as STOP, has the target −1."""
        source, code = np.nonzero(self._table[:, _TAKEN])
        target, taken = self._table[source, _TARGET, code] - 1, self._table[source, _TAKEN, code]
        return np.column_stack([source, code, target, taken])


@kernel
def _walk(earlier: Ints, last: int, size: int) -> Ints:
    members = np.empty(size, np.int64)
    for index in range(size):
        members[index] = last - 1
        last = earlier[last - 1]
    return members


@kernel
def _advance(
    text: Ints,
    kinds: Ints,
    members: Ints,
    start: int,
    positions: Ints,
    earlier: Ints,
    table: Ints,
    largest: Ints,
) -> None:
    for string in members:
        state, position = start, positions[string]
        while True:
            code = text[position]
            position += 1
            table[state, _TAKEN, code] += 1
            if not table[state, _TARGET, code]:
                break
            state = table[state, _TARGET, code] - 1
        if kinds[code] >= 0:
            positions[string], earlier[string] = position, table[state, _LAST_STRING, code]
            table[state, _LAST_STRING, code] = string + 1
            table[state, _WAITING, code] += 1
            largest[state] = max(largest[state], table[state, _WAITING, code])
