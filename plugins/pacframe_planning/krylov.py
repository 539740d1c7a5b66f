"""Solves (I − γP) x = b for one policy's sparse P.

The method is BiCGSTAB, preconditioned by the incomplete factorisation (D + L) D⁻¹ (D + U), where L and U are
the matrix's own triangles. That is exact on a chain of states, and leaves few slow modes elsewhere.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import LinearOperator, bicgstab, spsolve

from pacframe.arrays import Floats, as_floats
from pacframe.jit import kernel
from pacframe_planning.kernels import Rows
from pacframe_planning.tables import SparseTable

_MAX_ITERATIONS = 1000
_LONG_ROW = 32  # is not searched for a way back, which would take quadratic time


@kernel
def _inverse_diagonal(rows: Rows, gamma: float) -> Floats:
    offsets, target, probability, reward = rows
    inverse = np.empty(len(reward))
    for state in range(len(reward)):
        returning = 0.0
        for outcome in range(offsets[state], offsets[state + 1]):
            other = np.int64(target[outcome])
            if other == state:
                returning += probability[outcome]
            elif other < state and offsets[other + 1] - offsets[other] <= _LONG_ROW:
                for back in range(offsets[other], offsets[other + 1]):
                    if target[back] == state:
                        returning += probability[outcome] * inverse[other] * gamma * probability[back]
        inverse[state] = 1 / (1 - gamma * min(returning, 1.0))
    return inverse


@kernel
def _precondition(rows: Rows, gamma: float, inverse: Floats, right: Floats) -> Floats:
    """Each pass reads whole rows, since the entries that it has not reached are still 0."""
    offsets, target, probability, _ = rows
    states = len(inverse)
    forwards, solution = np.zeros(states + 1), np.zeros(states + 1)
    for state in range(states):
        ahead = 0.0
        for outcome in range(offsets[state], offsets[state + 1]):
            ahead += probability[outcome] * forwards[target[outcome]]
        forwards[state] = inverse[state] * (right[state] + gamma * ahead)
    for state in range(states - 1, -1, -1):
        ahead = 0.0
        for outcome in range(offsets[state], offsets[state + 1]):
            ahead += probability[outcome] * solution[target[outcome]]
        solution[state] = forwards[state] + inverse[state] * gamma * ahead
    return solution[:states]


def solve_from_below(chain: SparseTable, gamma: float, right: Floats) -> Floats:
    """An x with (I − γP) x ≤ `right`, up to rounding, and close to equality."""
    states, scale = chain.states, float(np.abs(right).max()) or 1.0
    offsets, target, probability, _ = chain.rows
    moves = csr_array((probability, target.view(np.int32), offsets.view(np.int32)), (states, states + 1))
    inverse = _inverse_diagonal(chain.rows, gamma)

    def times(x: Floats) -> Floats:
        return as_floats(x - gamma * (moves @ np.append(x, 0.0)))

    def operator(apply: Callable[[Floats], Floats]) -> Any:
        return LinearOperator((states, states), apply, dtype=np.float64)

    guess = operator(lambda x: _precondition(chain.rows, gamma, inverse, x))
    limits: dict[str, Any] = {"rtol": 0, "atol": (1 - gamma) / 10, "maxiter": min(_MAX_ITERATIONS, states)}
    with np.errstate(all="ignore"):  # a breakdown shows in the residual
        solution = scale * bicgstab(operator(times), right / scale, M=guess, **limits)[0]
        left_over = (times(solution) - right) / (1 - gamma)
    if np.abs(left_over).max() <= scale / 5:
        return as_floats(solution - left_over.max(initial=0.0))
    # Only a chain with many nearly closed parts gets here, and its factors stay sparse.
    return as_floats(spsolve((eye_array(states) - gamma * moves[:, :-1]).tocsc(), right))
