"""Modified policy iteration, for models that mix fast.

Between two full backups it sweeps over a shortlist: each state's best action and its close rivals. The sweeps
work on a correction to the values, so single precision is enough, and twice as much of it fits in the cache.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacframe.arrays import Floats, Ints
from pacframe.jit import kernel
from pacframe_planning.bounds import Bracket, Residual
from pacframe_planning.kernels import Indices, gather
from pacframe_planning.tables import Backup, DenseTable, Table, centre, without_outcomes

Singles: TypeAlias = NDArray[np.float32]

_MAX_ROUNDS = 30
_PROGRESS = (
    0.3  # the share of the error that three rounds may leave, unless the discount alone is quick enough
)
_RIVALS = 0.3  # the most, for each state on average
_WINDOW = 4  # sweeps over which the rate of contraction is measured
_PATIENCE = 400  # the most sweeps that may still seem needed at that rate
# By how much a round shrinks the error: when the shortlist may lack a better action, and at the most.
_HESITANT, _CONFIDENT = 0.1, 1e-5


def shortlist_iteration(table: Table, gamma: float, tolerance: float) -> tuple[Backup, Bracket] | None:
    """None if it would take long."""
    values, errors = np.zeros(table.states + 1), [math.inf] * 3
    backup = without_outcomes(table, table.reward).back_up(values, gamma)  # all successors are worth 0
    for _ in range(_MAX_ROUNDS):
        bracket = table.arithmetic.bracket(backup.residual, gamma)
        if bracket.ends_search(tolerance):
            return backup, bracket
        needed = max(tolerance, bracket.noise) / bracket.error
        if bracket.error > _PROGRESS * max(errors[-3:]) and gamma**_PATIENCE > needed:
            break
        errors.append(bracket.error)
        correction = _correction(table, gamma, backup, values, needed)
        if correction is None:
            break
        values += correction
        centre(values, table)
        backup = table.back_up(values, gamma)
    return None


def _correction(table: Table, gamma: float, backup: Backup, values: Floats, needed: float) -> Floats | None:
    """What to add to `values`, on the way to an error that is `needed` times the present one."""
    low, high, _ = backup.residual
    level = (low + high) / 2 if table.arithmetic.endless else 0.0
    scale = max(high - level, level - low)
    if scale == 0:
        return None
    chosen, complete = _shortlist(backup, scale)
    owner = chosen // (len(backup.gap) // table.states)
    residual = (backup.values - values - level) / scale
    advantage = (residual[owner] - backup.gap[chosen] / scale).astype(np.float32)
    sweep = _sweeper(table, gamma, chosen, owner, advantage)
    correction = residual.astype(np.float32)
    correction[-1] = 0.0

    def error(least: float, most: float) -> float:
        return table.arithmetic.bracket(Residual(least, most, 0.0), gamma).error

    errors = [error((low - level) / scale, (high - level) / scale)]
    wanted = errors[0] * max(needed / 2, _CONFIDENT if complete else _HESITANT)
    while errors[-1] > wanted:
        if len(errors) > _WINDOW:
            rate = math.log(errors[-1 - _WINDOW] / errors[-1]) / _WINDOW
            if rate * _PATIENCE <= math.log(errors[-1] / (errors[0] * needed / 2)):
                return None
        previous, correction = correction, sweep(correction)
        change = (correction - previous)[:-1]
        errors.append(error(float(change.min()), float(change.max())))
    return scale * correction.astype(np.float64)


def _shortlist(backup: Backup, margin: float) -> tuple[Ints, bool]:
    """The rows of the best actions and their closest rivals, and whether that is all within `margin`."""
    states = len(backup.policy)
    gaps = backup.gap.reshape(states, -1)
    sample = np.sort(gaps[:: 1 + states // 500], axis=None)
    room = int((1 + _RIVALS) * len(sample) / gaps.shape[1])
    affordable = sample[room] if room < len(sample) else np.inf
    listed = backup.gap < min(margin, affordable)
    listed[np.arange(0, gaps.size, gaps.shape[1]) + backup.policy] = True
    return np.flatnonzero(listed), bool(margin <= affordable)


def _sweeper(
    table: Table, gamma: float, chosen: Ints, owner: Ints, advantage: Singles
) -> Callable[[Singles], Singles]:
    if isinstance(table, DenseTable):
        block, firsts = table.probability[chosen], np.searchsorted(owner, np.arange(table.states))
        return lambda x: np.append(np.maximum.reduceat(advantage + gamma * (block @ x[:-1]), firsts), 0.0)
    columns, owners = gather(table.rows, chosen, np.float32), owner.astype(np.uint32)
    return lambda x: _sweep(*columns, owners, advantage, np.float32(gamma), x)


@kernel
def _sweep(
    offsets: Indices,
    target: Indices,
    probability: Singles,
    owner: Indices,
    advantage: Singles,
    gamma: np.float32,
    correction: Singles,
) -> Singles:
    updated = np.empty(len(correction), np.float32)
    updated[:-1] = -np.inf
    updated[-1] = 0.0
    for row in range(len(owner)):
        ahead = np.float32(0)
        for outcome in range(offsets[row], offsets[row + 1]):
            ahead += probability[outcome] * correction[target[outcome]]
        updated[owner[row]] = max(updated[owner[row]], advantage[row] + gamma * ahead)
    return updated
