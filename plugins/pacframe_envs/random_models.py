"""Seeded random models, for tests and benchmarks that nothing was tuned on."""

import numpy as np
from attrs import field, frozen, validators

from pacframe import END, Labels, Model, Objective, Outcomes
from pacframe.building.arrays import check_size


@frozen
class RandomMdp:
    """A seeded sparse MDP with Dirichlet rows, whose outcomes pay 0 or 1."""

    states: int = field(default=10, validator=validators.ge(1))
    actions: int = field(default=3, validator=validators.ge(1))
    successors: int = field(default=3, validator=validators.ge(1))
    # The chance that an outcome ends the episode.
    termination: float = field(default=0.0, validator=[validators.ge(0), validators.le(1)])
    seed: int = field(default=0, validator=validators.ge(0))

    def build(self, objective: Objective | None = None) -> Model:
        rows = self.states * self.actions
        size = rows * self.successors
        check_size(self.states, self.actions, size)
        random = np.random.default_rng(self.seed)
        seen = random.integers(self.states, size=size)
        outcomes = Outcomes(
            np.arange(rows + 1) * self.successors,
            random.dirichlet(np.ones(self.successors), rows).ravel(),
            np.where(random.random(size) < self.termination, END, seen),
            seen,
            random.integers(2, size=size),
        )
        states = Labels(range(self.states))
        return Model(states, range(self.actions), states, outcomes, Outcomes([0, 1], [1.0], [0], [0], [0.0]))


@frozen
class RandomRdp:
    """A seeded automaton over observations, with Dirichlet outcome rows; observation 0 pays 1."""

    states: int = field(default=10, validator=validators.ge(1))
    actions: int = field(default=2, validator=validators.ge(1))
    observations: int = field(default=3, validator=validators.ge(2))
    concentration: float = field(default=1.0, validator=validators.gt(0))
    seed: int = field(default=0, validator=validators.ge(0))

    def build(self, objective: Objective | None = None) -> Model:
        check_size(self.states, self.actions, self.states * self.actions * self.observations)
        random = np.random.default_rng(self.seed)
        target = random.integers(self.states, size=(self.states, self.observations))
        # A random spanning tree makes every state reachable.
        free = [(0, seen) for seen in range(self.observations)]
        for state in range(1, self.states):
            target[free.pop(random.integers(len(free)))] = state
            free += [(state, seen) for seen in range(self.observations)]
        chances = random.dirichlet(
            np.full(self.observations, self.concentration), (self.states, self.actions)
        )
        return Model.from_transducer(
            0,
            range(self.actions),
            lambda state, _, seen: int(target[state, seen]),
            lambda state, action: {
                (seen, float(seen == 0)): p for seen, p in enumerate(chances[state, action].tolist())
            },
        )
