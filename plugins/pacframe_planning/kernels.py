"""The planners' loops over a sparse table.

A table is (offsets, target, probability, reward). Row s · A + a has the outcomes `offsets[row]` up to
`offsets[row + 1]`, and the mean reward `reward[row]`, which is −∞ if the action is unavailable. Values have
one entry after the states': the end of the episode, worth 0. Unsigned indices spare Numba a test for each.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacframe.arrays import Floats, Ints
from pacframe.jit import kernel

Indices: TypeAlias = NDArray[np.uint32]
Rows: TypeAlias = tuple[Indices, Indices, Floats, Floats]


@kernel
def survey(
    offsets: Indices, successor: Ints, probability: Floats, paid: Floats, reward: Floats
) -> tuple[float, float, float, int]:
    """Fills in the mean rewards, and returns what `Arithmetic.of` takes."""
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


@kernel
def back_up(
    rows: Rows, gamma: float, values: Floats, updated: Floats, policy: Ints, gap: Floats
) -> tuple[float, float, float]:
    """One Bellman backup; `gap` gets how far each row falls short of its state's best.

    Returns the least and the most residual, and the largest magnitude before or after.
    """
    offsets, target, probability, reward = rows
    actions = np.uint64(len(reward) // len(policy))
    low, high, size = np.inf, -np.inf, 0.0
    for state in range(len(policy)):
        first = np.uint64(state) * actions
        best, chosen = -np.inf, first
        for row in range(first, first + actions):
            ahead = 0.0
            for outcome in range(offsets[row], offsets[row + np.uint64(1)]):
                ahead += probability[outcome] * values[target[outcome]]
            gap[row] = worth = reward[row] + gamma * ahead
            chosen = np.uint64(row) if worth > best else chosen
            best = max(best, worth)
        for row in range(first, first + actions):
            gap[row] = best - gap[row]
        updated[state], policy[state] = best, chosen - first
        low, high = min(low, best - values[state]), max(high, best - values[state])
        size = max(size, max(abs(best), abs(values[state])))
    return low, high, size


def gather(rows: Rows, chosen: Ints, precision: type = np.float64) -> tuple[Indices, Indices, Any]:
    """The offsets, targets and probabilities of the chosen rows, in that order."""
    offsets, target, probability, _ = rows
    starts = _starts(offsets, chosen)
    targets, probabilities = np.empty(starts[-1], np.uint32), np.empty(starts[-1], precision)
    _copy_rows(offsets, target, probability, chosen, targets, probabilities)
    return starts, targets, probabilities


@kernel
def _starts(offsets: Indices, chosen: Ints) -> Indices:
    starts, total = np.empty(len(chosen) + 1, np.uint32), np.int64(0)
    for index in range(len(chosen)):
        starts[index] = total
        total += np.int64(offsets[chosen[index] + 1]) - np.int64(offsets[chosen[index]])
    starts[-1] = total
    return starts


@kernel
def _copy_rows(
    offsets: Indices, target: Indices, probability: Floats, chosen: Ints, targets: Indices, probabilities: Any
) -> None:
    place = np.uint64(0)
    for row in chosen:
        for outcome in range(offsets[row], offsets[row + 1]):
            targets[place], probabilities[place] = target[outcome], probability[outcome]
            place += np.uint64(1)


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
    states = len(values) - 1
    held, fresh, updated, greedy = regret[0], regret[1], np.empty(states), np.empty(states, np.int32)
    actions = len(held) // states
    step, closed, low, high, sizes = 0, 0, 0.0, 0.0, 0.0
    while step < steps and closed < len(runs):
        low, high, size = back_up(rows, 1.0, values, updated, greedy, fresh)
        needed = 0.0
        for state in range(states):
            if held[np.uint64(state * actions + greedy[state])] > allowance:
                least = np.inf
                for row in range(state * actions, (state + 1) * actions):
                    least = min(least, max(held[row], fresh[row]))
                needed = max(needed, least)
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
