"""Value iteration."""

import math
from typing import Literal

import numpy as np
from attrs import frozen

from pacframe import Model, Objective, Plan, Policy
from pacframe.arrays import Floats, segment_sums


@frozen
class ValueIteration:
    """Synchronous Bellman backups until the residual proves the tolerance."""

    schedule: Literal["residual", "paper"] = "residual"

    def plan(self, model: Model, objective: Objective, tolerance: float) -> Plan:
        outcomes, gamma = model.outcomes, objective.gamma
        rewards = np.where(model.available, model.mean_reward, -np.inf)

        def backup(values: Floats) -> Floats:
            ahead = outcomes.probability * np.append(values, 0.0)[outcomes.successor]
            return rewards + gamma * segment_sums(ahead, outcomes.offsets).reshape(model.shape)

        values, rows = np.zeros(len(model.states)), []
        if objective.horizon:
            for _ in range(objective.horizon):
                worth = backup(values)
                values = worth.max(axis=1)
                rows.append(worth.argmax(axis=1))
            return Plan(Policy.from_steps(model.automaton, np.array(rows[::-1])), values, 0.0)
        ratio = 6 * np.abs(outcomes.reward).max() / (tolerance * (1 - gamma) ** 2)
        left = math.ceil(math.log(max(ratio, 1)) / (1 - gamma))
        while True:
            worth = backup(values)
            error = 2 * gamma * np.abs(worth.max(axis=1) - values).max() / (1 - gamma)
            values, left = worth.max(axis=1), left - 1
            if left <= 0 if self.schedule == "paper" else error <= tolerance:
                return Plan(Policy.from_steps(model.automaton, worth.argmax(axis=1)), values, float(error))
