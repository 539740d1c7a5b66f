"""Backs values up through the confidence sets of sets.py."""

import math

import numpy as np

from pacframe.arrays import Bools, Floats, Ints
from pacframe.jit import kernel

BEST = -1  # in a table of actions: whichever allowed one has the highest bound


@kernel
def largest_mean(worth: Floats, repeats: Floats, low: int, high: int, top: float, radius: float) -> float:
    """Lemma 4: over the set, the mean is at most ν − exp(Σ p̂ ln(ν − worth) − β/m), for any ν ≥ top."""
    count, total, largest = 0.0, 0.0, -math.inf
    for at in range(low, high):
        if repeats[at] > 0:
            count, total, largest = (
                count + repeats[at],
                total + repeats[at] * worth[at],
                max(largest, worth[at]),
            )
    if count == 0:
        return top
    mean, variance, logs = total / count, 0.0, 0.0
    for at in range(low, high):
        variance += repeats[at] * (worth[at] - mean) ** 2
    distance = max(top, largest + math.sqrt(variance / (2 * radius))) - mean  # ν − mean, near the best
    if distance <= 0:
        return top
    for at in range(low, high):
        if repeats[at] > 0 and variance > 0:
            logs += repeats[at] * math.log1p(max(-1.0, (mean - worth[at]) / distance))
    return min(top, mean - distance * math.expm1((logs - radius) / count))


@kernel
def back_up(
    pairs: tuple[Ints, Floats, Floats, Floats, Bools],
    groups: tuple[Ints, Floats, Floats, Ints],
    limits: tuple[Floats, float, bool],
    policy: tuple[Ints, Ints, Bools],
    task: tuple[float, int, float, float],
    chosen: Ints,
) -> float:
    """Upper bounds on `sign` times the values. A table entry `BEST − a` picks the best action, a first."""
    groups_of, pair_radius, group_repeats, group_reward, group_ends = pairs
    outcomes_of, group_radius, outcome_repeats, successor = groups
    caps, best_reward, closed = limits
    table, starts, allowed = policy
    gamma, steps, sign, tolerance = task
    states, actions = allowed.shape
    discounted = gamma < 1
    values, ahead = np.full(states, caps[0] if discounted else 0.0), np.empty(states)
    group_worth, outcome_worth = np.empty(len(group_repeats)), np.empty(len(successor))

    def continuation(group: int, beyond: float, highest: float) -> float:
        low, high = outcomes_of[group], outcomes_of[group + 1]
        for at in range(low, high):
            outcome_worth[at] = ahead[successor[at]] if successor[at] >= 0 else beyond
        return largest_mean(outcome_worth, outcome_repeats, low, high, highest, group_radius[group])

    step, run, beyond = steps, len(starts) - 1, caps[0] if discounted else 0.0
    while True:
        highest = -math.inf if closed else beyond
        for state in range(states):
            ahead[state] = values[state]
            highest = max(highest, values[state])
        if step == 0:
            return continuation(len(group_repeats), beyond, highest)
        step -= 1
        while starts[run] > step:
            run -= 1
        cap = caps[0 if discounted else steps - 1 - step]
        top, change = min(cap, best_reward + gamma * max(highest, 0.0)), 0.0
        for state in range(states):
            entry = table[run, state]
            first = entry if entry >= 0 else BEST - entry
            best, best_action, tried = top, first, False
            for turn in range(1 if entry >= 0 else actions):
                action = (first + turn) % actions
                if not allowed[state, action]:
                    continue
                pair = state * actions + action
                for group in range(groups_of[pair], groups_of[pair + 1]):
                    later = 0.0 if group_ends[group] else gamma * continuation(group, beyond, highest)
                    group_worth[group] = min(top, group_reward[group] + later)
                found = largest_mean(
                    group_worth, group_repeats, groups_of[pair], groups_of[pair + 1], top, pair_radius[pair]
                )
                if not tried or sign * found > sign * best:
                    best, best_action, tried = found, action, True
            change = max(change, abs(best - values[state]))
            values[state], chosen[min(step, len(chosen) - 1), state] = best, best_action
        beyond = cap
        if discounted and run == len(starts) - 1 and change <= tolerance * (1 - gamma):
            step = starts[run]  # the last run's values have settled
