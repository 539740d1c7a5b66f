"""AALpy's stochastic L* on a pacframe model, as a peer."""

import random

import numpy as np
from aalpy.base import SUL
from aalpy.learning_algs import run_stochastic_Lstar
from aalpy.oracles import RandomWordEqOracle

from pacframe import Model, Transition


class Played(SUL):
    """Outputs are (observation, reward, terminated). An ended episode repeats its last one for free."""

    def __init__(self, model):
        super().__init__()
        self.model, self.steps, outcomes = model, 0, model.outcomes
        self.rows = [
            (range(first, end), np.cumsum(outcomes.probability[first:end]).tolist())
            for first, end in zip(outcomes.offsets, outcomes.offsets[1:], strict=False)
        ]
        self.successor = outcomes.successor.tolist()
        self.outputs = list(
            zip(
                outcomes.observation.tolist(),
                outcomes.reward.tolist(),
                (outcomes.successor < 0).tolist(),
                strict=True,
            )
        )

    def pre(self):
        self.state = int(self.model.start.successor[0])
        self.output = int(self.model.start.observation[0]), 0.0, False

    def step(self, letter=None):
        if letter is not None and self.state >= 0:
            outcomes, cumulative = self.rows[self.state * len(self.model.actions) + letter]
            (at,) = random.choices(outcomes, cum_weights=cumulative)
            self.state, self.output = self.successor[at], self.outputs[at]
            self.steps += 1
        return self.output

    def post(self):
        pass


def learn(model, rounds, seed):
    """The model that L* has after this many rounds, with the settings of AALpy's examples, and its steps."""
    random.seed(seed)
    system, letters = Played(model), list(range(len(model.actions)))
    oracle = RandomWordEqOracle(
        letters, system, num_walks=150, min_walk_len=5, max_walk_len=15, reset_after_cex=True
    )
    learned = run_stochastic_Lstar(
        letters, system, oracle, min_rounds=rounds, max_rounds=rounds, print_level=0
    )
    rows = []
    for state in learned.states:
        for letter, action in enumerate(model.actions):
            edges = [(to, chance) for to, chance in state.transitions[letter] if to.output != "chaos"]
            total = sum(chance for _, chance in edges)
            for to, chance in edges:
                seen, reward, ended = to.output
                successor = None if ended else to.state_id
                rows.append(
                    Transition(
                        state.state_id, action, model.observations[seen], reward, chance / total, successor
                    )
                )
            if not edges:
                rows.append(Transition(state.state_id, action, "unknown", 0.0, 1.0, None))
    start = learned.initial_state
    first = start.state_id, model.observations[start.output[0]], 1.0
    return Model.from_transitions(rows, [first]), system.steps
