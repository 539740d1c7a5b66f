"""An upper bound on the optimal value (docs/guarantees.md, "The optimum").

It needs one bet for each state, in the one direction of the true optimal values. So its cost depends neither
on the number of outcomes nor, thanks to `slack`, on the horizon.
"""

from __future__ import annotations

import math

import numpy as np
from attrs import frozen

from pacframe import END, RANDOM, Counts, Objective, Policy
from pacframe.arrays import Bools, Floats, Ints, as_codes
from pacframe.jit import borrowing, kernel
from pacframe_confidence.betting import spread, upper_mean
from pacframe_confidence.caps import Caps

_MAX_SWEEPS_PER_HORIZON = 8  # stopping early only leaves the bound higher

Rows = tuple[Ints, Ints, Floats, Bools]  # offsets, successors, moments, and which pairs are legal


@frozen(eq=False)
class Optimism:
    value: float
    policy: Policy
    values: Floats


def optimistic_bound(
    counts: Counts, caps: Caps, objective: Objective, delta: float, slack: float, earlier: Floats | None
) -> Optimism:
    """`delta` is one state's share. `earlier` holds upper bounds on discounted values, to go on from."""
    states, horizon = counts.shape[0], objective.horizon
    values = np.zeros(states) if horizon else np.full(states, caps.caps[0])
    if earlier is not None and not horizon:
        values[: len(earlier)] = earlier
    # The start is one more row, whose outcomes pay nothing.
    firsts = np.flatnonzero(counts.starts)
    start_moments = np.zeros((len(firsts), 5))
    start_moments[:, 0] = counts.starts[firsts]
    offsets = np.append(counts.offsets, len(counts.keys) + len(firsts))
    successor = as_codes(np.append(counts.keys[:, 4], counts.start_states[firsts]))
    table = np.zeros((horizon or 1, states), np.int32)
    surprise = -math.log(delta / (horizon or 1))
    value = _back_up(
        (offsets, successor, np.concatenate([counts.moments, start_moments]), counts.legal),
        (caps.caps, caps.rewards[1], caps.closed, caps.width, *caps.returns),
        objective.gamma,
        horizon or math.ceil(_MAX_SWEEPS_PER_HORIZON * objective.effective_horizon),
        (surprise, -math.log(delta), slack),
        values,
        table,
    )
    # No bet tells apart actions that have hardly been tried.
    table[:, ((counts.visits < 2) & counts.legal).any(axis=1)] = RANDOM
    return Optimism(
        value + (slack if horizon else 0.0), Policy.from_steps(counts.automaton, table, RANDOM), values
    )


@borrowing
def _least_draw(rows: Rows, ahead: Floats, state: int) -> float:
    """The least reward plus value ahead that has followed a legal action in `state`."""
    offsets, successor, moments, legal = rows
    least = math.inf
    for action in range(legal.shape[1]):
        pair = state * legal.shape[1] + action
        for row in range(offsets[pair], offsets[pair + 1]):
            if legal[state, action] and successor[row] >= END:
                later = 0.0 if successor[row] == END else ahead[successor[row]]
                least = min(least, moments[row, 3] + later)
    return least


@kernel
def _back_up(
    rows: Rows,
    limits: tuple[Floats, float, bool, float, float, float],
    gamma: float,
    sweeps: int,
    confidence: tuple[float, float, float],
    values: Floats,
    table: Ints,
) -> float:
    offsets, successor, moments, legal = rows
    caps, best_reward, closed, width, least_return, most_return = limits
    swing = most_return - least_return
    surprise, start_surprise, slack = confidence
    states, actions = legal.shape
    discounted = gamma < 1
    means, variances = np.empty(len(moments)), np.empty(len(moments))
    for row in range(len(moments)):
        means[row], variances[row] = moments[row, 1] / moments[row, 0], spread(moments, row)
    worth, ahead = np.empty(len(moments)), np.empty(states)

    def bound(pair: int, beyond: float, top: float, discount: float, surprise: float, slack: float) -> float:
        """`beyond` is the most that a state outside the automaton is worth."""
        count, total, largest = 0.0, 0.0, -math.inf
        for row in range(offsets[pair], offsets[pair + 1]):
            to = successor[row]
            later = 0.0 if to == END else discount * (ahead[to] if to >= 0 else beyond)
            # No draw is above `top`. Draws that left the automaton may have gone to different states.
            later = min(later, top - moments[row, 4 if to >= END else 3])
            worth[row] = means[row] + later
            count += moments[row, 0]
            total += moments[row, 0] * worth[row]
            largest = max(largest, moments[row, 4] + later)
        if count < 2:
            return top
        mean, variance = total / count, 0.0
        for row in range(offsets[pair], offsets[pair + 1]):
            variance += moments[row, 0] * ((worth[row] - mean) ** 2 + variances[row])
        return upper_mean(count, mean, variance / count, max(largest, mean), top, width, surprise, slack)

    # An action's last bound, raised by all that values have risen since, is still a bound. So an action
    # is worked out again only if that could beat the best one.
    stale, choice = np.full(states * actions, np.inf), np.zeros(states, np.int64)
    risen, rise, last_top = 0.0, 0.0, math.inf
    for sweep in range(sweeps):
        cap = caps[0 if discounted else sweep]
        beyond = cap if discounted else caps[sweep - 1] if sweep else 0.0
        highest = 0.0 if closed else max(0.0, beyond)
        for state in range(states):
            ahead[state] = values[state]
            highest = max(highest, values[state])
        top = min(cap, best_reward + gamma * highest)
        if not discounted and swing == math.inf:
            lifted = beyond - (caps[sweep - 2] if sweep > 1 else 0.0)
            risen += max(0.0, rise, top - last_top, 0.0 if closed else lifted)
        rise, fall, last_top = 0.0, 0.0, top
        for state in range(states):
            best, leader = -math.inf, choice[state]
            if swing < math.inf:
                top = swing + _least_draw(rows, ahead, state)
            for turn in range(actions):
                action = leader + turn - (actions if leader + turn >= actions else 0)
                pair = state * actions + action
                if legal[state, action] and stale[pair] + risen > best:
                    found = bound(pair, beyond, top, gamma, surprise, 0.0 if discounted else slack)
                    stale[pair] = found - risen if swing == math.inf else math.inf
                    if found > best:
                        best, choice[state] = found, action
                if best >= top:  # no bound is higher
                    break
            if discounted:  # Gauss-Seidel: each new bound is used at once
                best = ahead[state] = min(best, values[state])
            rise, fall = max(rise, best - values[state]), max(fall, values[state] - best)
            values[state], table[0 if discounted else sweeps - 1 - sweep, state] = best, choice[state]
        if discounted and fall <= slack * (1 - gamma):
            break
    highest = -math.inf
    for state in range(states):
        ahead[state] = values[state]
        highest = max(highest, values[state])
    top = min(most_return, highest if closed else caps[-1])
    return bound(states * actions, caps[-1], top, 1.0, start_surprise, 0.0)
