"""Policy classes that hold a near-optimal policy whatever the environment turns out to be."""

import math
from collections.abc import Iterator

import numpy as np
from attrs import field, frozen

from pacframe import Automaton, Bound, Candidates, InputError, LimitError, Need, Planner, PolicyBatch, View
from pacframe.freezing import MAX_CANDIDATES, memory_assumption, state_memory
from pacframe.limits import MAX_POLICY_ENTRIES
from pacframe_synthesis.constants import figure, log_all_policies, paper_net, suggestion
from pacframe_synthesis.net import Net, optimal_policies

MAX_NET_WORK = 20_000_000_000  # multiplications, to plan every MDP of the net
NO_ENDINGS = "no episode ends before the horizon, and no action is masked"
_BATCH_ENTRIES = 1 << 20


@frozen
class _OverStates:
    learned: bool = False  # the states are the learned memory's, so the class changes whenever that does

    @property
    def provides(self) -> set[str]:
        return set() if self.learned else {Need.FIXED_CANDIDATES}

    @property
    def needs(self) -> set[str]:
        return set() if self.learned else {Need.OBSERVATIONS}

    def preflight(self, view: View) -> None:
        self.check_size(view)

    def check_size(self, view: View) -> None:
        states, steps = state_memory(view, self.learned).size, view.objective.horizon or 1
        log_size = log_all_policies(states, len(view.spec.actions), steps)
        most = min(MAX_CANDIDATES, MAX_POLICY_ENTRIES / (states * steps))
        if log_size > math.log(most) + 1e-9:
            raise LimitError(
                f"There are {figure(log_size)} policies for {states:,} states and {view.objective}, which "
                f"is past pacframe's limit of {int(most):,}. {suggestion(view)}"
            )


@frozen
class All(_OverStates):
    """Every deterministic policy: time-dependent under a horizon, stationary under a discount."""

    def propose(self, view: View, planner: Planner) -> Candidates:
        memory, steps = state_memory(view, self.learned), view.objective.horizon or 1

        def batches() -> Iterator[PolicyBatch]:
            self.check_size(view)
            return _every_policy(memory, steps)

        log_size = log_all_policies(memory.size, len(memory.actions), steps)
        return Candidates(batches, log_size, Bound(0.0, memory_assumption(self.learned)))


def _every_policy(memory: Automaton, steps: int) -> Iterator[PolicyBatch]:
    actions, cells = len(memory.actions), steps * memory.size
    powers, size, chunk = actions ** np.arange(cells), actions**cells, max(1, _BATCH_ENTRIES // cells)
    for first in range(0, size, chunk):
        tables = np.arange(first, min(size, first + chunk))[:, np.newaxis] // powers % actions
        yield PolicyBatch(memory, tables.reshape(-1, steps, memory.size), np.arange(steps))


def _a_grid(_: object, __: object, grid: float | None) -> None:
    if grid is not None and not 1e-12 <= grid <= 1:
        raise InputError(f"The grid of epsilon-net must be from 1e-12 to 1, not {grid:g}.")


@frozen
class EpsilonNet(_OverStates):
    """The optimal policies of all MDPs on a grid (Wang et al., Definition 5.3)."""

    # None is the paper's ε/(32·H·S); all policies are then taken instead, where they are fewer.
    grid: float | None = field(default=None, validator=_a_grid)
    endings: bool = True  # whether the net's MDPs may end an episode early

    @property
    def needs(self) -> set[str]:
        return {Need.HORIZON, Need.RANGES} | super().needs

    def _net(self, view: View) -> Net | None:
        sizes = state_memory(view, self.learned).size, len(view.spec.actions)
        if self.grid is not None:
            return Net(*sizes, math.ceil(round(1 / self.grid, 9)), self.endings)
        net = paper_net(*sizes, view.episode_length, view.task.epsilon / max(_scale(view), 1.0), self.endings)
        return net if net.log_size < log_all_policies(*sizes, view.episode_length) else None

    def check_size(self, view: View) -> None:
        if view.spec.step_range[0] < 0:
            raise InputError(
                f"The ε-net needs rewards that are declared not to be negative. {suggestion(view)}"
            )
        if (net := self._net(view)) is None:
            return super().check_size(view)
        most = MAX_NET_WORK / (view.episode_length * net.states**2 * net.actions)
        if net.log_size > math.log(most):
            raise LimitError(
                f"The net has {figure(net.log_size)} MDPs, which is past pacframe's limit of "
                f"{int(most):,} of this size. Set a coarser policy_class.grid. {suggestion(view)}"
            )
        return None

    def propose(self, view: View, planner: Planner) -> Candidates:
        if (net := self._net(view)) is None:
            return All(self.learned).propose(view, planner)
        memory, horizon = state_memory(view, self.learned), view.episode_length

        def batches() -> Iterator[PolicyBatch]:
            self.check_size(view)
            yield PolicyBatch(memory, optimal_policies(net, horizon), np.arange(horizon))

        log_size = min(net.log_size, log_all_policies(net.states, net.actions, horizon))
        assumes = memory_assumption(self.learned) | (set() if self.endings else {NO_ENDINGS})
        return Candidates(batches, log_size, Bound(_scale(view) * net.slack(horizon), assumes))


def _scale(view: View) -> float:
    """The most that is ever left to earn. Dividing the rewards by it changes no optimal policy."""
    return view.spec.to_go_range(view.objective)[1]
