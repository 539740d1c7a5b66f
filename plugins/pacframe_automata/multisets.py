"""AdaCT's multisets of suffixes, and its test.

Two multisets are distinct when some prefix differs in frequency by more than
√(2/min(m_u, m_v) · ln(8·(s_u + s_v)/δ₀)), where m counts strings and s their prefixes. Where a time limit
cuts strings off, a prefix's m counts only the strings that had room for it.

A multiset is a run of positions in the text. It becomes a prefix tree by being sorted in place, a symbol at
a time, and only as deep as some comparison needs.
"""

import math

import numpy as np

from pacframe.arrays import Floats, Ints
from pacframe.jit import inlined, kernel
from pacframe_automata.strings import CUT, STOP, Strings

_POSITION, _SORTED_DEPTH = 0, 1


class Multisets:
    """The safe states' multisets, followed by one candidate's."""

    def __init__(self, strings: Strings) -> None:
        self._strings, self.safe = strings, 0
        self._offsets, self._prefixes = np.zeros(4, np.int64), np.zeros(4)
        self._pool = np.zeros((0, 2), np.int64)
        self._rooms = np.zeros(0, np.int64)  # in rising order within a multiset
        self._scratch = np.empty(len(strings.starts), np.int64), np.empty(len(strings.kinds) + 1, np.int64)
        # The prefixes that wait to be extended share no string.
        self._stack = np.empty((len(strings.starts) + 1, 5), np.int64)

    def set_candidate(self, members: Ints, positions: Ints) -> None:
        """The suffixes of the strings `members` that begin at `positions`."""
        low = self._offsets[self.safe]
        high = low + len(members)
        if high > len(self._rooms):
            self._pool, self._rooms = grown(self._pool, 2 * high), grown(self._rooms, 2 * high)
        if self.safe + 2 > len(self._offsets):
            size = 2 * len(self._offsets)
            self._offsets, self._prefixes = grown(self._offsets, size), grown(self._prefixes, size)
        self._offsets[self.safe + 1] = high
        self._pool[low:high, _POSITION], self._pool[low:high, _SORTED_DEPTH] = positions, 0
        self._rooms[low:high] = np.sort(self._strings.deadlines[members] - positions)
        self._prefixes[self.safe] = (self._strings.ends[members] - positions).sum() + len(members)

    def promote(self) -> None:
        """The candidate becomes a safe state, and keeps its multiset."""
        self.safe += 1

    def compare(self, states: Ints, delta_0: float) -> tuple[Floats, Floats]:
        """The candidate's distance from each of these safe states, and the threshold for each."""
        distances, thresholds = np.empty(len(states)), np.empty(len(states))
        sets = self._offsets, self._prefixes, self._pool, self._rooms
        work = *self._scratch, self._stack
        _compare(self._strings.text, sets, self.safe, states, delta_0, work, distances, thresholds)
        return distances, thresholds


def grown(array: np.ndarray, rows: int) -> np.ndarray:
    """A copy with rows of zeros added, which take no memory until they are written."""
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _sort_by_symbol(text: Ints, pool: Ints, low: int, high: int, depth: int, spare: Ints, bins: Ints) -> None:
    """A counting sort, over the span of symbols that occur."""
    least, most = len(bins), 0
    for entry in range(low, high):
        spare[entry - low] = pool[entry, _POSITION]
        symbol = text[pool[entry, _POSITION] + depth]
        least, most = min(least, symbol), max(most, symbol)
    for symbol in range(least, most + 2):
        bins[symbol] = 0
    for entry in range(high - low):
        bins[text[spare[entry] + depth] + 1] += 1
    for symbol in range(least, most):
        bins[symbol + 1] += bins[symbol]
    for entry in range(high - low):
        symbol = text[spare[entry] + depth]
        pool[low + bins[symbol], _POSITION] = spare[entry]
        bins[symbol] += 1
    pool[low, _SORTED_DEPTH] = depth + 1  # the prefixes that begin at one entry form a chain


@inlined
def _past(text: Ints, pool: Ints, low: int, high: int, depth: int, symbol: int) -> int:
    """The first entry whose symbol at this depth is above `symbol`."""
    if low == high or text[pool[low, _POSITION] + depth] > symbol:
        return low
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if text[pool[middle, _POSITION] + depth] > symbol else (middle + 1, high)
    return low


@inlined
def _with_room(rooms: Ints, low: int, high: int, length: int) -> int:
    """How many of a multiset's strings had room for a prefix of this length."""
    end = high
    while low < high and rooms[low] < length:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rooms[middle] < length else (low, middle)
    return end - low


@kernel
def _compare(
    text: Ints,
    sets: tuple[Ints, Floats, Ints, Ints],
    u: int,
    states: Ints,
    delta_0: float,
    work: tuple[Ints, Ints, Ints],
    distances: Floats,
    thresholds: Floats,
) -> None:
    offsets, prefixes, pool, rooms = sets
    spare, bins, stack = work
    for index in range(len(states)):
        v = states[index]
        size = min(offsets[u + 1] - offsets[u], offsets[v + 1] - offsets[v])
        thresholds[index] = math.sqrt(2 / size * math.log(8 * (prefixes[u] + prefixes[v]) / delta_0))
        stack[0, 0], stack[0, 1], stack[0, 2] = 0, offsets[u], offsets[u + 1]
        stack[0, 3], stack[0, 4] = offsets[v], offsets[v + 1]
        waiting, largest = 1, 0.0
        while waiting:
            waiting -= 1
            depth, u_low, u_high = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
            v_low, v_high = stack[waiting, 3], stack[waiting, 4]
            m_u = _with_room(rooms, offsets[u], offsets[u + 1], depth + 1)
            m_v = _with_room(rooms, offsets[v], offsets[v + 1], depth + 1)
            if not (m_u and m_v):
                continue
            weight = math.sqrt(min(m_u, m_v) / size)  # so that one threshold serves every length
            if weight * max((u_high - u_low) / m_u, (v_high - v_low) / m_v) <= largest:
                continue  # no extension of so rare a prefix can differ by more
            for low, high in ((u_low, u_high), (v_low, v_high)):
                if high - low > 1 and pool[low, _SORTED_DEPTH] <= depth:
                    _sort_by_symbol(text, pool, low, high, depth, spare, bins)
            while u_low < u_high or v_low < v_high:
                symbol = min(
                    text[pool[u_low, _POSITION] + depth] if u_low < u_high else len(bins),
                    text[pool[v_low, _POSITION] + depth] if v_low < v_high else len(bins),
                )
                u_next = _past(text, pool, u_low, u_high, depth, symbol)
                v_next = _past(text, pool, v_low, v_high, depth, symbol)
                if symbol != CUT:
                    largest = max(largest, weight * abs((u_next - u_low) / m_u - (v_next - v_low) / m_v))
                # The extensions of a prefix that one side lacks differ by less than it does.
                if symbol > STOP and u_next > u_low and v_next > v_low:
                    stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = depth + 1, u_low, u_next
                    stack[waiting, 3], stack[waiting, 4] = v_low, v_next
                    waiting += 1
                u_low, v_low = u_next, v_next
        distances[index] = largest
