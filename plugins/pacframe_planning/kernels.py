"""The planners' loops over a sparse table.

A table is (offsets, target, probability, reward): row s · A + a leads to `target[offsets[row]:offsets[row + 1]]`
and has the mean reward `reward[row]`, or −∞ if the action is unavailable. Values have one entry more than there
are states: the end of the episode, which is worth 0. Indices are unsigned, which spares Numba a test for each.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacframe.arrays import Floats, Ints
from pacframe.jit import inlined, kernel

Indices: TypeAlias = NDArray[np.uint32]
Rows: TypeAlias = tuple[Indices, Indices, Floats, Floats]


@kernel
def survey(
    offsets: Indices, successor: Ints, probability: Floats, paid: Floats, reward: Floats
) -> tuple[float, float, float, int]:
    """Fills in mean rewards. Returns the least and most chance of an end, the worst row sum, the longest row."""
    least, most, deviation, longest = 1.0, 0.0, 0.0, 0
    for row in range(len(reward)):
        total, ending, mean = 0.0, 0.0, 0.0
        for outcome in range(offsets[row], offsets[row + 1]):
            total += probability[outcome]
            mean += probability[outcome] * paid[outcome]
            if successor[outcome] < 0:
                ending += probability[outcome]
        reward[row] = mean if total else -np.inf
        if total:
            least, most, deviation = min(least, ending), max(most, ending), max(deviation, abs(total - 1))
            longest = max(longest, int(offsets[row + 1]) - int(offsets[row]))
    return least, most, deviation, longest


@inlined
def _expected(offsets: Indices, target: Indices, probability: Floats, row: Any, values: Floats) -> float:
    total = 0.0
    for outcome in range(offsets[np.uint64(row)], offsets[np.uint64(row + 1)]):
        total += probability[outcome] * values[target[outcome]]
    return total


@kernel
def back_up(
    rows: Rows, gamma: float, values: Floats, updated: Floats, policy: Ints
) -> tuple[float, float, float]:
    """One Bellman backup. Returns the least and most residual, and the largest magnitude before or after."""
    offsets, target, probability, reward = rows
    actions = len(reward) // len(policy)
    low, high, size = np.inf, -np.inf, 0.0
    for state in range(len(policy)):
        best, chosen = -np.inf, 0
        for action in range(actions):
            row = state * actions + action
            worth = reward[np.uint64(row)] + gamma * _expected(offsets, target, probability, row, values)
            chosen = action if worth > best else chosen
            best = max(best, worth)
        updated[state], policy[state] = best, chosen
        low, high = min(low, best - values[state]), max(high, best - values[state])
        size = max(size, max(abs(best), abs(values[state])))
    return low, high, size


@kernel
def gather(rows: Rows, chosen: Ints) -> Rows:
    """A table of the chosen rows, in that order."""
    offsets, target, probability, reward = rows
    starts, rewards = np.empty(len(chosen) + 1, np.uint32), np.empty(len(chosen))
    starts[0] = total = 0
    for index in range(len(chosen)):
        total += int(offsets[chosen[index] + 1]) - int(offsets[chosen[index]])
        starts[index + 1], rewards[index] = total, reward[chosen[index]]
    targets, probabilities = np.empty(total, np.uint32), np.empty(total)
    for index in range(len(chosen)):
        first, place = offsets[chosen[index]], starts[index]
        for step in range(np.uint64(starts[index + 1] - place)):
            targets[place + step], probabilities[place + step] = target[first + step], probability[first + step]
    return starts, targets, probabilities, rewards


@kernel
def induct(
    rows: Rows, steps: int, allowance: float, values: Floats, regret: Floats, runs: Ints, ends: Ints
) -> tuple[int, int, float, float, float]:
    """Backward induction, in place, for `steps` steps or until `runs` is full.

    `regret[0]` is the most that each row has lost in one step of the open run, and `regret[1]` is scratch. A
    run is closed when some state has no action left within `allowance`: its actions go to `runs`, and the
    steps made before that to `ends`. Returns the steps made, the runs closed, the last step's least and most
    residual, and the sum over the steps of the largest magnitude.
    """
    offsets, target, probability, reward = rows
    states = len(values) - 1
    actions = len(reward) // states
    held, fresh, updated = regret[0], regret[1], np.empty(states)
    step, closed, low, high, sizes = 0, 0, 0.0, 0.0, 0.0
    while step < steps and closed < len(runs):
        low, high, size, needed = np.inf, -np.inf, 0.0, 0.0
        for state in range(states):
            first, last = np.uint64(state * actions), np.uint64((state + 1) * actions)
            best, least = -np.inf, np.inf
            for row in range(first, last):
                fresh[row] = reward[row] + _expected(offsets, target, probability, np.int64(row), values)
                best = max(best, fresh[row])
            for row in range(first, last):
                fresh[row] = best - fresh[row]
                least = min(least, max(held[row], fresh[row]))
            updated[state], needed = best, max(needed, least)
            low, high = min(low, best - values[state]), max(high, best - values[state])
            size = max(size, max(abs(best), abs(values[state])))
        if needed > allowance:
            for state in range(states):
                chosen = 0
                for action in range(1, actions):
                    if held[state * actions + action] < held[state * actions + chosen]:
                        chosen = action
                runs[closed, state] = chosen
            ends[closed] = step
            closed += 1
        for pair in range(len(held)):
            held[pair] = fresh[pair] if needed > allowance else max(held[pair], fresh[pair])
        for state in range(states):
            values[state] = updated[state]
        step, sizes = step + 1, sizes + size
    return step, closed, low, high, sizes
