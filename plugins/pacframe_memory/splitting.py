"""Proposes splits that no single edge would pay for. The exact evidence then decides."""

import math

import numpy as np

from pacframe.arrays import Bools, Ints
from pacframe.jit import borrowing, kernel
from pacframe_memory.corpus import SEPARATOR, Text
from pacframe_memory.evidence import Fit

STATE_COST = 2.0  # a rough price, only to choose what to try
_FEWEST_USES, _MOST_USES = 256, 16384
_FEWEST_VISITS = 6
_CLUSTERING_ROUNDS = 5


@kernel
def two_sides(text: Text, fit: Fit, visits: Ints, edge_of: Ints, edges: int) -> Bools:
    """Sorts a state's incoming edges into two sides by the steps that follow them, as 2-means would.

    `edge_of[source, symbol]` numbers those edges from 1.
    """
    state, sample = fit.state[visits[0]], visits[:: 1 + len(visits) // _MOST_USES]
    leaning, side = np.zeros(edges + 1), np.zeros(edges + 1, np.bool_)
    for at in sample:
        leaning[edge_of[fit.state[at - 1], text.symbol[at - 1]]] += 1
    side[leaning.argmax()] = True
    for _ in range(_CLUSTERING_ROUNDS):
        counts, totals = np.zeros((2, len(text.action))), np.zeros((2, fit.totals.shape[1]))
        for at in sample:
            if text.symbol[at] != SEPARATOR:
                chosen = int(side[edge_of[fit.state[at - 1], text.symbol[at - 1]]])
                counts[chosen, text.symbol[at]] += 1
                totals[chosen, text.action[text.symbol[at]]] += 1
        for symbol in range(len(text.action)):
            if fit.counts[state, symbol]:
                action = text.action[symbol]
                pooled = fit.counts[state, symbol] / fit.totals[state, action]
                odds = (counts[1, symbol] + pooled) / (counts[0, symbol] + pooled)
                counts[0, symbol] = math.log(odds * (totals[0, action] + 1) / (totals[1, action] + 1))
        for edge in range(edges + 1):
            leaning[edge] = 0.0
        for at in sample:
            if text.symbol[at] != SEPARATOR:
                leaning[edge_of[fit.state[at - 1], text.symbol[at - 1]]] += counts[0, text.symbol[at]]
        for edge in range(edges + 1):
            side[edge] = leaning[edge] > 0
    return side[1:]


@kernel
def best_lag(text: Text, fit: Fit, uses: Ints, reach: int, thinning: bool, scratch: Fit) -> tuple[int, int]:
    """The lag and state at which the histories through `uses` differ most from that state's other visits.

    That finds memory which pays off only later, such as a cue at the far end of a corridor. The state is 0 if
    they differ nowhere. With `thinning`, later lags look at fewer histories. `scratch` is an empty fit, and
    is left empty.
    """
    stride = 1 + len(uses) // _MOST_USES
    positions = uses[::stride].copy()
    alive, best, found_lag, found_state = len(positions), 0.0, 0, 0
    gains = np.zeros(len(fit.incoming))
    for lag in range(reach):
        kept = 0
        for index in range(
            min(alive, max(_FEWEST_USES, 4 * len(positions) // (lag + 1))) if thinning else alive
        ):
            if text.symbol[positions[index] + 1] != SEPARATOR:
                positions[kept], kept = positions[index] + 1, kept + 1
        alive = kept
        if alive < _FEWEST_VISITS:
            break
        for at in positions[:alive]:
            scratch.counts[fit.state[at], text.symbol[at]] += 1
            scratch.totals[fit.state[at], text.action[text.symbol[at]]] += 1
            scratch.incoming[fit.state[at]] += 1
        for at in positions[:alive]:
            state, symbol = fit.state[at], text.symbol[at]
            enough, action = scratch.incoming[state] >= _FEWEST_VISITS, text.action[symbol]
            if enough and scratch.counts[state, symbol]:
                gains[state] += _parting(
                    scratch.counts[state, symbol], fit.counts[state, symbol], fit.prior[state, symbol]
                )
            if enough and scratch.totals[state, action]:
                gains[state] -= _parting(scratch.totals[state, action], fit.totals[state, action], 1.0)
            scratch.counts[state, symbol] = scratch.totals[state, action] = 0
        for at in positions[:alive]:
            state = fit.state[at]
            net = gains[state] - STATE_COST * (lag + 1)
            if lag and net > best:
                best, found_lag, found_state = net, lag, state
            gains[state], scratch.incoming[state] = 0.0, 0
    return found_lag, found_state


@borrowing
def tells_apart(text: Text, fit: Fit, uses: Ints, scratch: Fit) -> bool:
    """Whether the steps after `uses` are more probable in a state of their own. No split pays otherwise."""
    moved, counts = -1, scratch.counts[0]
    for use in uses:
        if use != moved:  # else it leaves from the new state, whose edge leads back
            moved = use + 1
            if text.symbol[moved] != SEPARATOR:
                counts[text.symbol[moved]] += 1
    return own_state_gain(text, fit, fit.state[uses[0] + 1], counts, scratch.totals[0]) > 0


@borrowing
def own_state_gain(text: Text, fit: Fit, state: int, counts: Ints, totals: Ints) -> float:
    """The evidence gained if these counts leave `state`. It empties them; `totals` is empty scratch."""
    gain = 0.0
    for symbol in range(len(counts)):
        if counts[symbol]:
            gain += _parting(counts[symbol], fit.counts[state, symbol], fit.prior[state, symbol])
            totals[text.action[symbol]] += counts[symbol]
            counts[symbol] = 0
    for action in range(len(totals)):
        if totals[action]:
            gain -= _parting(totals[action], fit.totals[state, action], 1.0)
            totals[action] = 0
    return gain


@borrowing
def _parting(part: int, whole: int, prior: float) -> float:
    """What one term of the Dirichlet evidence gains when `part` of its count goes to a new state."""
    return (
        math.lgamma(part + prior)
        + math.lgamma(whole - part + prior)
        - math.lgamma(whole + prior)
        - math.lgamma(prior)
    )


@borrowing
def free_state(fit: Fit, after: int) -> int:
    """The next unused state, without the edges of an earlier trial; 0 if there is none."""
    for state in range(after + 1, len(fit.incoming)):
        if fit.incoming[state] == 0:
            for symbol in range(fit.target.shape[1]):
                fit.target[state, symbol] = 0
            return state
    return 0


@kernel
def copy_paths(text: Text, fit: Fit, uses: Ints, lag: int, goal: int) -> int:
    """Lays free states along the paths from `uses` to `goal` at `lag`; returns the first, or 0."""
    first = latest = free_state(fit, 0)
    copies = np.zeros((lag + 1, len(fit.incoming)), np.int32)
    for use in uses[:: 1 + len(uses) // _MOST_USES]:
        length = 0
        while length <= lag and text.symbol[use + 1 + length] != SEPARATOR:
            length += 1
        if length <= lag or fit.state[use + 1 + lag] != goal:
            continue
        source = first
        for step in range(1, lag + 1):
            original = fit.state[use + 1 + step]
            if not copies[step, original]:
                copies[step, original] = latest = free_state(fit, latest) if latest else 0
                if not latest:
                    return 0
            fit.target[source, text.symbol[use + step]] = copies[step, original]
            source = copies[step, original]
    return first
