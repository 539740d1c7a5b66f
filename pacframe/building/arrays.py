"""A model from a transition array and a reward array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacframe.arrays import Bools, Floats, as_codes, as_floats, offsets_of
from pacframe.errors import InputError
from pacframe.labels import Labels
from pacframe.limits import MAX_ACTIONS, MAX_OUTCOMES, MAX_PAIRS, MAX_STATES, check_limit
from pacframe.model import Dense, Model, Outcomes

# Wide enough for float32 input and for probabilities typed to six places. Such rows are rescaled.
SUM_TOLERANCE = 1e-5
ROW_SUM_ROUNDING = 1e-14  # rows this close to 1 are kept as they are
_CACHED_ENTRIES = 1 << 15  # a block of this size is copied and checked while it is in the cache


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
    states, actions = _sizes(transitions.shape, sparse)
    check_size(states, actions, transitions.nnz if sparse else 0)
    rewards = _numbers(rewards, "R")
    if rewards.shape not in ((states, actions), (states, actions, states)):
        raise InputError(
            f"R must have shape {states, actions} or {states, actions, states}, not {rewards.shape}."
        )
    if not np.isfinite(rewards).all():
        wrong = np.argwhere(~np.isfinite(rewards))[0].tolist()
        hint = " To leave an action out, use Model.from_transitions." * bool(np.isneginf(rewards[*wrong]))
        raise InputError(f"R{wrong} is not a finite number.{hint}")

    def place(row: int) -> str:
        return f"state {row // actions}, action {row % actions}"

    # Both copy what they keep, so that the model cannot change under its user's hands.
    dynamics = (_sparse if sparse else _dense)(transitions, rewards, place)
    numbered = Labels(range(states))
    return Model(numbered, Labels(range(actions)), numbered, dynamics, _start(start, states))


def _sizes(shape: tuple[int, ...], sparse: bool) -> tuple[int, int]:
    if 0 not in shape and sparse and len(shape) == 2 and shape[0] % shape[1] == 0:
        return shape[1], shape[0] // shape[1]
    if 0 not in shape and not sparse and len(shape) == 3 and shape[0] == shape[2]:
        return shape[0], shape[1]
    hint = " If it is (A, S, S), give P.transpose(1, 0, 2)." * (len(shape) == 3 and shape[1] == shape[2])
    raise InputError(f"P must have shape (S, A, S), or be sparse with shape (S·A, S), not {shape}.{hint}")


def _numbers(values: Any, name: str) -> Floats:
    try:
        if np.iscomplexobj(values) or np.ma.is_masked(values):
            raise InputError(f"{name} has complex or masked entries; each must be a real number.")
        return np.asarray(values, np.float64)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a rectangular array of numbers.") from None


def _dense(transitions: Floats, rewards: Floats, place: Callable[[int], str]) -> Dense:
    states, actions, _ = transitions.shape
    rows, sums, ones = np.empty((states * actions, states)), np.empty(states * actions), np.ones(states)
    together = 1 + _CACHED_ENTRIES // (actions * states)
    for state in range(0, states, together):
        block = slice(state * actions, (state + together) * actions)
        rows[block] = transitions[state : state + together].reshape(-1, states)
        if not (least := rows[block].min()) >= 0:
            raise _not_a_probability(least, place(block.start + int(rows[block].argmin()) // states))
        sums[block] = rows[block] @ ones
    if check_sums(sums, place):
        rows /= sums[:, None]
    return Dense(rows.reshape(transitions.shape), np.array(rewards, order="C"))


def _sparse(transitions: Any, rewards: Floats, place: Callable[[int], str]) -> Outcomes:
    try:
        matrix = transitions.tocsr(copy=True)
        matrix.check_format()  # the kernels do not check indices
    except ValueError as error:
        raise InputError(f"P is a malformed sparse matrix: {error}.") from None
    if not _numbers(matrix.data, "P").min(initial=1.0) > 0:
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if not matrix.data.min(initial=1) > 0:
            row = np.searchsorted(matrix.indptr, matrix.data.argmin(), side="right") - 1
            raise _not_a_probability(matrix.data.min(), place(int(row)))
    matrix.data = probability = as_floats(matrix.data)
    sums, lengths = matrix @ np.ones(matrix.shape[1]), np.diff(matrix.indptr)
    if check_sums(sums, place):
        probability /= np.repeat(sums, lengths)
    successor = as_codes(matrix.indices)
    if rewards.ndim == 2:
        reward = np.repeat(rewards.ravel(), lengths)
    else:
        reward = rewards.reshape(matrix.shape)[np.repeat(np.arange(len(lengths)), lengths), successor]
    return Outcomes(matrix.indptr, probability, successor, successor, reward)


def _not_a_probability(entry: float, place: str) -> InputError:
    return InputError(f"P has {'a negative probability' if entry < 0 else 'a NaN'} at {place}.")


def sparse_outcomes(dense: Dense, used: Bools | None = None) -> Outcomes:
    """With `used`, every other row is left empty."""
    states = len(dense.probability)
    rows = slice(None) if used is None else used
    probability = dense.probability.reshape(-1, states)[rows]
    possible, lengths = probability > 0, np.zeros(dense.probability.size // states, np.int64)
    lengths[rows] = np.count_nonzero(possible, axis=1)
    check_limit(int(lengths.sum()), MAX_OUTCOMES, "outcomes")
    successor = np.broadcast_to(np.arange(states, dtype=np.int32), possible.shape)[possible]
    reward = np.broadcast_to(dense.reward.reshape(len(lengths), -1)[rows], possible.shape)[possible]
    return Outcomes(offsets_of(lengths), probability[possible], successor, successor, reward)


def _start(start: Any, states: int) -> Outcomes:
    if isinstance(start, int | np.integer) and not isinstance(start, bool):
        if not 0 <= start < states:
            raise InputError(f"The start state {start} is not among 0 to {states - 1}.")
        return Outcomes([0, 1], [1.0], [start], [start], [0.0])
    weights = _numbers(start, "start")
    if weights.shape != (states,) or (weights < 0).any():
        raise InputError(f"start must be a state's number, or {states} probabilities.")
    check_sums(weights.sum(keepdims=True), lambda _: "the start")
    possible = np.flatnonzero(weights)
    return Outcomes([0, len(possible)], weights[possible] / weights.sum(), possible, possible, 0.0 * possible)
