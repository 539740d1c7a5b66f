"""A model from a transition array and a reward array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacframe.arrays import Floats, as_codes, as_floats, offsets_of, segment_sums
from pacframe.errors import InputError
from pacframe.labels import Labels
from pacframe.limits import MAX_ACTIONS, MAX_OUTCOMES, MAX_PAIRS, MAX_STATES, check_limit
from pacframe.model import Dense, Model, Outcomes

# Wide enough for float32 input and for probabilities typed to six places. Such rows are rescaled.
SUM_TOLERANCE = 1e-5
ROW_SUM_ROUNDING = 1e-14


def check_size(states: int, actions: int, outcomes: int = 0) -> None:
    check_limit(states, MAX_STATES, "states")
    check_limit(actions, MAX_ACTIONS, "actions")
    check_limit(states * actions, MAX_PAIRS, "(state, action) pairs")
    check_limit(outcomes, MAX_OUTCOMES, "outcomes")


def check_sums(sums: Floats, place: Callable[[int], str]) -> bool:
    """Refuses a row that does not sum to 1, and says whether any needs rescaling."""
    errors = np.abs(sums - 1)
    wrong = np.flatnonzero(~(errors <= SUM_TOLERANCE))
    if wrong.size:
        raise InputError(f"The probabilities of {place(int(wrong[0]))} sum to {sums[wrong[0]]:.10g}, not 1.")
    return bool(errors.max(initial=0.0) > ROW_SUM_ROUNDING)


def from_arrays(transitions: Any, rewards: Any, start: Any) -> Model:
    sparse = hasattr(transitions, "tocsr")
    if not sparse:
        transitions = _numbers(transitions, "P")
    shape = transitions.shape
    states = shape[-1] if shape else 0
    fits = (
        len(shape) == 2 and shape[0] % max(states, 1) == 0
        if sparse
        else len(shape) == 3 and shape[0] == states
    )
    if not fits or 0 in shape:
        raise InputError(f"P must have shape (S, A, S), or be sparse with shape (S·A, S), not {shape}.")
    actions = shape[0] // states if sparse else shape[1]
    check_size(states, actions, transitions.nnz if sparse else 0)
    rewards = _numbers(rewards, "R")
    if rewards.shape not in ((states, actions), (states, actions, states)):
        raise InputError(
            f"R must have shape {states, actions} or {states, actions, states}, not {rewards.shape}."
        )
    if not np.isfinite(rewards).all():
        raise InputError(f"R{np.argwhere(~np.isfinite(rewards))[0].tolist()} is not a finite number.")

    def place(row: int) -> str:
        return f"state {row // actions}, action {row % actions}"

    dynamics = (_sparse if sparse else _dense)(transitions, rewards.copy(), place)
    numbered = Labels(range(states))
    return Model(numbered, Labels(range(actions)), numbered, dynamics, _start(start, states))


def _numbers(values: Any, name: str) -> Floats:
    try:
        return as_floats(values)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers.") from None


def _dense(transitions: Floats, rewards: Floats, place: Callable[[int], str]) -> Dense:
    rows = transitions.reshape(-1, transitions.shape[-1])
    if rows.min() < 0:
        raise InputError(f"P has a negative probability at {place(int(rows.min(axis=1).argmin()))}.")
    sums = rows @ np.ones(rows.shape[1])
    # A copy either way, so that the model cannot change under its user's hands.
    rows = rows / sums[:, None] if check_sums(sums, place) else rows.copy()
    return Dense(rows.reshape(transitions.shape), rewards)


def _sparse(transitions: Any, rewards: Floats, place: Callable[[int], str]) -> Outcomes:
    matrix = transitions.tocsr(copy=True)
    matrix.eliminate_zeros()
    probability, lengths = as_floats(matrix.data), np.diff(matrix.indptr)
    if probability.size and probability.min() < 0:
        row = np.searchsorted(matrix.indptr, probability.argmin(), side="right") - 1
        raise InputError(f"P has a negative probability at {place(int(row))}.")
    sums = segment_sums(probability, matrix.indptr)
    if check_sums(sums, place):
        probability /= np.repeat(sums, lengths)
    successor = as_codes(matrix.indices)
    if rewards.ndim == 2:
        reward = np.repeat(rewards.ravel(), lengths)
    else:
        reward = rewards.reshape(matrix.shape)[np.repeat(np.arange(len(lengths)), lengths), successor]
    return Outcomes(matrix.indptr, probability, successor, successor, reward)


def sparse_outcomes(dense: Dense) -> Outcomes:
    possible = dense.probability > 0
    check_limit(np.count_nonzero(possible), MAX_OUTCOMES, "outcomes")
    successor = np.broadcast_to(np.arange(len(possible), dtype=np.int32), possible.shape)[possible]
    reward = np.broadcast_to(np.atleast_3d(dense.reward), possible.shape)[possible]
    return Outcomes(
        offsets_of(possible.sum(axis=2).ravel()), dense.probability[possible], successor, successor, reward
    )


def _start(start: Any, states: int) -> Outcomes:
    if isinstance(start, int | np.integer):
        if not 0 <= start < states:
            raise InputError(f"The start state {start} is not among 0 to {states - 1}.")
        return Outcomes([0, 1], [1.0], [start], [start], [0.0])
    weights = _numbers(start, "start")
    if weights.shape != (states,) or (weights < 0).any():
        raise InputError(f"start must be a state's number, or {states} probabilities.")
    check_sums(weights.sum(keepdims=True), lambda _: "the start")
    possible = np.flatnonzero(weights)
    return Outcomes([0, len(possible)], weights[possible] / weights.sum(), possible, possible, 0.0 * possible)
