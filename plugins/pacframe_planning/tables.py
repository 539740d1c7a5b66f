"""A model in the form that the planners read: sparse for the kernels, or dense for BLAS."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from attrs import frozen

from pacframe import InputError, Model, Objective, Outcomes, Plan, Policy
from pacframe.arrays import Floats, Ints
from pacframe.building.arrays import ROW_SUM_ROUNDING
from pacframe.model import Dense
from pacframe_planning import kernels
from pacframe_planning.bounds import Arithmetic, Bracket, Residual

_LARGEST_VALUE = 1e150  # so that squares stay finite too
_SPARSE_SHARE = 0.1  # of nonzero entries, below which a dense array is quicker as a sparse table
_FEW_ENTRIES = 20_000


@frozen(eq=False)
class Backup:
    values: Floats  # Tv, with a last 0 for the end of the episode
    policy: Ints
    residual: Residual
    gap: Floats  # how far each (state, action) falls short of the best

    def plan(self, model: Model, bracket: Bracket) -> Plan:
        policy = Policy(model.automaton, self.policy[np.newaxis])
        return Plan(policy, self.values[:-1] + bracket.shift, bracket.error)


@frozen(eq=False)
class SparseTable:
    rows: kernels.Rows
    states: int
    arithmetic: Arithmetic

    @classmethod
    def of(cls, outcomes: Outcomes, states: int) -> SparseTable:
        offsets, reward = outcomes.offsets.astype(np.uint32), np.empty(len(outcomes.offsets) - 1)
        least, most, deviation, longest = kernels.survey(
            offsets, outcomes.successor, outcomes.probability, outcomes.reward, reward
        )
        target = outcomes.successor.view(np.uint32)
        if outcomes.successor.min() < 0:
            target = np.minimum(target, states)  # read as unsigned, END is the largest number
        rows = offsets, target, outcomes.probability, reward
        return cls(rows, states, Arithmetic.of((least, most), deviation, longest))

    @property
    def reward(self) -> Floats:
        return self.rows[3]

    def back_up(self, values: Floats, gamma: float) -> Backup:
        updated, policy = np.empty(len(values)), np.empty(self.states, np.int32)
        updated[-1], gap = 0.0, np.empty(len(self.reward))
        residual = Residual(*kernels.back_up(self.rows, gamma, values, updated, policy, gap))
        return Backup(updated, policy, residual, gap)

    def chain(self, policy: Ints) -> SparseTable:
        """The table in which `policy` is the only choice."""
        chosen = np.arange(0, len(self.reward), len(self.reward) // self.states) + policy
        return SparseTable(
            (*kernels.gather(self.rows, chosen), self.reward[chosen]), self.states, self.arithmetic
        )

    def matrix(self) -> Floats:
        """A chain's transition probabilities, of shape (S, S)."""
        offsets, target, probability, _ = self.rows
        width = self.states + 1
        cells = np.arange(0, self.states * width, width).repeat(offsets[1:] - offsets[:-1]) + target
        return np.bincount(cells, probability, self.states * width).reshape(-1, width)[:, :-1]  # type: ignore[return-value]


@frozen(eq=False)
class DenseTable:
    probability: Floats  # (S · A, S)
    reward: Floats
    states: int
    arithmetic: Arithmetic

    def one_step(self, values: Floats, gamma: float) -> SparseTable:
        """A table whose rewards are the action values, so that the sparse kernels apply."""
        return without_outcomes(self, self.reward + gamma * (self.probability @ values[:-1]))

    def back_up(self, values: Floats, gamma: float) -> Backup:
        return self.one_step(values, gamma).back_up(values, gamma)

    def chain(self, policy: Ints) -> DenseTable:
        chosen = np.arange(0, len(self.reward), len(self.reward) // self.states) + policy
        return DenseTable(self.probability[chosen], self.reward[chosen], self.states, self.arithmetic)

    def matrix(self) -> Floats:
        return self.probability


Table: TypeAlias = SparseTable | DenseTable


def without_outcomes(table: Table, reward: Floats) -> SparseTable:
    rows = np.zeros(len(reward) + 1, np.uint32), np.empty(0, np.uint32), np.empty(0), reward
    return SparseTable(rows, table.states, table.arithmetic)


def table_of(model: Model, objective: Objective) -> Table:
    states, given = len(model.states), model.dynamics
    table: Table
    if isinstance(given, Dense) and _is_full(given.probability):
        arithmetic = Arithmetic.of((0.0, 0.0), ROW_SUM_ROUNDING, states)
        table = DenseTable(
            given.probability.reshape(-1, states), model.mean_reward.ravel(), states, arithmetic
        )
    else:
        table = SparseTable.of(model.outcomes, states)
    largest = max(table.reward.max(), -table.reward.min(where=table.reward > -np.inf, initial=0.0))
    if not largest <= _LARGEST_VALUE / objective.effective_horizon:
        raise InputError(f"Rewards of size {largest:g} would overflow under {objective}. Scale them down.")
    return table


def _is_full(probability: Floats) -> bool:
    sample = probability[:: 1 + len(probability) // 8]
    return probability.size > _FEW_ENTRIES and int(np.count_nonzero(sample)) > _SPARSE_SHARE * sample.size


def centre(values: Floats, table: Table) -> float:
    """Moves values to around 0, where they round less, if that changes no choice. Says by how much."""
    if not table.arithmetic.endless:
        return 0.0
    middle = float(values[:-1].min() + values[:-1].max()) / 2
    values[:-1] -= middle
    return middle
