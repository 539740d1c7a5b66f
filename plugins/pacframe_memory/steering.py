"""Exploring policies, planned on the model learned so far."""

import numpy as np
from attrs import evolve
from scipy.sparse import csgraph, csr_array

import pacframe
from pacframe import RANDOM, Model, Objective, Outcomes, Planner, Policy
from pacframe.arrays import Bools, Floats, segment_sums


def legal_pairs(model: Model, masks: Bools | None) -> Bools:
    """The actions that the observations leading to each state allow."""
    legal = np.ones(model.shape, np.bool_)
    if masks is not None:
        for outcomes in (model.outcomes, model.start):
            going_on = outcomes.successor >= 0
            legal[outcomes.successor[going_on]] = masks[outcomes.observation[going_on]]
    return legal


def depth_of(model: Model) -> int:
    """The most steps that any reachable state lies from the start."""
    outcomes, (states, actions) = model.outcomes, model.shape
    going_on = outcomes.successor >= 0
    edges = outcomes.rows[going_on] // actions, outcomes.successor[going_on]
    graph = csr_array((np.ones(len(edges[0])), edges), shape=(states, states))
    steps = csgraph.dijkstra(graph, indices=model.start.successor, unweighted=True, min_only=True)
    return int(steps[np.isfinite(steps)].max())


def towards_thin_edges(
    model: Model, visits: Floats, untried: Bools, length: int, random: np.random.Generator
) -> Policy:
    """Each pair pays about one over its visits; the noise spreads successive batches over them."""
    bonus = np.maximum(
        random.exponential(size=len(visits)) / (1 + visits), untried.any(axis=1).repeat(model.shape[1])
    )
    outcomes = evolve(model.outcomes, reward=bonus[model.outcomes.rows])
    return _planned(model, outcomes, untried, Objective(horizon=length))


def towards_reward(
    model: Model, visits: Floats, untried: Bools, objective: Objective, random: np.random.Generator
) -> Policy:
    """Optimal for a draw from the model's posterior, with a bonus for what it has not seen."""
    outcomes, rows = model.outcomes, model.outcomes.rows
    drawn = random.gamma(outcomes.probability * visits[rows] + 0.5)
    scale = np.ptp(outcomes.reward) or -min(outcomes.reward.min(), 0.0)
    doubt = scale / np.sqrt((1 + visits) * objective.effective_horizon)
    outcomes = evolve(
        outcomes,
        probability=drawn / segment_sums(drawn, outcomes.offsets)[rows],
        reward=outcomes.reward + (doubt * np.abs(random.normal(size=len(visits))))[rows],
    )
    return _planned(model, outcomes, untried, objective)


def _planned(model: Model, outcomes: Outcomes, untried: Bools, objective: Objective) -> Policy:
    """Random wherever an action is untried, since the model cannot say what that would do."""
    planner: Planner = pacframe.make("planner", "auto")
    tolerance = 1e-3 * max(float(np.abs(outcomes.reward).max()), 1e-9) * objective.effective_horizon
    policy = planner.plan(evolve(model, dynamics=outcomes), objective, tolerance).policy
    return evolve(policy, table=np.where(untried.any(axis=1), RANDOM, policy.table), fallback=RANDOM)
