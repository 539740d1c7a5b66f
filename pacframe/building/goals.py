"""Turns a model into the task of reaching an observation."""

import re

import numpy as np
from attrs import evolve

from pacframe.arrays import END, Ints, offsets_of
from pacframe.errors import InputError
from pacframe.labels import Labels
from pacframe.model import Model, Outcomes

_LISTED_WORDS = 20


def with_goal(model: Model, word: str) -> Model:
    """An observation that contains `word` pays 1 and ends the episode; nothing else pays."""
    is_goal = np.array([word in str(label) for label in model.observations])
    if not word or not is_goal.any():
        words = sorted({part for label in model.observations for part in re.split("__+", str(label))})
        listed = ", ".join(map(repr, words[:_LISTED_WORDS])) + ", …" * (len(words) > _LISTED_WORDS)
        raise InputError(f"No label contains the goal {word!r}. The labels hold {listed}.")
    outcomes = model.outcomes
    reached = is_goal[outcomes.observation]
    paying = evolve(outcomes, successor=np.where(reached, END, outcomes.successor), reward=reached)
    return _reachable_part(
        evolve(model, dynamics=paying, memory=None, visits=None, goal=word, return_range=(0, 1))
    )


def _reachable_part(model: Model) -> Model:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    (states, actions), outcomes, start = model.shape, model.outcomes, model.start
    source, goes_on = outcomes.rows // actions, outcomes.successor >= 0
    graph = csr_array((np.ones(goes_on.sum()), (source[goes_on], outcomes.successor[goes_on])), (states,) * 2)
    kept = np.isfinite(dijkstra(graph, indices=start.successor, min_only=True))
    chosen = kept[source]
    seen = np.zeros(len(model.observations), np.bool_)
    seen[outcomes.observation[chosen]] = seen[start.observation] = True
    state_codes, observation_codes = np.append(kept.cumsum() - 1, END), seen.cumsum() - 1

    def renumbered(table: Outcomes, offsets: Ints, rows: Ints) -> Outcomes:
        successor, observation = (
            state_codes[table.successor[rows]],
            observation_codes[table.observation[rows]],
        )
        return Outcomes(offsets, table.probability[rows], successor, observation, table.reward[rows])

    offsets = offsets_of(np.diff(outcomes.offsets)[kept.repeat(actions)])
    return evolve(
        model,
        states=Labels(model.states[code] for code in np.flatnonzero(kept).tolist()),
        observations=Labels(model.observations[code] for code in np.flatnonzero(seen).tolist()),
        dynamics=renumbered(outcomes, offsets, np.flatnonzero(chosen)),
        start=renumbered(start, start.offsets, np.arange(len(start.successor))),
    )
