"""The one model type: a tabular MDP whose outcomes carry observations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import field, frozen

from pacframe.arrays import ANY, LOST, Bools, Floats, Ints, as_codes, as_floats, as_offsets, segment_sums
from pacframe.automaton import MAX_REWARD_VALUES, Automaton
from pacframe.display import Displayable
from pacframe.errors import InputError
from pacframe.labels import Labels, as_labels
from pacframe.spec import Range, Spec, as_range

if TYPE_CHECKING:
    from pacframe.building.transitions import Transition
    from pacframe.counts import Counts
    from pacframe.episodes import Episodes


@frozen(eq=False)
class Outcomes:
    """Row s · A + a has the outcomes `offsets[row]` up to `offsets[row + 1]`; none if a is unavailable."""

    offsets: Ints = field(converter=as_offsets)
    probability: Floats = field(converter=as_floats)
    successor: Ints = field(converter=as_codes)  # END where the episode terminates
    observation: Ints = field(converter=as_codes)
    reward: Floats = field(converter=as_floats)

    @property
    def rows(self) -> Ints:
        """Each outcome's row."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


@frozen(eq=False)
class Dense:
    """Arrays as the user gave them, kept so that a planner can use BLAS."""

    probability: Floats  # (S, A, S)
    reward: Floats  # (S, A) or (S, A, S)


