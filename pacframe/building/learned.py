"""A model from data and a memory."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from attrs import evolve

from pacframe.arrays import END, LOST, Floats, Ints, offsets_of
from pacframe.automaton import Automaton, reward_cuts_for
from pacframe.counts import Counts
from pacframe.episodes import Episodes
from pacframe.errors import InputError
from pacframe.kernels import advance_to_gaps
from pacframe.labels import Labels
from pacframe.limits import MAX_OBSERVATIONS, check_limit
from pacframe.model import Model, Outcomes

Update = Callable[[Any, Any, Any, float], Hashable]


def from_automaton(transitions: Any, episodes: Episodes, initial: Any) -> Model:
    if isinstance(transitions, Mapping):
        transitions = _tabulate(_lookup(transitions, initial), initial, episodes)
    elif callable(transitions):
        transitions = _tabulate(transitions, initial, episodes)
    if not isinstance(transitions, Automaton):
        raise InputError(f"transitions must be an Automaton, a function or a dict, not {transitions!r}.")
    return from_counts(Counts.of(episodes, transitions))


def _lookup(table: Mapping[Any, Hashable], initial: Any) -> Update:
    def update(memory: Any, action: Any, observation: Any, _: float) -> Hashable:
        # A table that does not mention the first observation stays in its initial state.
        missing = initial if action is None else None
        return table.get((memory, action, observation), table.get((memory, observation), missing))

    return update


def _tabulate(update: Update, initial: Any, episodes: Episodes) -> Automaton:
    """Calls `update` once for each edge that is taken, not once a step. None leaves the automaton."""
    actions, observations, cuts = episodes.actions, episodes.observations, reward_cuts_for(episodes.reward)
    codes: dict[Hashable, int] = {}
    names: list[Hashable] = []

    def code(memory: Hashable) -> int:
        if not isinstance(memory, Hashable):
            raise InputError(f"A memory must be hashable, such as a tuple, and {memory!r} is not.")
        if memory is not None and memory not in codes:
            check_limit(len(names), MAX_OBSERVATIONS, "memory states")
            codes[memory] = len(names)
            names.append(memory)
        return codes.get(memory, LOST)

    starts = np.full(len(observations), LOST, np.int32)
    for first in np.unique(episodes.first).tolist():
        starts[first] = code(update(initial, None, observations[first], 0.0))
    automaton = Automaton(1, actions, observations, starts, reward_cuts=cuts)
    positions, stops, memories = episodes.offsets[:-1].copy(), episodes.offsets[1:], starts[episodes.first]
    steps = episodes.action, episodes.observation, episodes.reward
    stops = stops - (episodes.terminated & (episodes.lengths > 0))  # nothing follows a terminating step
    while (waiting := np.flatnonzero((positions < stops) & (memories >= 0))).size:
        at = positions[waiting]
        action, observation, reward = (column[at] for column in steps)
        gaps = np.column_stack([memories[waiting], action, observation, np.searchsorted(cuts, reward)])
        gaps, example, which = np.unique(gaps, axis=0, return_index=True, return_inverse=True)
        targets = np.full(len(gaps), LOST, np.int32)
        for index, (memory, played, seen, _) in enumerate(gaps.tolist()):
            if seen >= 0:
                paid = float(reward[example[index]])
                targets[index] = code(update(names[memory], actions[played], observations[seen], paid))
        edges = np.column_stack([gaps, targets])[targets >= 0]
        automaton = evolve(automaton, edges=np.concatenate([automaton.edges, edges]))
        memories[waiting] = targets[which.ravel()]
        positions[waiting] += 1
        advance_to_gaps(automaton.table, cuts, stops, *steps, positions, memories)
    return evolve(automaton, size=max(1, len(names)))


def from_counts(counts: Counts) -> Model:
    """The empirical model. Untried actions are unavailable, so a planner picks only what has data."""
    automaton, (states, actions) = counts.automaton, counts.shape
    entered_by = np.zeros(states, np.int32)
    entered_by[counts.entries[0]] = counts.entries[1]
    pair, (observation, successor) = counts.pair, counts.keys[:, 3:].T
    number, total, kept = _share_out_unknown_successors(counts)
    unplaced = successor < END
    successor = np.where(unplaced, pair // actions, successor)
    observation = np.where(unplaced | (observation < 0), entered_by[pair // actions], observation)
    constant = (counts.moments[:, 3] == counts.moments[:, 4]) & (number == counts.moments[:, 0])
    reward = np.where(constant, counts.moments[:, 3], total / number)
    columns = [
        column[kept]
        for column in (pair, number / counts.visits.ravel()[pair], successor, observation, reward)
    ]

    # A state without data stays where it is at the worst reward seen, so that no plan is drawn to it.
    idle = np.flatnonzero(counts.visits.sum(axis=1) == 0)
    worst = counts.moments[:, 3].min(initial=0.0)
    rows = idle * actions + counts.legal[idle].argmax(axis=1)
    stubs: list[Any] = [rows, np.ones(len(idle)), idle, entered_by[idle], np.full(len(idle), worst)]
    columns = [np.concatenate(both) for both in zip(columns, stubs, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    offsets = offsets_of(np.bincount(columns[0], minlength=states * actions))
    outcomes = Outcomes(offsets, *(column[order] for column in columns[1:]))

    names = automaton.observations if automaton.is_markov else Labels(range(states))
    labels = names, automaton.actions, automaton.observations
    return Model(*labels, outcomes, _start(counts), memory=automaton, visits=counts.visits)


def _share_out_unknown_successors(counts: Counts) -> tuple[Floats, Floats, Ints]:
    """Spreads steps with an unknown successor, and their rewards, over like steps with a known one."""
    number, total = counts.moments[:, 0], counts.moments[:, 1]
    unknown = counts.keys[:, 4] < END
    if not unknown.any():
        return number, total, np.arange(len(number))
    group = np.cumsum(np.append(True, (counts.keys[1:, :3] != counts.keys[:-1, :3]).any(axis=1))) - 1
    known_number = np.bincount(group, number * ~unknown)[group]
    share = np.where(unknown, 0.0, number / np.maximum(known_number, 1))
    number, total = (sums + share * np.bincount(group, sums * unknown)[group] for sums in (number, total))
    return number, total, np.flatnonzero(~unknown | (known_number == 0))


def _start(counts: Counts) -> Outcomes:
    firsts = np.flatnonzero((counts.starts > 0) & (counts.start_states >= 0))
    if not firsts.size:
        return Outcomes([0, 1], [1.0], [0], [0], [0.0])
    weights = counts.starts[firsts]
    return Outcomes(
        [0, len(firsts)], weights / weights.sum(), counts.start_states[firsts], firsts, 0 * weights
    )
