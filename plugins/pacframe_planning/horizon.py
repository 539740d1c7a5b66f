"""Backward induction, which stops early once the residual bounds the steps that are left."""

import numpy as np

from pacframe import LimitError, Model, Plan, Policy
from pacframe.arrays import Floats, Ints, as_codes
from pacframe.limits import MAX_POLICY_ENTRIES
from pacframe_planning import kernels
from pacframe_planning.bounds import Bracket, Residual
from pacframe_planning.tables import DenseTable, SparseTable, Table

_RUN_SHARE = 0.25  # of the tolerance, spent on playing one action for many steps
# The work between two looks at the bound: enough to hide Python's share, and short enough for Ctrl-C.
_LEAST_WORK, _MOST_WORK = 30_000, 200_000_000
_BUFFER_ENTRIES = 1 << 20
# A periodic model's values settle only when compared this many steps apart, which most short periods divide.
_CYCLE = 420


def backward_induction(model: Model, table: Table, horizon: int, tolerance: float) -> Plan:
    values, runs = np.zeros(table.states + 1), _Runs(table, horizon, _RUN_SHARE * tolerance / horizon)
    left, rounding, wanted = horizon, 0.0, (1 - _RUN_SHARE) * tolerance
    # BLAS does a dense table's work out here, so that table takes one step in each call.
    work = len(table.reward) + (len(table.rows[1]) if isinstance(table, SparseTable) else _MOST_WORK)
    cycle = _CYCLE * max(1, 4 * _LEAST_WORK // (_CYCLE * work))
    cycle_began: tuple[Floats, float] | None = None  # the values and the rounding then
    while True:
        rows = table.one_step(values, 1.0).rows if isinstance(table, DenseTable) else table.rows
        stride = min(max(_LEAST_WORK // work, (horizon - left) // 4), _MOST_WORK // work)
        steps = max(1, min(stride, left % cycle or cycle))
        steps, closed, low, high, sizes = kernels.induct(
            rows, steps, runs.allowance, values, runs.regret, runs.buffer, runs.ends
        )
        runs.keep(closed, left)
        left, rounding = left - steps, rounding + 2 * table.arithmetic.rounding * sizes
        size = float(np.abs(values).max()) + max(-low, high)
        ahead = table.arithmetic.bracket(Residual(low, high, size), 1.0, left)
        if left % cycle == 0:
            if cycle_began is not None and left + cycle <= runs.open_until:
                change, slack = (values - cycle_began[0])[:-1], (rounding - cycle_began[1]) / 2
                by_cycles = table.arithmetic.repeated(change.min(), change.max(), slack, left // cycle)
                ahead = min(ahead, by_cycles, key=lambda bracket: bracket.error)
                slope = change / cycle
                error = rounding + _off_line(table, values, slope, left, runs.open_actions)
                if left and error <= wanted:
                    return runs.plan(model, values[:-1] + left * slope, error)
            cycle_began = values.copy(), rounding
        bracket = Bracket(ahead.shift, ahead.error + rounding, ahead.noise + rounding)
        if not left or bracket.ends_search(wanted):
            return runs.plan(model, values[:-1] + bracket.shift, bracket.error)


def _off_line(table: Table, values: Floats, slope: Floats, left: int, actions: Ints) -> float:
    """How far `left` more steps can take the optimal values, and those of `actions`, from a straight line.

    Each state has its own slope, as where a paying goal and a trap both absorb. A backup is convex along the
    line and a policy's is linear, so the line's two ends bound all steps between.
    """
    chosen, total = np.arange(0, len(table.reward), len(table.reward) // table.states) + actions, 0.0
    for step in (0, left - 1):
        on_line = values + step * np.append(slope, 0.0)
        backup = table.back_up(on_line, 1.0)
        excess = (backup.values - on_line)[:-1] - slope
        slack = 2 * table.arithmetic.rounding * (backup.residual.size + np.abs(values).max())
        total += excess.max(initial=0.0) + (backup.gap[chosen] - excess).max(initial=0.0) + 2 * slack
    return float(left * total / 2)


class _Runs:
    """The policy so far, from the horizon backwards, and the arrays in which `kernels.induct` adds to it."""

    def __init__(self, table: Table, horizon: int, allowance: float) -> None:
        self.allowance, self.regret = allowance, np.zeros((2, len(table.reward)))
        room = max(1, min(_CYCLE, _BUFFER_ENTRIES // table.states))
        self.buffer, self.ends = np.empty((room, table.states), np.int32), np.empty(room, np.int64)
        self.open_until = self._horizon = horizon  # the step at which the open run ends
        self._actions: list[Ints] = []
        self._starts: list[Ints] = []
        self._entries = table.states

    def keep(self, closed: int, left: int) -> None:
        if not closed:
            return
        self._entries += self.buffer[:closed].size
        if self._entries > MAX_POLICY_ENTRIES:
            raise LimitError(
                f"The policy for horizon {self._horizon:,} changes so often that it is past pacframe's "
                f"limit of {MAX_POLICY_ENTRIES:,} entries. Use a discount or a larger epsilon."
            )
        self._actions.append(self.buffer[:closed][::-1].copy())
        self._starts.append(left - self.ends[:closed][::-1])
        self.open_until = int(self._starts[-1][0])

    @property
    def open_actions(self) -> Ints:
        return as_codes(self.regret[0].reshape(self.buffer.shape[1], -1).argmin(axis=1))

    def plan(self, model: Model, values: Floats, error: float) -> Plan:
        """Lets the open run reach back to step 0, and adds to `error` what playing by runs can lose."""
        actions = np.concatenate([self.open_actions[np.newaxis], *self._actions[::-1]])
        policy = Policy(model.automaton, actions, np.concatenate([[0], *self._starts[::-1]]))
        error += self.open_until * float(self.regret[0].reshape(model.shape).min(axis=1).max())
        return Plan(policy, values, error + (self._horizon - self.open_until) * self.allowance)