@frozen(eq=False, slots=False, repr=False)
class Model(Displayable):
    """Build one with a `from_…` method, which checks it."""

    states: Labels = field(converter=as_labels)
    actions: Labels = field(converter=as_labels)
    observations: Labels = field(converter=as_labels)
    dynamics: Outcomes | Dense
    start: Outcomes  # a single row
    # A learned model's memory, whose states are the model's, and the steps behind each (state, action).
    memory: Automaton | None = None
    visits: Floats | None = None
    return_range: Range | None = field(default=None, converter=as_range)
    goal: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_arrays(cls, P: Any, R: Any, start: Any = 0) -> Model:
        """P is (S, A, S), or SciPy sparse (S·A, S); R is (S, A) or (S, A, S); start is a state or (S,)."""
        from pacframe.building.arrays import from_arrays

        return from_arrays(P, R, start)

    @classmethod
    def from_transitions(
        cls,
        transitions: Iterable[Transition],
        start: Iterable[tuple[Any, Any, float]],
        *,
        states: Iterable[Any] = (),
        actions: Iterable[Any] = (),
        observations: Iterable[Any] = (),
        partially_observable: bool = False,
    ) -> Model:
        """From labelled outcomes; `start` lists (state, observation, probability).

        `states`, `actions` and `observations` fix the order of those labels. Unless `partially_observable`,
        what is seen must determine the next state.
        """
        from pacframe.building.transitions import from_transitions

        labels = Labels(states), Labels(actions), Labels(observations)
        return from_transitions(transitions, start, *labels, partially_observable)

    @classmethod
    def from_transducer(
        cls,
        initial: Any,
        actions: Iterable[Any],
        transition: Callable[[Any, Any, Any], Any],
        output: Callable[[Any, Any], Mapping[tuple[Any, float], float]],
        first_observation: Any = "start",
    ) -> Model:
        """A regular decision process, explored from its `initial` state.

        `output(state, action)` maps each (observation, reward) to its probability, and
        `transition(state, action, observation)` is the next state, or None to end the episode.
        """
        from pacframe.building.transitions import from_transducer

        return from_transducer(initial, Labels(actions), transition, output, first_observation)

    @classmethod
    def from_automaton(cls, transitions: Any, episodes: Episodes, initial: Any = 0) -> Model:
        """The model of `episodes` as seen through a memory.

        `transitions` is an `Automaton`; or a function (memory, action, observation, reward) → memory over the
        user's labels; or a dict from (memory, observation) or (memory, action, observation) to memory.
        The last two begin in `initial`, and get the first observation with the action None.
        """
        from pacframe.building.learned import from_automaton

        return from_automaton(transitions, episodes, initial)

    @classmethod
    def from_counts(cls, counts: Counts) -> Model:
        from pacframe.building.learned import from_counts

        return from_counts(counts)

    def __repr__(self) -> str:
        return f"Model({len(self.states):,} states, {len(self.actions):,} actions)"

    def save(self, path: str | Path) -> None:
        """Writes the format that the suffix names."""
        from pacframe.sources import write_model

        write_model(self, Path(path))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.states), len(self.actions)

    @cached_property
    def outcomes(self) -> Outcomes:
        if isinstance(self.dynamics, Outcomes):
            return self.dynamics
        from pacframe.building.arrays import sparse_outcomes

        return sparse_outcomes(self.dynamics)

    @cached_property
    def mean_reward(self) -> Floats:
        """Shape (S, A)."""
        given = self.dynamics
        if isinstance(given, Outcomes):
            return segment_sums(given.probability * given.reward, given.offsets).reshape(self.shape)
        if given.reward.ndim == 2:
            return given.reward
        return as_floats(np.einsum("sat,sat->sa", given.probability, given.reward))

    @cached_property
    def available(self) -> Bools:
        """Shape (S, A); every state has at least one."""
        if isinstance(self.dynamics, Dense):
            return np.ones(self.shape, np.bool_)
        return (np.diff(self.dynamics.offsets) > 0).reshape(self.shape)

    def start_value(self, values: Floats) -> float:
        return float(self.start.probability @ values[self.start.successor])

    @cached_property
    def _state_of_observation(self) -> tuple[Ints, bool]:
        """A state that each observation leads to, and whether it is the only one."""
        if isinstance(self.dynamics, Dense) or self.dynamics.observation is self.dynamics.successor:
            return np.arange(len(self.states), dtype=np.int32), True
        successor = np.concatenate([self.dynamics.successor, self.start.successor])
        observation = np.concatenate([self.dynamics.observation, self.start.observation])[successor >= 0]
        successor = successor[successor >= 0]
        state = np.full(len(self.observations), LOST, np.int32)
        state[observation] = successor
        return state, bool((state[observation] == successor).all())

    @property
    def markov(self) -> bool:
        """Whether the last observation always tells the state."""
        return self._state_of_observation[1]

    @cached_property
    def automaton(self) -> Automaton:
        """The memory that tracks this model's state from what is seen."""
        if self.memory is not None:
            return self.memory
        default, markov = self._state_of_observation
        labels = len(self.states), self.actions, self.observations
        if markov:
            return Automaton(*labels, default, default)
        initial = default.copy()
        initial[self.start.observation] = self.start.successor
        outcomes = self.outcomes
        values = np.unique(outcomes.reward)
        for cuts in (np.empty(0), (values[1:] + values[:-1]) / 2):
            classes = (
                np.searchsorted(cuts, outcomes.reward) if len(cuts) else np.full(len(outcomes.reward), ANY)
            )
            columns = [*np.divmod(outcomes.rows, len(self.actions)), outcomes.observation, classes]
            edges = np.unique(
                np.column_stack([*columns, outcomes.successor])[outcomes.successor >= 0], axis=0
            )
            forks = (edges[1:, :4] == edges[:-1, :4]).all(axis=1).any()
            if not forks and (initial[self.start.observation] == self.start.successor).all():
                return Automaton(*labels, initial, default, edges, cuts)
        raise InputError(
            "What is observed does not determine this model's state (it is a POMDP), so it cannot be planned "
            "on directly. Give it to learn as an environment."
        )

    @cached_property
    def spec(self) -> Spec:
        """What this model declares as an environment: labels and ranges, never probabilities."""
        outcomes = self.outcomes
        values = np.unique(outcomes.reward)
        return Spec(
            self.actions,
            self.observations,
            markov=self.markov,
            reward_range=(values[0], values[-1]),
            return_range=self.return_range,
            reward_values=tuple(values.tolist()) if len(values) <= MAX_REWARD_VALUES else None,
            pays_at_end=not outcomes.reward[outcomes.successor >= 0].any(),
            goal=self.goal,
            name="model",
        )
