"""The Markov chain that a policy makes of a model, and its exact values over a number of steps."""

from __future__ import annotations

import math

import numpy as np
from attrs import frozen

from pacframe.arrays import RANDOM, Floats, Ints, as_offsets, segment_indices, segment_sums
from pacframe.building.arrays import sparse_outcomes
from pacframe.kernels import back_up
from pacframe.model import Dense, Model, Outcomes
from pacframe.policy import Policy
from pacframe.product import product

_SETTLED = 1e-14  # the spread of one step's changes, against the largest value, that is only rounding
_SHORT_RUN = 32
_LEAST_WORK, _MOST_WORK = 100_000, 200_000_000  # in one kernel call: worth a shortcut; still open to Ctrl-C
_MAX_MATRIX_STATES = 2000
_MATRIX_SPEED = 20  # a matrix product's multiplications in the time of one of the kernel's


@frozen(eq=False)
class Chain:
    """In run k, state s follows row `rows[k, s]`. An empty row has the reward NaN, which spreads."""

    outcomes: Outcomes
    rewards: Floats
    rows: Ints
    start: Ints  # a state for each of the model's starts

    @classmethod
    def of(cls, policy: Policy, model: Model) -> Chain:
        """`policy` has the model's label codes."""
        actions, tracks = len(model.actions), _tracks_state(policy, model)
        if tracks and policy.table.min() >= 0:
            rows = np.arange(0, policy.table.shape[1] * actions, actions) + policy.table
            used = np.zeros(model.available.size, np.bool_)
            used[rows] = True
            if model.available.ravel()[used].all():
                given = model.dynamics
                outcomes = sparse_outcomes(given, used) if isinstance(given, Dense) else given
                return cls(outcomes, model.mean_reward.ravel(), rows, model.start.successor)
        known, start = model.outcomes, model.start
        columns = known.offsets, known.successor, known.observation, known.reward
        joint = product(policy, *columns, start.successor, start.observation)
        offsets, source, successor, rows = joint.offsets, joint.source, joint.successor, joint.rows
        probability = known.probability[source]
        if (rows == RANDOM).any():
            # Each pair gets one more row: the outcomes of all its actions, each action equally likely.
            choices = (np.diff(offsets) > 0).reshape(-1, actions).sum(axis=1)
            mixed = probability / np.repeat(choices, np.diff(offsets[::actions]))
            rows = np.where(rows == RANDOM, len(offsets) - 1 + np.arange(len(choices)), rows)
            offsets = np.append(offsets, offsets[-1] + offsets[actions::actions])
            probability, source, successor = (
                np.append(probability, mixed),
                np.tile(source, 2),
                np.tile(successor, 2),
            )
        outcomes = Outcomes(offsets, probability, successor, successor, known.reward[source])
        means = segment_sums(probability * outcomes.reward, offsets)
        return cls(outcomes, np.where(np.diff(offsets) > 0, means, np.nan), rows, joint.start)

    def only(self, rows: Ints) -> Outcomes:
        chosen, offsets = segment_indices(self.outcomes.offsets, rows)
        successor = self.outcomes.successor[chosen]
        return Outcomes(
            offsets, self.outcomes.probability[chosen], successor, successor, self.outcomes.reward[chosen]
        )

    def back_up(self, lengths: Ints, gamma: float, values: Floats) -> None:
        """Backs `values` up, in place, through `lengths[k]` steps of each run k."""
        long = (lengths > _SHORT_RUN) & (lengths * len(values) > _LEAST_WORK // 4)
        stop = len(lengths)
        for run in np.flatnonzero(long)[::-1].tolist():
            self.step(slice(run + 1, stop), lengths[run + 1 : stop], gamma, values)
            self._long_run(run, int(lengths[run]), gamma, values)
            stop = run
        self.step(slice(stop), lengths[:stop], gamma, values)

    def step(self, runs: slice, lengths: Ints | list[int], gamma: float, values: Floats) -> None:
        table = self.outcomes.offsets, self.outcomes.successor, self.outcomes.probability, self.rewards
        back_up(*table, as_offsets(self.rows[runs]), as_offsets(lengths), gamma, values)

    def _long_run(self, run: int, left: int, gamma: float, values: Floats) -> None:
        """Steps until all values change alike, or until squaring the matrix would have been as quick."""
        moves, rewards, states = self.only(self.rows[run]), self.rewards[self.rows[run]], len(values)
        defined = not (np.isnan(rewards).any() or np.isnan(values).any())
        work, ends, done = len(moves.successor) + states, bool((moves.successor < 0).any()), 0
        squaring = (
            2 * math.log2(left) * states**3 / _MATRIX_SPEED if states <= _MAX_MATRIX_STATES else math.inf
        )
        while left:
            if defined and squaring <= min(left * work, done * work + _LEAST_WORK):
                values[:] = (
                    np.linalg.matrix_power(_affine(moves, rewards, gamma), left) @ np.append(values, 1)
                )[:-1]
                return
            steps = min(left, max(_SHORT_RUN // 2, min(done // 2, _MOST_WORK // work)))
            self.step(slice(run, run + 1), [steps - 1], gamma, values)
            before = values.copy()
            self.step(slice(run, run + 1), [1], gamma, values)
            change, done, left = values - before, done + steps, left - steps
            # Later changes are averages of these, and of 0 if the episode can end.
            if np.ptp(np.append(change, 0.0) if ends else change) <= _SETTLED * np.abs(values).max():
                values += change * (left if gamma == 1 else gamma * (1 - gamma**left) / (1 - gamma))
                return


def _affine(moves: Outcomes, rewards: Floats, gamma: float) -> Floats:
    """One backup as a matrix, acting on the values with a 1 after them."""
    matrix = np.zeros((len(rewards) + 1, len(rewards) + 1))
    np.add.at(matrix, (moves.rows, moves.successor), gamma * moves.probability)
    matrix[:, -1] = np.append(rewards, 1.0)  # over what END has put there
    return matrix


def _tracks_state(policy: Policy, model: Model) -> bool:
    """Whether the policy's memory is always the model's state, which saves building their product."""
    if model.memory is None and not model.markov:
        return False
    return policy.automaton is model.automaton or policy.automaton.fingerprint == model.automaton.fingerprint
