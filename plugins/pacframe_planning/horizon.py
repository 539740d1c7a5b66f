"""Backward induction, which stops early once the residual bounds the steps that are left."""

import numpy as np

from pacframe import LimitError, Model, Plan, Policy
from pacframe.arrays import Ints
from pacframe.limits import MAX_POLICY_ENTRIES
from pacframe_planning import kernels
from pacframe_planning.bounds import Bracket, Residual
from pacframe_planning.tables import DenseTable, SparseTable, Table

_RUN_SHARE = 0.25  # of the tolerance, spent on playing one action for many steps
# The work between two looks at the bound: enough to hide Python's share, and short enough for Ctrl-C.
_LEAST_WORK, _MOST_WORK = 30_000, 200_000_000
_BUFFER_ENTRIES = 1 << 20


def backward_induction(model: Model, table: Table, horizon: int, tolerance: float) -> Plan:
    states, pairs = table.states, len(table.reward)
    values, regret = np.zeros(states + 1), np.zeros((2, pairs))
    allowance = _RUN_SHARE * tolerance / horizon
    room = max(1, min(horizon, _BUFFER_ENTRIES // states))
    buffer, ends = np.empty((room, states), np.int32), np.empty(room, np.int64)
    runs: list[Ints] = []  # from the horizon backwards, as are the steps at which they start
    starts: list[Ints] = []
    done, stored, rounding = 0, 1, 0.0
    while True:
        rows = table.one_step(values, 1.0).rows if isinstance(table, DenseTable) else table.rows
        steps = min(_stride(table, done), horizon - done) if isinstance(table, SparseTable) else 1
        steps, closed, low, high, sizes = kernels.induct(rows, steps, allowance, values, regret, buffer, ends)
        if closed:
            stored += closed
            _check_size(stored * states, horizon)
            runs.append(buffer[:closed].copy())
            starts.append(horizon - done - ends[:closed])
        done += steps
        rounding += 2 * table.arithmetic.rounding * sizes
        size = float(np.abs(values).max()) + max(-low, high)
        ahead = table.arithmetic.bracket(Residual(low, high, size), 1.0, horizon - done)
        bracket = Bracket(ahead.shift, ahead.error + rounding, ahead.noise + rounding)
        if done == horizon or bracket.ends_search((1 - _RUN_SHARE) * tolerance):
            break
    by_action = regret[0].reshape(states, -1)
    runs.append(by_action.argmin(axis=1).astype(np.int32)[np.newaxis])
    starts.append(np.zeros(1, np.int64))
    # Closed runs lose at most the allowance in a step, and the open one what it has lost so far.
    last_closed = int(starts[-2][-1]) if stored > 1 else horizon
    lost = last_closed * float(by_action.min(axis=1).max()) + (horizon - last_closed) * allowance
    actions = np.concatenate([part[::-1] for part in reversed(runs)])
    policy = Policy(model.automaton, actions, np.concatenate(starts)[::-1])
    return Plan(policy, values[:-1] + bracket.shift, bracket.error + lost)


def _stride(table: SparseTable, done: int) -> int:
    work = len(table.rows[1]) + len(table.reward)
    return max(1, min(max(_LEAST_WORK // work, done // 4), _MOST_WORK // work))


def _check_size(entries: int, horizon: int) -> None:
    if entries > MAX_POLICY_ENTRIES:
        raise LimitError(
            f"The policy for horizon {horizon:,} changes so often that it is past pacframe's limit of "
            f"{MAX_POLICY_ENTRIES:,} entries. Use a discount, whose policy is one table, or a larger epsilon."
        )
