"""Reachability ρ, distinguishability μ and degree of determinism η (Definitions 4 to 6).

ρ and μ can be smaller than any float, and too costly to find exactly, so they come as bounds on logarithms.
"""

from __future__ import annotations

import heapq
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import pdist

from pacframe import Model
from pacframe.arrays import Floats, Ints
from pacframe_automata.transducer import minimal_transducer

# The work after which bounds will do: multiplications in arrays, and outcomes met in the search for traces.
ARRAY_WORK = 500_000_000
SEARCH_WORK = 1_000_000
_CALL_COST = 10_000  # of one product of arrays, in multiplications
_BATCH = 64
_SAME = 1e-9  # logarithms this close differ by rounding alone
_SMALLEST = 1e-290


class LogBounds(NamedTuple):
    """Natural logarithms of a lower and an upper bound."""

    low: float
    high: float

    @property
    def exact(self) -> bool:
        return self.high - self.low <= _SAME

    @property
    def value(self) -> float:
        """The figure itself where it is exact, and else its upper bound."""
        return math.exp(self.high)


@frozen(eq=False)
class Parameters:
    transducer: Model  # the minimal one
    symbols: int  # |Σ|
    rho: LogBounds
    mu: LogBounds
    # Where μ is exact, any two states differ by μ on a trace no longer than this: Lemma 4.1's exponent.
    witness_length: int
    eta: float

    @property
    def n(self) -> int:
        return len(self.transducer.states)


class _Uniform(NamedTuple):
    """A transducer's outcomes under the uniform policy, by state."""

    offsets: Ints
    state: Ints
    symbol: Ints
    chance: Floats
    successor: Ints


def parameters(model: Model) -> Parameters:
    transducer = minimal_transducer(model)
    outcomes, actions = transducer.outcomes, len(model.actions)
    state, action = np.divmod(outcomes.rows, actions)
    values, paid = np.unique(outcomes.reward, return_inverse=True)
    seen = np.unique(action * len(model.observations) + outcomes.observation, return_inverse=True)[1]
    symbol = np.unique((seen * len(values) + paid) * 2 + (outcomes.successor < 0), return_inverse=True)[1]
    chance = outcomes.probability / transducer.available.sum(axis=1)[state]
    uniform = _Uniform(outcomes.offsets[::actions], state, symbol, chance, outcomes.successor)
    eta = min(outcomes.probability.min(), transducer.start.probability.min())
    rho = _reachability(transducer, uniform)
    return Parameters(transducer, int(symbol.max()) + 1, rho, *_distinguishability(uniform), float(eta))


