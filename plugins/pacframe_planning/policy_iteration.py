"""Policy iteration with Gauss-Seidel sweeps between its evaluations, for small or slowly mixing models.

The values start below the optimal ones and keep v ≤ Tv. So a round does at least as well as a step of value
iteration, however rough its evaluation, until the residual is down to what rounding can cause.
"""

import numpy as np

from pacframe.arrays import Floats, as_floats
from pacframe_planning.bounds import Bracket
from pacframe_planning.sweeps import policy_inwards, reordered, sweep_both_ways, sweep_outwards
from pacframe_planning.tables import Backup, DenseTable, SparseTable, Table, centre

FEW_STATES = 100  # up to here a dense solve costs less than anything cleverer
_MAX_ROUNDS_IN_NOISE = 100


def policy_iteration(table: Table, gamma: float, tolerance: float) -> tuple[Backup, Bracket]:
    if isinstance(table, DenseTable) or table.states <= FEW_STATES:
        return _iterate(table, gamma, tolerance)
    ordered, place = reordered(table, gamma, _floor(table, gamma))
    backup, bracket = _iterate(ordered, gamma, tolerance)
    gap = backup.gap.reshape(table.states, -1)[place[:-1]].ravel()
    return Backup(backup.values[place], backup.policy[place[:-1]], backup.residual, gap), bracket


def _floor(table: Table, gamma: float) -> float:
    """A constant v with v ≤ Tv."""
    sure = float(table.reward.reshape(table.states, -1).max(axis=1).min())
    return min(sure / (1 - gamma * chance) for chance in table.arithmetic.going_on)


def _iterate(table: Table, gamma: float, tolerance: float) -> tuple[Backup, Bracket]:
    values = np.full(table.states + 1, _floor(table, gamma))
    values[-1] = 0.0
    # Lowering all values by c, as `centre` does, goes with lowering all rewards by (1 − γ) · c.
    charge, rounds_in_noise = (1 - gamma) * centre(values, table), 0
    if isinstance(table, SparseTable) and table.states > FEW_STATES:
        _spread_rewards(table, gamma, charge, tolerance, values)
    while True:
        backup = table.back_up(values, gamma)
        bracket = table.arithmetic.bracket(backup.residual, gamma)
        if bracket.ends_search(tolerance) or rounds_in_noise == _MAX_ROUNDS_IN_NOISE:
            return backup, bracket
        gains = backup.values[:-1] - values[:-1] - charge
        in_noise = bool(np.abs(gains).max() <= 4 * bracket.noise)
        rounds_in_noise += in_noise
        # One step of value iteration, less whatever rounding has put too high.
        sure = gains + min(gains.min(), 0.0) * gamma / (1 - gamma)
        values[:-1] += np.maximum(sure, _rise(table.chain(backup.policy), gamma, gains))
        charge += (1 - gamma) * centre(values, table)
        # Solving a self-loop magnifies rounding, which would undo the last digits of the evaluation.
        if isinstance(table, SparseTable) and not in_noise:
            sweep_both_ways(table, gamma, charge, values)


def _spread_rewards(
    table: SparseTable, gamma: float, charge: float, tolerance: float, values: Floats
) -> None:
    if not sweep_outwards(table, gamma, charge, tolerance * (1 - gamma) / 2, values):
        # A greedy policy may turn its back on a far reward that the sweeps have barely carried to it.
        inwards = table.chain(policy_inwards(table))
        gains = inwards.back_up(values, gamma).values[:-1] - values[:-1] - charge
        values[:-1] += _rise(inwards, gamma, gains).clip(min=0)


def _rise(chain: Table, gamma: float, gains: Floats) -> Floats:
    """At most the x with (I − γP) x = gains, which is how far a policy's values are above the present."""
    if isinstance(chain, DenseTable) or chain.states <= FEW_STATES:
        system = -gamma * chain.matrix()
        system.flat[:: chain.states + 1] += 1.0
        return as_floats(np.linalg.solve(system, gains))
    from pacframe_planning.krylov import solve_from_below

    return solve_from_below(chain, gamma, gains)
