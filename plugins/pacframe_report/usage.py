"""Where a policy spends its time in a model, which decides what is drawn and which gaps matter."""

import math

import numpy as np
from attrs import frozen

from pacframe import RANDOM, Model, Objective, Policy
from pacframe.arrays import Floats, segment_indices
from pacframe.product import product

_MAX_STEPS = 2_000
_MAX_WORK = 30_000_000  # outcomes times steps
_NEGLIGIBLE = 1e-3  # of a discounted episode's weight


@frozen(eq=False)
class Usage:
    plays: Floats  # (S, A): the expected number in an episode's first `steps` steps, discounted
    steps: int


def usage_of(policy: Policy, model: Model, objective: Objective) -> Usage:
    """The policy may come from an earlier round, with another memory, so the two run side by side."""
    outcomes, actions, start = model.outcomes, len(model.actions), model.start
    columns = outcomes.offsets, outcomes.successor, outcomes.observation, outcomes.reward
    joint = product(policy, *columns, start.successor, start.observation)
    pairs, gamma = len(joint.state), objective.gamma
    length = objective.horizon or (math.ceil(math.log(_NEGLIGIBLE, gamma)) if gamma else 1)
    steps = min(length, _MAX_STEPS, max(20, _MAX_WORK // (len(joint.source) + pairs)))
    mass, plays = np.bincount(joint.start, start.probability, pairs), np.zeros(pairs * actions)
    begins = policy.starts[policy.starts < steps]
    for rows, duration in zip(joint.rows, np.diff(begins, append=steps), strict=False):
        decided = np.flatnonzero(rows != RANDOM)
        chosen, offsets = segment_indices(joint.offsets, rows[decided])
        tails = np.repeat(decided, np.diff(offsets))
        goes_on = joint.successor[chosen] >= 0
        chosen, tails = chosen[goes_on], tails[goes_on]
        heads, chances = joint.successor[chosen], gamma * outcomes.probability[joint.source[chosen]]
        for _ in range(duration):
            plays[rows[decided]] += mass[decided]
            mass = np.bincount(heads, mass[tails] * chances, pairs)
    by_state = np.zeros(model.shape)
    np.add.at(by_state, joint.state, plays.reshape(pairs, actions))
    return Usage(by_state, steps)
