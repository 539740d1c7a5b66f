"""The ε-net of Wang et al., section 5.1: the optimal policies of all MDPs whose numbers lie on a grid."""

from __future__ import annotations

import itertools
import math
from functools import lru_cache

import numpy as np
from attrs import frozen

from pacframe.arrays import Floats, Ints
from pacframe.freezing import MAX_CANDIDATES
from pacframe.jit import kernel
from pacframe.kernels import slot_of
from pacframe.limits import MAX_POLICY_ENTRIES, check_limit

_MODELS_PER_CALL = 1 << 20  # between calls, Ctrl-C is heard


@frozen
class Net:
    """Definition 5.2's MDPs, whose rewards and probabilities are multiples of 1/`steps`.

    With `endings` a row may sum to less than 1, and the rest ends the episode.
    """

    states: int
    actions: int
    steps: int
    endings: bool = False

    @property
    def _targets(self) -> int:
        return self.states + self.endings

    @property
    def size(self) -> int:
        """The exact number of MDPs."""
        choices = math.comb(self.steps + self._targets - 1, self._targets - 1) * (self.steps + 1)
        return int(choices ** (self.states * self.actions))

    @property
    def log_size(self) -> float:
        """ln `size`, also where that has too many digits to write down."""
        targets = self._targets
        if targets <= 1000:  # with a fine grid, a difference of log-gammas would lose all its digits
            rows = math.log(math.comb(self.steps + targets - 1, targets - 1))
        else:
            rows = float(np.log1p(float(self.steps) / np.arange(1, targets)).sum())
        return self.states * self.actions * (rows + math.log(self.steps + 1))

    @property
    def log_bound(self) -> float:
        """Lemma 5.2. It covers `endings` too, since S entries still determine a row."""
        return (self.states + 1) * self.states * self.actions * math.log(self.steps + 1)

    def slack(self, horizon: int) -> float:
        """Lemma 5.3: on any MDP whose total reward is at most 1, some policy here loses at most this."""
        return 8 * horizon * self.states / self.steps

    def nearest(self, P: Floats, R: Floats) -> tuple[Floats, Floats]:
        """Lemma 5.3's rounding of P (S, A, S) and R (S, A): no entry moves over a step, and 0 stays 0."""
        scaled = P * self.steps
        if self.endings:
            scaled = np.concatenate(
                [scaled, (self.steps - scaled.sum(axis=2, keepdims=True)).clip(min=0)], axis=2
            )
        raised = np.ceil(scaled.round(9))
        # The paper lowers any k entries; these are the k that were raised the most.
        ranks = np.argsort(np.argsort(scaled - raised, axis=2), axis=2)
        lowered = raised - (ranks < raised.sum(axis=2, keepdims=True) - self.steps)
        return lowered[:, :, : self.states] / self.steps, np.round(R * self.steps) / self.steps

    def rows(self) -> Floats:
        """Every row of transition probabilities, by stars and bars."""
        places = self.steps + self._targets - 1
        bars = [(-1, *chosen, places) for chosen in itertools.combinations(range(places), self._targets - 1)]
        return np.ascontiguousarray(np.diff(bars)[:, : self.states] - 1) / self.steps


@lru_cache(maxsize=1)
def optimal_policies(net: Net, horizon: int) -> Ints:
    """Definition 5.3: one optimal policy of each MDP, without duplicates, in shape (policies, H, S)."""
    cells = horizon * net.states
    every = net.actions**cells if cells * math.log(net.actions) < math.log(2 * MAX_CANDIDATES) else math.inf
    room = int(min(net.size, every, MAX_CANDIDATES, MAX_POLICY_ENTRIES // cells))
    tables = np.zeros((room + 1, cells), np.int32)  # the last row is the kernel's scratch
    index = np.full(1 << (2 * room).bit_length(), -1, np.int32)
    rows, digits, found = net.rows(), np.zeros(net.states * net.actions, np.int64), 0
    for done in range(0, net.size, _MODELS_PER_CALL):
        models = min(_MODELS_PER_CALL, net.size - done)
        found = _plan_next(rows, net.steps, net.actions, digits, models, tables, index, found)
        check_limit(found, room, "distinct policies in the net")
        if found == every:
            break
    return tables[:found].reshape(found, horizon, net.states).copy()


@kernel
def _plan_next(
    rows: Floats, steps: int, actions: int, digits: Ints, models: int, tables: Ints, index: Ints, found: int
) -> int:
    """Plans the next MDPs and keeps new policies. `digits` counts through each pair's row and reward."""
    states, cells = rows.shape[1], tables.shape[1]
    values, updated = np.zeros(states), np.zeros(states)
    row_of, reward_of = digits // (steps + 1), digits % (steps + 1)
    for _ in range(models):
        key = 0
        for state in range(states):
            values[state] = 0.0
        for step in range(cells // states - 1, -1, -1):
            for state in range(states):
                best, chosen = -1.0, 0
                for action in range(actions):
                    pair = state * actions + action
                    value = float(reward_of[pair])
                    for successor in range(states):
                        value += rows[row_of[pair], successor] * values[successor]
                    if value > best:
                        best, chosen = value, action
                updated[state], tables[found, step * states + state] = best, chosen
                key = key * 1000003 + chosen
            for state in range(states):
                values[state] = updated[state]
        slot = slot_of(key, len(index))
        while index[slot] >= 0:
            cell = 0
            while cell < cells and tables[index[slot], cell] == tables[found, cell]:
                cell += 1
            if cell == cells:
                break
            slot = (slot + 1) & (len(index) - 1)
        if index[slot] < 0:
            index[slot] = found
            found += 1
            if found == len(tables):
                break
        for pair in range(len(digits)):
            digits[pair] = (digits[pair] + 1) % (len(rows) * (steps + 1))
            row_of[pair], reward_of[pair] = divmod(digits[pair], steps + 1)
            if digits[pair]:
                break
    return found
