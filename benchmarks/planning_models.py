"""Models for the planning benchmark, each as (P, R) for `Model.from_arrays`."""

import numpy as np
from scipy import sparse


def _csr(successors, probabilities):
    """From arrays of shape (S, A, outcomes)."""
    states, actions, outcomes = successors.shape
    rows = np.repeat(np.arange(states * actions, dtype=np.int32), outcomes)
    weights = np.broadcast_to(probabilities, successors.shape).ravel()
    return sparse.csr_matrix((weights, (rows, successors.ravel())), shape=(states * actions, states))


def random_sparse(states, actions=4, outcomes=5, period=1):
    """With a period, each step leads from one class of states to the next."""
    rng = np.random.default_rng(0)
    successors = rng.integers(states // period, size=(states, actions, outcomes)) * period
    successors += ((np.arange(states) + 1) % period)[:, None, None]
    probabilities = rng.dirichlet(np.ones(outcomes), (states, actions))
    return _csr(successors, probabilities), rng.random((states, actions))


def random_dense(states, actions):
    rng = np.random.default_rng(0)
    weights = rng.random((states, actions, states))
    return weights / weights.sum(axis=2, keepdims=True), rng.random((states, actions))


def grid(side, rewards="goal"):
    """Moves go ahead with 0.8 and to each side with 0.1. With a goal, the last corner absorbs."""
    row, column = np.divmod(np.arange(side * side), side)
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    to = [(row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1) for down, right in moves]
    successors = np.array([[to[move], to[move - 1], to[move - 3]] for move in range(4)]).transpose(2, 0, 1)
    probabilities, goal = np.array([0.8, 0.1, 0.1]), side * side - 1
    if rewards == "random":
        return _csr(successors, probabilities), np.random.default_rng(0).random((side * side, 4))
    successors[goal] = goal
    paid = (successors == goal) @ probabilities if rewards == "goal" else -np.ones((side * side, 4))
    paid[goal] = 0.0
    return _csr(successors, probabilities), paid


def river(states):
    """RiverSwim at any length."""
    successors = (np.arange(states)[:, None, None] + np.array([[-1, -1, -1], [-1, 0, 1]])).clip(0, states - 1)
    rewards = np.zeros((states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.005, 1.0
    return _csr(successors, np.array([0.05, 0.6, 0.35])), rewards


def absorbing(states):
    """Random and sparse, but for one state in fifty that absorbs, each with its own reward."""
    transitions, rewards = random_sparse(states)
    stuck = np.repeat(np.arange(states) % 50 == 0, rewards.shape[1])
    staying = _csr(np.broadcast_to(np.arange(states)[:, None, None], (*rewards.shape, 1)), 1.0)
    return (
        sparse.diags(1.0 * ~stuck) @ transitions + sparse.diags(1.0 * stuck) @ staying
    ).sorted_indices(), rewards


def renumbered(model, order):
    """State `order[i]` becomes state i."""
    transitions, rewards = model
    actions = rewards.shape[1]
    moved = transitions[(order[:, None] * actions + np.arange(actions)).ravel()][:, order]
    moved.sort_indices()
    return moved, rewards[order]


def shuffled(model):
    return renumbered(model, np.random.default_rng(1).permutation(len(model[1])))
