"""One pass of the search: for each state, every merge, redirection and split that raises the evidence."""

import math

import numpy as np

from pacframe.arrays import Ints
from pacframe.jit import borrowing, kernel
from pacframe_memory.corpus import Text
from pacframe_memory.evidence import Fit
from pacframe_memory.rerouting import Undo, hopeless, reroute
from pacframe_memory.splitting import best_lag, copy_paths, free_state, tells_apart, two_sides

_WORTHWHILE = 0.05
# How far ahead a split looks: from an episode's first two observations, and from any other edge.
_START_REACH, _REACH = 512, 32
# With more, a move only tries the states that its observation leads to, or that have seen its usual step.
_FEW_STATES = 64


@borrowing
def _find_visits(fit: Fit, state: int, visits: Ints) -> int:
    count = 0
    for at in range(len(fit.state)):
        if fit.state[at] == state:
            visits[count], count = at, count + 1
    return count


@borrowing
def _list_edge(undo: Undo, index: int, source: int, symbol: int, target: int) -> int:
    undo.edges[index, 0], undo.edges[index, 1], undo.edges[index, 2] = source, symbol, target
    return index + 1


@borrowing
def _usual_step(text: Text, fit: Fit, state: int) -> int:
    """The commonest symbol by which episodes go on from `state`, or −1."""
    usual, most = -1, 0
    for symbol in range(len(text.action)):
        if fit.counts[state, symbol] > most and text.observation[symbol] >= 0:
            usual, most = symbol, fit.counts[state, symbol]
    return usual


@kernel
def _best_move(
    text: Text, fit: Fit, undo: Undo, uses: Ints, edges: int, merged: int, size: int, scratch: Fit, reach: int
) -> float:
    """Tries each target for the edges in `undo.edges`, keeps the best, and returns its gain."""
    symbol, current = undo.edges[0, 1], undo.edges[0, 2]
    best, choice = _WORTHWHILE, 0
    fresh, usual = (0, _usual_step(text, fit, merged)) if merged else (free_state(fit, 0), -1)
    for target in range(1, len(fit.incoming)):
        if target != fresh:
            if not fit.incoming[target] or target == current or fit.kind[target] != text.kind[symbol]:
                continue
            familiar = size <= _FEW_STATES or fit.entries[target, text.observation[symbol]] > 0
            familiar = familiar or (usual >= 0 and fit.counts[target, usual] > 0)
            if not familiar or hopeless(text, fit, uses, target):
                continue
        elif not tells_apart(text, fit, uses, scratch):
            continue
        gain = reroute(text, fit, undo, uses, edges, target, merged, size, math.inf)
        if gain > best:
            best, choice = gain, target
    if not choice and reach and fresh:
        lag, goal = best_lag(text, fit, uses, reach, reach == _REACH, scratch)
        choice = copy_paths(text, fit, uses, lag, goal) if goal else 0
    gain = reroute(text, fit, undo, uses, edges, choice, merged, size, _WORTHWHILE) if choice else 0.0
    return gain if gain > _WORTHWHILE else 0.0


@kernel
def _merge_or_divide(
    text: Text, fit: Fit, undo: Undo, visits: Ints, uses: Ints, size: int, scratch: Fit
) -> float:
    """Moves all of a state's incoming edges to another state, or else some of them to a new one."""
    state, edges, edge_of = fit.state[visits[0]], 0, scratch.target
    for index in range(len(visits)):
        uses[index] = at = visits[index] - 1
        if not edge_of[fit.state[at], text.symbol[at]]:
            edges = _list_edge(undo, edges, fit.state[at], text.symbol[at], state)
            edge_of[fit.state[at], text.symbol[at]] = edges
    side, leaving, count = two_sides(text, fit, visits, edge_of, edges), np.empty(len(visits), np.int32), 0
    for at in uses[: len(visits)]:
        if side[edge_of[fit.state[at], text.symbol[at]] - 1]:
            leaving[count], count = at, count + 1
    for edge in range(edges):
        edge_of[undo.edges[edge, 0], undo.edges[edge, 1]] = 0
    gain = _best_move(text, fit, undo, uses[: len(visits)], edges, state, size, scratch, 0)
    if gain or not 0 < count < len(visits):
        return gain
    kept = 0
    for edge in range(edges):
        if side[edge]:
            kept = _list_edge(undo, kept, undo.edges[edge, 0], undo.edges[edge, 1], state)
    return _best_move(text, fit, undo, leaving[:count], kept, 0, size, scratch, 0)


@kernel
def _move_edge(
    text: Text,
    fit: Fit,
    undo: Undo,
    visits: Ints,
    uses: Ints,
    symbol: int,
    end: int,
    size: int,
    scratch: Fit,
    reach: int,
) -> float:
    """Moves a state's edge for `symbol`, with those up to `end` that have the same target."""
    state = fit.state[visits[0]]
    target, edges, count = fit.target[state, symbol], 0, 0
    for other in range(symbol, end):
        if fit.counts[state, other] and fit.target[state, other] == target:
            edges = _list_edge(undo, edges, state, other, target)
    if not edges or (edges == 1 and end > symbol + 1):
        return 0.0
    for at in visits:
        if symbol <= text.symbol[at] < end and fit.target[state, text.symbol[at]] == target:
            uses[count], count = at, count + 1
    return _best_move(text, fit, undo, uses[:count], edges, 0, size, scratch, reach)


@kernel
def repair(text: Text, fit: Fit, undo: Undo, scratch: Fit, size: int, look_ahead: bool) -> float:
    """Returns the evidence gained."""
    visits, uses = np.empty(len(fit.state), np.int32), np.empty(len(fit.state), np.int32)
    total = 0.0
    for state in range(len(fit.incoming)):
        count = _find_visits(fit, state, visits) if fit.incoming[state] or not state else 0
        if not count:
            continue
        gain = _merge_or_divide(text, fit, undo, visits[:count], uses, size, scratch) if state else 0.0
        total, stale = total + gain, gain > 0
        early = not state or (not fit.state[visits[0] - 1] and count <= fit.totals[0, -1])
        reach = 0 if not look_ahead else _START_REACH if early else _REACH
        for symbol in range(len(text.action)):
            # The edges with one observation move together first, and then each alone.
            for end in (text.end_sibling[symbol] + 0, symbol + 1):
                if fit.counts[state, symbol] and text.observation[symbol] >= 0:
                    count = _find_visits(fit, state, visits) if stale else count
                    gain = _move_edge(
                        text, fit, undo, visits[:count], uses, symbol, end, size, scratch, reach
                    )
                    total, stale = total + gain, gain > 0
                if text.end_sibling[symbol] == symbol + 1:
                    break
    return total
