"""Grows an automaton outwards from the start, one edge at a time.

The busiest undecided edge is compared with every visit to each state so far, by a Bayes factor over the tree
of futures. Only histories that came by decided edges count, so no mistake further on can blur a decision.
That is what finds a memory, such as a parity, that never resynchronises.
"""

import math

import numpy as np

from pacframe.arrays import Floats, Ints
from pacframe.jit import borrowing, inlined, kernel
from pacframe.kernels import slot_of
from pacframe_memory.corpus import SEPARATOR, Text
from pacframe_memory.evidence import Fit, link

# Bounds on the work for one state and one edge. The repairs that follow use all the data.
VISITS_KEPT = 8192
_FUTURES_COMPARED = 2048
_HOPELESS = 30.0
_FEW_STATES = 64
# The prior on edges only breaks ties here. In full, it would charge each early edge for naming its target.
_TIE_BREAK = 0.15


@inlined
def _extend(path: int, part: int) -> int:
    return ((path ^ (path >> 31)) + part + 1) * 6364136223846793005


@inlined
def _slot(trees: Ints, owner: int, path: int) -> int:
    """Where the count of `path` in `owner`'s tree is kept, beside its key; or else an empty place."""
    key = _extend(path, owner) | 1
    slot = slot_of(key, len(trees))
    while trees[slot, 0] != key and trees[slot, 0] != 0:
        slot = (slot + 1) & (len(trees) - 1)
    return slot


@borrowing
def _plant(
    text: Text, trees: Ints, owner: int, at: int, paths: Ints, seen: Floats, row: int, depth: int
) -> int:
    """Counts one future in `owner`'s tree, and returns how many nodes are new.

    From `row` on, `paths` gets each node's key and `seen` its earlier count, for the action and the outcome.
    """
    path, added = 0, 0
    for ahead in range(depth):
        symbol = text.symbol[at + ahead]
        if symbol == SEPARATOR:
            break
        paths[row + ahead, 0] = _extend(path, -2 - text.action[symbol])
        paths[row + ahead, 1] = path = _extend(path, symbol)
        for part in range(2):
            slot = _slot(trees, owner, paths[row + ahead, part])
            added += trees[slot, 0] == 0
            seen[row + ahead, part] = trees[slot, 1]
            trees[slot, 0] = _extend(paths[row + ahead, part], owner) | 1
            trees[slot, 1] += 1
        seen[row + ahead, 1] += text.guess[at + ahead]
    return added


@borrowing
def _log_factor(
    text: Text, trees: Ints, state: int, futures: Ints, paths: Ints, seen: Floats, depth: int, enough: float
) -> float:
    """How much better the state's tree predicts these futures than they predict each other."""
    total = 0.0
    for index in range(len(futures)):
        factor = 1.0
        for ahead in range(depth):
            if text.symbol[futures[index] + ahead] == SEPARATOR:
                break
            row = index * depth + ahead
            tried = trees[_slot(trees, state, paths[row, 0]), 1]
            if tried == 0:
                break
            matched = trees[_slot(trees, state, paths[row, 1]), 1]
            factor *= (1 + matched / seen[row, 1]) / (1 + tried / (seen[row, 0] + 1))
        total += math.log(factor)
        if total < enough:
            break
    return total


@kernel
def grow(text: Text, fit: Fit, trees: Ints, depth: int, reluctance: float) -> Ints:
    """The state before each symbol. A new state takes a log factor of −`reluctance` with every old one.

    `fit` is empty, and is left with the edges alone."""
    capacity, symbols = fit.target.shape
    states = np.zeros(len(text.symbol), np.int32)
    # Each undecided edge has a linked list of the positions that wait at it.
    following, edge_of = np.empty(len(states), np.int32), fit.counts.copy()
    most = min(len(states), capacity * symbols) + 1
    edges, heads, waiting = np.empty(most, np.int64), np.full(most, -1, np.int32), np.zeros(most, np.int32)
    visits, futures = np.zeros(capacity, np.int64), np.empty(_FUTURES_COMPARED, np.int32)
    paths, seen = np.empty((len(futures) * depth, 2), np.int64), np.empty((len(futures) * depth, 2))
    own_tree = np.zeros((8 * len(paths), 2), np.int64)  # room for the next power of two
    size, used, nodes, moving = 1, 1, 0, -1
    for at in range(len(states) - 1, -1, -1):
        if at == 0 or text.symbol[at - 1] == SEPARATOR:
            following[at], moving = moving, at
    while True:
        while moving >= 0:
            at, moving = moving, following[moving]
            while text.symbol[at] != SEPARATOR:
                state, symbol = states[at], text.symbol[at]
                if text.observation[symbol] >= 0 and not fit.target[state, symbol]:
                    if not edge_of[state, symbol]:
                        edge_of[state, symbol], edges[used] = used, state * symbols + symbol
                        used += 1
                    edge = edge_of[state, symbol]
                    following[at], heads[edge] = heads[edge], at
                    waiting[edge] += 1
                    break
                at += 1
                states[at] = state = fit.target[state, symbol]
                if state and visits[state] < VISITS_KEPT and 2 * nodes < len(trees):
                    visits[state] += 1
                    nodes += _plant(text, trees, state, at, paths, seen, 0, depth)

        edge = 0
        for other in range(1, used):
            edge = other if waiting[other] > waiting[edge] else edge
        if edge == 0:
            return states
        source, symbol = divmod(edges[edge], symbols)
        moving, waiting[edge], count, at = heads[edge], 0, 0, heads[edge]
        while at >= 0 and count < len(futures):
            futures[count], count, at = at + 1, count + 1, following[at]
        slots = 64
        while slots < 4 * depth * count:
            slots *= 2
        own_tree[:slots] = 0
        for index in range(count):
            _plant(text, own_tree[:slots], 0, futures[index], paths, seen, index * depth, depth)

        choice, best = size, -reluctance if size < capacity else -math.inf
        anywhere = size <= _FEW_STATES or (
            size == capacity and not fit.entry_totals[text.observation[symbol]]
        )
        for state in range(1, size):
            familiar = anywhere or fit.entries[state, text.observation[symbol]] > 0
            if familiar and (fit.kind[state] == text.kind[symbol] or choice == capacity):
                prior = _TIE_BREAK * link(text, fit, source, symbol, state, 0, size)
                score = prior + _log_factor(
                    text, trees, state, futures[:count], paths, seen, depth, min(best, 0.0) - _HOPELESS
                )
                if score > best:
                    choice, best = state, score
        size += choice == size
        link(text, fit, source, symbol, choice, 1, size)
        fit.target[source, symbol], fit.counts[source, symbol] = choice, 1
