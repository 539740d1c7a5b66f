"""The six protocols, and the plain data that cross them. docs/protocols.md is the reference.

A component is a frozen attrs class whose fields are its options. Besides its protocol's method it may have:

- `needs` and `provides`, sets of `Need`, from which unworkable combinations are refused;
- `preflight(view)`, which raises `InputError` before any sampling if the run cannot succeed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from attrs import field, frozen

from pacframe.arrays import Floats, Ints, as_codes, as_offsets
from pacframe.automaton import Automaton
from pacframe.episodes import Episodes
from pacframe.model import Model
from pacframe.policy import Policy
from pacframe.spec import Spec
from pacframe.task import Budget, Objective, Task
from pacframe.vocabulary import as_words

if TYPE_CHECKING:
    from pacframe.dataset import Dataset
    from pacframe.result import Result

# What a component remembers between calls: arrays, numbers, text, pacframe's own data types, and lists,
# tuples and dicts of them. The driver saves it, which is why any plugin can be resumed.
State: TypeAlias = dict[str, Any]


@frozen
class Request:
    """Episodes to play. The driver may play fewer than asked, and plays none once the budget is spent."""

    policy: Policy | None = None  # None plays uniformly at random
    episodes: int = 1
    length: int | None = None  # the most steps in one episode; None is `View.episode_length`
    random_share: float = 0.0  # the chance that a step is uniformly random, whatever the policy says
    stop_probability: float = 0.0  # the chance of the stop action before each step
    max_steps: float = math.inf  # a hard stop for the whole request
    for_learner: bool = True  # False: metered and checked, but kept out of the counts and histories


@frozen
class Phase:
    """Ends a round's exploration."""

    forget: bool = False  # drop the histories once this round is over (Ronca and De Giacomo's Algorithm 1)
    state_bound: int | None = None
    last: bool = False  # no round follows; the driver sets it when exploration has used its budget


@frozen
class Bound:
    """Holds with the component's δ, if all that it assumes is true."""

    value: float
    assumes: frozenset[str] = field(default=frozenset(), converter=as_words)


@frozen(eq=False)
class Plan:
    policy: Policy
    values: Floats  # for each state, at step 0
    # Proven: `values` are within `error` of the optimal ones, and the policy loses at most `error` anywhere.
    error: float


@frozen(eq=False)
class PolicyBatch:
    """Policies with one automaton and one set of runs; `tables` has shape (policies, runs, states)."""

    automaton: Automaton
    tables: Ints = field(converter=as_codes)
    starts: Ints = field(default=(0,), converter=as_offsets)
    fallback: int = 0

    @classmethod
    def of(cls, policy: Policy) -> PolicyBatch:
        return cls(policy.automaton, policy.table[np.newaxis], policy.starts, policy.fallback)

    def __len__(self) -> int:
        return len(self.tables)

    def __getitem__(self, index: int) -> Policy:
        return Policy(self.automaton, self.tables[index], self.starts, self.fallback)


@frozen(eq=False)
class Candidates:
    """Policies to evaluate, produced lazily and always in the same order."""

    batches: Callable[[], Iterator[PolicyBatch]]
    log_size: float  # at least the logarithm of their number
    slack: Bound = Bound(math.inf)  # how far the best of them may be from optimal
    estimates: Floats | None = None  # their values in the learned model, where the class knows them
    # Where a list repeats policies and each is proposed once: for each of its items, which candidate it is.
    listed: Ints | None = None

    @classmethod
    def of(cls, policies: Sequence[Policy], estimates: Sequence[float] | None = None) -> Candidates:
        batches = [PolicyBatch.of(policy) for policy in policies]
        values = None if estimates is None else np.array(estimates, np.float64)
        return cls(lambda: iter(batches), math.log(len(batches)), estimates=values)

    def number(self, index: int) -> int:
        """A candidate's first place in the user's list, for messages."""
        return index if self.listed is None else int(np.argmax(self.listed == index))

    def __iter__(self) -> Iterator[Policy]:
        return (batch[index] for batch in self.batches() for index in range(len(batch)))

    def __getitem__(self, index: int) -> Policy:
        for batch in self.batches():
            if index < len(batch):
                return batch[index]
            index -= len(batch)
        raise IndexError(index)


@frozen(eq=False)
class Evaluation:
    """What an evaluator has proved so far. All of it holds at once, in every round, with its one δ."""

    intervals: Floats | None = None  # (candidates, 2), around each one's value
    assumes: frozenset[str] = field(
        default=frozenset(), converter=as_words
    )  # of `intervals` and `refutation`
    estimates: Floats | None = None
    optimum: Bound | None = None  # above the optimal value
    optimistic: Policy | None = None  # what to play to lower that bound
    baseline: Bound | None = None  # above the value of whatever wrote the log
    refutation: str | None = None  # the evidence against `assumes`
    pending: bool = False  # do not stop at `converged` yet
    exhausted: bool = False  # further rounds would prove nothing more
    notes: tuple[str, ...] = ()


@frozen(eq=False)
class View:
    """All that a component may know. It must change none of it."""

    spec: Spec
    task: Task
    data: Dataset
    delta: float  # this component's share, for the whole run
    seed: int  # differs by component and round
    left: Budget  # what this component may still spend
    round: int = 0
    previous: Result | None = None
    phase: Phase = Phase()
    learned: Model | None = None
    proposed: Candidates | None = None

    @property
    def objective(self) -> Objective:
        return self.task.objective

    @property
    def live(self) -> bool:
        """False on a log."""
        return self.data.live

    @property
    def episode_length(self) -> int:
        return self.spec.episode_length(self.task)

    @property
    def model(self) -> Model:
        """This round's model, for policy classes and evaluators."""
        if self.learned is None:
            raise AttributeError("This round's model is not learned yet; use view.previous.model.")
        return self.learned

    @property
    def candidates(self) -> Candidates:
        """This round's candidates, for evaluators."""
        if self.proposed is None:
            raise AttributeError("This round's candidates are not proposed yet.")
        return self.proposed


@runtime_checkable
class Environment(Protocol):
    """Played one step at a time. It may also have `mask()`: which actions are legal now, or None."""

    @property
    def spec(self) -> Spec: ...

    def reset(self, seed: int | None) -> Any:
        """Begins an episode and returns its first observation. None continues the random stream."""

    def step(self, action: Any) -> tuple[Any, float, bool]:
        """Returns the observation, the reward and whether the episode terminated."""


@runtime_checkable
class BatchEnvironment(Protocol):
    """A simulator that plays whole requests, as a function of the seed. Its spec lists its observations."""

    @property
    def spec(self) -> Spec: ...

    def play(self, request: Request, seed: int) -> Episodes:
        """Plays the request's first episodes, at least one. Its policy and length are never None."""


@runtime_checkable
class Explorer(Protocol):
    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        """`played` answers the last request; it is None at the start of a round."""


@runtime_checkable
class ModelLearner(Protocol):
    def learn(self, view: View) -> Model: ...


@runtime_checkable
class Planner(Protocol):
    def plan(self, model: Model, objective: Objective, tolerance: float) -> Plan: ...


@runtime_checkable
class PolicyClass(Protocol):
    def propose(self, view: View, planner: Planner) -> Candidates: ...


@runtime_checkable
class Evaluator(Protocol):
    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Evaluation:
        """`played` is None at the start of a round. If it is empty the budget is spent: answer now."""
