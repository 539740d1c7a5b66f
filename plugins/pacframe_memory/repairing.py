"""One pass of the search: for each state, every merge, redirection and split that raises the evidence."""

import math

import numpy as np

from pacframe.arrays import Ints
from pacframe.jit import kernel
from pacframe_memory.corpus import SEPARATOR, Text
from pacframe_memory.evidence import Fit
from pacframe_memory.rerouting import Undo, reroute
from pacframe_memory.splitting import best_lag, copy_paths, free_state, two_sides

_WORTHWHILE = 0.05
# How far ahead a split looks: from the first observation, and from any other edge.
_START_REACH, _REACH = 512, 32
_FEW_STATES = 64


@kernel
def _visits(fit: Fit, state: int, found: Ints) -> Ints:
    count = 0
    for at in range(len(fit.state)):
        found[count] = at
        count += fit.state[at] == state
    return found[:count]


@kernel
def _best_move(
    text: Text, fit: Fit, undo: Undo, uses: Ints, edges: int, merged: int, size: int, scratch: Fit, reach: int
) -> float:
    """Tries each target for the edges in `undo.edges`, keeps the best, and returns its gain."""
    symbol, current = undo.edges[0, 1], undo.edges[0, 2]
    best, choice = _WORTHWHILE, 0
    fresh = 0 if merged else free_state(fit, 0)
    for target in range(1, len(fit.incoming)):
        familiar = merged or size <= _FEW_STATES or fit.entries[target, text.observation[symbol]] > 0
        suitable = fit.incoming[target] > 0 and fit.kind[target] == text.kind[symbol] and familiar
        if target == fresh or (suitable and target != current):
            gain = reroute(text, fit, undo, uses, edges, target, merged, size, math.inf)
            if gain > best:
                best, choice = gain, target
    if not choice and reach and fresh:
        lag, goal = best_lag(text, fit, uses, reach, scratch)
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
            undo.edges[edges, 0], undo.edges[edges, 1], undo.edges[edges, 2] = (
                fit.state[at],
                text.symbol[at],
                state,
            )
            edge_of[fit.state[at], text.symbol[at]] = edges = edges + 1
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
            undo.edges[kept, 0], undo.edges[kept, 1], kept = (
                undo.edges[edge, 0],
                undo.edges[edge, 1],
                kept + 1,
            )
    return _best_move(text, fit, undo, leaving[:count], kept, 0, size, scratch, 0)


@kernel
def repair(text: Text, fit: Fit, undo: Undo, scratch: Fit, size: int, look_ahead: bool) -> float:
    """Returns the evidence gained."""
    found, uses = np.empty(len(fit.state) + 1, np.int32), np.empty(len(fit.state), np.int32)
    total, symbols = 0.0, len(text.action)
    for state in range(len(fit.incoming)):
        if state and not fit.incoming[state]:
            continue
        visits = _visits(fit, state, found)
        if state and len(visits):
            total += _merge_or_divide(text, fit, undo, visits, uses, size, scratch)
            visits = _visits(fit, state, found)
        reach = 0 if not look_ahead else _REACH if state else _START_REACH
        for symbol in range(symbols):
            # The edges with one observation and one target move together first, and then each alone.
            for together in (True, False):
                if not fit.counts[state, symbol] or text.observation[symbol] < 0:
                    break
                edges, target, leads = 0, fit.target[state, symbol], True
                for other in range(text.first_sibling[symbol], text.end_sibling[symbol]):
                    if (
                        fit.counts[state, other]
                        and fit.target[state, other] == target
                        and (together or other == symbol)
                    ):
                        undo.edges[edges, 0], undo.edges[edges, 1], undo.edges[edges, 2] = (
                            state,
                            other,
                            target,
                        )
                        edges, leads = edges + 1, leads and other >= symbol
                if together and (edges == 1 or not leads):
                    continue
                count, highest = 0, undo.edges[edges - 1, 1]
                for at in visits:
                    taken = text.symbol[at]
                    if (
                        taken != SEPARATOR
                        and symbol <= taken <= highest
                        and fit.target[state, taken] == target
                    ):
                        uses[count], count = at, count + 1
                gain = _best_move(text, fit, undo, uses[:count], edges, 0, size, scratch, reach)
                if gain:
                    total += gain
                    visits = _visits(fit, state, found)
    return total