def _reachability(model: Model, uniform: _Uniform) -> LogBounds:
    """The least, over states, of the chance of a visit within n steps."""
    n, going_on = len(model.states), uniform.successor >= 0
    moves = csr_array(
        (uniform.chance[going_on], (uniform.state[going_on], uniform.successor[going_on])), (n, n)
    )
    start: Any = np.bincount(model.start.successor, model.start.probability, n)

    # A state is reached at least as often as its likeliest path is taken, or as it is occupied at one step.
    costs = csr_array((-np.log(moves.data.clip(max=1)), moves.indices, moves.indptr), (n, n))
    starts = np.flatnonzero(start)
    floors = np.log(start[starts].min()) - dijkstra(costs, indices=starts, min_only=True)
    occupied, most, forwards = start, start.copy(), moves.T.tocsr()
    for _ in range(min(n, ARRAY_WORK // (4 * n + moves.nnz + _CALL_COST))):
        occupied = forwards @ occupied
        occupied[occupied < _SMALLEST] = 0  # subnormal numbers are slow
        np.maximum(most, occupied, out=most)
    floors[most > 0] = np.maximum(floors[most > 0], np.log(most[most > 0]))

    # Exact chances, for the states that could still be the hardest to reach.
    least, order, work = 0.0, np.argsort(floors), ARRAY_WORK
    while len(order) and floors[order[0]] < least - _SAME:
        batch = min(_BATCH, (work // n - _CALL_COST) // max(moves.nnz, n))
        if batch < 1:
            break
        targets, order = order[:batch], order[batch:]
        work -= n * (_CALL_COST + batch * max(moves.nnz, n))
        chances = start @ _visit_chances(moves, targets)
        floors[targets] = np.where(chances < _SMALLEST, floors[targets], np.log(chances.clip(min=_SMALLEST)))
        least = min(least, math.log(max(float(chances.min()), _SMALLEST)))
    return LogBounds(min(float(floors.min()), least), least)


def _visit_chances(moves: Any, targets: Ints) -> Floats:
    """From each state, the chance of visiting each target within n steps."""
    arrived = targets, np.arange(len(targets))
    chances = np.zeros((moves.shape[0], len(targets)))
    chances[arrived] = 1
    for _ in range(len(chances)):
        chances = moves @ chances
        chances[arrived] = 1
    return chances


def _distinguishability(uniform: _Uniform) -> tuple[LogBounds, int]:
    """The least, over distinct states, of the largest difference on a trace; 1 for a single state."""
    n, symbols = len(uniform.offsets) - 1, int(uniform.symbol.max()) + 1
    complete = n * n * max(symbols, 100) <= 2 * ARRAY_WORK
    if complete:
        table = np.zeros((n, symbols))
        table[uniform.state, uniform.symbol] = uniform.chance
        pairs, first_step = np.triu_indices(n, 1), pdist(table, "chebyshev")
    else:  # any pairs bound μ from above, and neighbours tend to be alike
        pairs, first_step = (np.arange(n - 1), np.arange(1, n)), np.zeros(n - 1)

    search, least, longest = _Search(uniform), 0.0, 0
    floor = 0.0 if complete else -math.inf
    for pair in np.argsort(first_step, kind="stable"):
        known = math.log(first_step[pair]) if first_step[pair] > _SAME else -math.inf
        if known >= least or search.work <= 0:
            return LogBounds(min(floor, known, least), least), max(longest, 1)
        found, length = search.largest_difference(int(pairs[0][pair]), int(pairs[1][pair]), least)
        floor, least, longest = min(floor, found.low), min(least, found.high), max(longest, length)
    return LogBounds(min(floor, least), least), longest


class _Search:
    """Best-first over traces: no extension of a trace differs by more than the trace's larger probability."""

    def __init__(self, uniform: _Uniform) -> None:
        self.work = SEARCH_WORK

        @cache
        def row(state: int) -> dict[int, tuple[float, int]]:
            at = slice(*uniform.offsets[state : state + 2])
            outcomes = zip(np.log(uniform.chance[at]).tolist(), uniform.successor[at].tolist(), strict=True)
            return dict(zip(uniform.symbol[at].tolist(), outcomes, strict=True))

        self._row = row

    def largest_difference(self, one: int, other: int, enough: float) -> tuple[LogBounds, int]:
        """With the length of the trace that shows the lower bound. Stops early once that is `enough`."""
        best, length, absent = -math.inf, 0, (-math.inf, -1)
        queue, met = [(0.0, 0, one, other, 0.0, 0.0)], set()
        while queue and -queue[0][0] > best and best < enough - _SAME and self.work > 0:
            _, depth, one, other, own, theirs = heapq.heappop(queue)
            rows = self._row(one), self._row(other)
            self.work -= len(rows[0]) + len(rows[1])
            for symbol in rows[0].keys() | rows[1].keys():
                (first, to), (second, other_to) = (row.get(symbol, absent) for row in rows)
                first, second = own + first, theirs + second
                larger, apart = max(first, second), abs(first - second)
                if apart > _SAME and (difference := larger + math.log(-math.expm1(-apart))) > best:
                    best, length = difference, depth + 1
                # From one state, or where one side is impossible, the difference can only shrink.
                key = to, other_to, round(first, 9), round(second, 9)
                if to != other_to and min(to, other_to) >= 0 and larger > best and key not in met:
                    met.add(key)
                    heapq.heappush(queue, (-larger, depth + 1, to, other_to, first, second))
        return LogBounds(best, max(best, -queue[0][0]) if queue else best), length
