"""Gauss-Seidel sweeps, and an order of the states in which one sweep carries a reward far."""

import numpy as np
from attrs import evolve

from pacframe.arrays import Floats, Ints
from pacframe.jit import kernel
from pacframe_planning.kernels import Indices, Rows, gather
from pacframe_planning.tables import SparseTable

_WINDOW_STRIDES, _LEAST_WINDOW = 32, 512
_BLOCK = 12  # sweeps between two looks at the progress
_MOST_SWEEPS = 200  # the most work for the window, in sweeps of the whole table
_NEARLY = 1e-9


@kernel
def _gauss_seidel(
    rows: Rows, gamma: float, charge: float, first: int, stop: int, small: float, values: Floats
) -> tuple[float, int]:
    """Backs up in place from `first` towards `stop`, solving self-loops, with `charge` off each reward.

    Returns the largest rise, and the first state that rose by more than `small` (or else `stop`).
    """
    offsets, target, probability, reward = rows
    actions = len(reward) // (len(values) - 1)
    most, unsettled = 0.0, stop
    for state in range(first, stop, 1 if first < stop else -1):
        best = values[state]
        for row in range(np.uint64(state * actions), np.uint64((state + 1) * actions)):
            ahead, staying = 0.0, 0.0
            for outcome in range(offsets[row], offsets[row + np.uint64(1)]):
                if target[outcome] == state:
                    staying += probability[outcome]
                else:
                    ahead += probability[outcome] * values[target[outcome]]
            worth = reward[row] - charge + gamma * ahead
            best = max(best, worth / (1 - gamma * min(staying, 1.0)) if staying else worth)
        most = max(most, best - values[state])
        if most > small and unsettled == stop:
            unsettled = state
        values[state] = best
    return most, unsettled


def sweep_both_ways(table: SparseTable, gamma: float, charge: float, values: Floats) -> None:
    for first, stop in ((0, table.states), (table.states - 1, -1)) * 2:
        _gauss_seidel(table.rows, gamma, charge, first, stop, 0.0, values)


def sweep_outwards(table: SparseTable, gamma: float, charge: float, small: float, values: Floats) -> bool:
    """Sweeps a window of a `reordered` table, moving it on as states settle. Says whether all of them did."""
    states, stride = table.states, _stride(table)
    window = min(states, max(_WINDOW_STRIDES * stride, _LEAST_WINDOW))
    block, unsettled, most = max(_BLOCK, min(4 * states // window, 8 * _BLOCK)), 0, np.inf
    for _ in range(_MOST_SWEEPS * states // (window * block)):
        settled_before, most_before = unsettled, most
        for _ in range(block):
            first, stop = max(0, unsettled - 2 * stride), min(states, unsettled + window)
            most, unsettled = _gauss_seidel(table.rows, gamma, charge, first, stop, small, values)
            if unsettled == states:
                return True
        if unsettled <= settled_before + 1 and most > most_before / 4:
            break
    return False


def _stride(table: SparseTable) -> int:
    """How far out in the order one step can go, from all but a few states."""
    offsets, target, _, reward = table.rows
    firsts = offsets[: -1 : len(reward) // table.states].astype(np.int64)
    farthest = np.maximum.reduceat(np.where(target < table.states, target, 0), firsts)
    return max(1, int(np.quantile((farthest - np.arange(table.states))[:: 1 + table.states // 1000], 0.9)))


@kernel
def _backwards_from(offsets: Indices, target: Indices, seeds: Ints, together: int) -> Ints:
    """Breadth first against the transitions: from the first `together` seeds at once, then one by one."""
    states = len(seeds)
    actions = (len(offsets) - 1) // states
    ends = np.zeros(states + 2, np.uint32)
    for outcome in range(len(target)):
        ends[target[outcome]] += 1
    for state in range(states + 1):
        ends[state + 1] += ends[state]
    source = np.empty(len(target), np.uint32)
    for state in range(states):
        for outcome in range(offsets[state * actions], offsets[(state + 1) * actions]):
            ends[target[outcome]] -= 1
            source[ends[target[outcome]]] = state
    order, met, head, tail = np.empty(states, np.int64), np.zeros(states, np.uint8), 0, 0
    for index in range(states):
        if not met[seeds[index]]:
            met[seeds[index]], order[tail] = 1, seeds[index]
            tail += 1
        while head < tail and index + 1 >= together:
            for edge in range(ends[order[head]], ends[order[head] + 1]):
                if not met[source[edge]]:
                    met[source[edge]], order[tail] = 1, source[edge]
                    tail += 1
            head += 1
    return order


def reordered(table: SparseTable, gamma: float, floor: float) -> tuple[SparseTable, Indices]:
    """The table with the best states first and the rest by distance to those; and each state's place."""
    offsets, target, _, reward = table.rows
    states, actions = table.states, len(reward) // table.states
    values = np.append(np.full(states, floor), 0.0)
    promise = table.back_up(values, gamma).values[:-1]
    best = promise >= promise.max() - _NEARLY * np.ptp(promise)
    seeds = np.argsort(-promise, kind="stable")
    order = _backwards_from(offsets, target, seeds, int(np.count_nonzero(best)))
    place = np.full(states + 1, states, np.uint32)
    place[order] = np.arange(states)
    chosen = (order[:, None] * actions + np.arange(actions)).ravel()
    offsets, target, probability = gather(table.rows, chosen)
    return SparseTable((offsets, place[target], probability, reward[chosen]), states, table.arithmetic), place


def policy_inwards(table: SparseTable) -> Ints:
    """The actions that head for the first states of a `reordered` table."""
    unpaid = evolve(table, rows=(*table.rows[:3], np.where(table.reward > -np.inf, 0.0, -np.inf)))
    return unpaid.back_up(-np.arange(table.states + 1.0), 1.0).policy
