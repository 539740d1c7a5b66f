"""A planner: from a model to a policy, with a proven bound on its error."""

import numpy as np
from attrs import frozen

import pacframe
from pacframe.arrays import Floats


@frozen
class Example:
    """Value iteration in NumPy."""

    def plan(self, model: pacframe.Model, objective: pacframe.Objective, tolerance: float) -> pacframe.Plan:
        gamma, values = objective.gamma, np.zeros(len(model.states))
        if objective.horizon:
            actions = []
            for _ in range(objective.horizon):
                worth = back_up(model, gamma, values)
                values = worth.max(axis=1)
                actions.append(worth.argmax(axis=1))
            return pacframe.Plan(
                pacframe.Policy.from_steps(model.automaton, np.array(actions[::-1])), values, 0.0
            )
        while True:
            worth = back_up(model, gamma, values)
            values, previous = worth.max(axis=1), values
            # The optimal values and the greedy policy's are each within γ/(1 − γ) residuals of `values`.
            error = 2 * gamma / (1 - gamma) * float(np.abs(values - previous).max())
            if error <= tolerance:
                return pacframe.Plan(
                    pacframe.Policy.from_steps(model.automaton, worth.argmax(axis=1)), values, error
                )


def back_up(model: pacframe.Model, gamma: float, values: Floats) -> Floats:
    """The value of each (state, action)."""
    outcomes = model.outcomes
    ahead = np.where(outcomes.successor == pacframe.END, 0.0, values[outcomes.successor])
    expected = np.bincount(outcomes.rows, outcomes.probability * ahead, model.available.size)
    return np.where(model.available, model.mean_reward + gamma * expected.reshape(model.shape), -np.inf)
