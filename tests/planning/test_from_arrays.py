import numpy as np
import pytest
from scipy import sparse

import pacframe
from pacframe import Model

P = np.array([[[0.5, 0.5], [1, 0], [0.1, 0.9]], [[0, 1], [0.25, 0.75], [1, 0]]])
R = np.array([[1.0, 0, -1], [2, 0.5, 3]])
ROWS = P.reshape(6, 2)


def values(*arguments):
    return pacframe.plan(Model.from_arrays(*arguments), discount=0.9).values


def changed(array, place, entry):
    array = array.copy()
    array[place] = entry
    return array


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "moves",
    [
        P.tolist(),
        P.astype(np.float32),
        np.asfortranarray(P),
        read_only(P),
        P * (1 + 1e-12),
        *(kind(ROWS) for kind in (sparse.csr_array, sparse.csc_matrix, sparse.lil_array, sparse.dok_array)),
        sparse.coo_array((np.tile(ROWS.ravel() / 2, 2), np.tile(np.indices((6, 2)).reshape(2, -1), 2))),
        sparse.csr_array(ROWS.astype(np.float32)),
    ],
)
@pytest.mark.parametrize("rewards", [R, np.asfortranarray(R), np.broadcast_to(R[..., None], P.shape)])
def test_every_layout_gives_the_same_values(moves, rewards):
    assert values(moves, rewards) == pytest.approx(values(P, R), abs=1e-5)


@pytest.mark.parametrize("kind", [np.array, lambda rows: sparse.csr_array(rows.reshape(6, 2))])
def test_the_model_and_the_users_arrays_stay_apart(kind):
    moves, rewards = kind(P * (1 + 1e-9)), R.copy()
    model = Model.from_arrays(moves, rewards)
    assert moves.sum() == pytest.approx(6 * (1 + 1e-9), abs=1e-13)
    moves *= 0
    rewards *= 0
    assert pacframe.plan(model, discount=0.9).values == pytest.approx(values(P, R))


def test_sparse_input_stays_sparse():
    model = Model.from_arrays(sparse.eye_array(300_000), np.ones((300_000, 1)))
    assert len(model.outcomes.successor) == 300_000


def test_a_start_distribution():
    model = Model.from_arrays(P, R, start=[0.25, 0.75])
    assert model.start_value(np.array([4.0, 8.0])) == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((P.transpose(1, 0, 2), R), r"P.transpose\(1, 0, 2\)"),
        ((ROWS, R), "must have shape"),
        ((np.empty((0, 2, 0)), R), "must have shape"),
        ((None, R), "must have shape"),
        ((sparse.csr_array(ROWS[:5]), R), "must have shape"),
        (([[[1]], [[1, 0]]], R), "rectangular"),
        ((P + 0j, R), "complex"),
        ((P, np.ma.masked_less(R, 0)), "masked"),
        ((P, R.T), "R must have shape"),
        ((P, changed(R, (1, 2), np.nan)), r"R\[1, 2\] is not a finite"),
        ((P, changed(R, (1, 2), -np.inf)), "from_transitions"),
        ((changed(P, (1, 2), 0), R), "state 1, action 2 sum to 0"),
        ((changed(P, (0, 1), [0.5, 0.4]), R), "state 0, action 1 sum to 0.9"),
        ((changed(P, (0, 1), [np.inf, 0]), R), "state 0, action 1 sum to inf"),
        ((changed(P, (1, 1), [1.5, -0.5]), R), "negative probability at state 1, action 1"),
        ((changed(P, (1, 1), np.nan), R), "NaN at state 1, action 1"),
        ((sparse.csr_array(changed(ROWS, 4, [1.5, -0.5])), R), "negative probability at state 1, action 1"),
        ((sparse.csr_array(changed(ROWS, 4, np.nan)), R), "NaN at state 1, action 1"),
        ((sparse.csr_array(changed(ROWS, 5, 0)), R), "state 1, action 2 sum to 0"),
        ((sparse.csr_array((6, 2)), R), "sum to 0"),
        ((sparse.csr_array((np.ones(6), [0, 1, 2, 0, 0, 0], range(7)), shape=(6, 2)), R), "malformed"),
        ((sparse.coo_array((10**9, 10**9)), R), "limit"),
        ((P, R, 2), "not among 0 to 1"),
        ((P, R, -1), "not among 0 to 1"),
        ((P, R, 0.5), "start must be"),
        ((P, R, [0.5, 0.4]), "the start sum to 0.9"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(pacframe.InputError, match=message):
        Model.from_arrays(*arguments)
