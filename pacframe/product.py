"""A table of outcomes run side by side with a policy's memory."""

import numpy as np
from attrs import frozen

from pacframe.arrays import LOST, Floats, Ints, as_codes, offsets_of, segment_indices
from pacframe.kernels import follow_all
from pacframe.limits import MAX_STATES, check_limit
from pacframe.policy import Policy


@frozen(eq=False)
class Product:
    """The (state, memory) pairs that a policy can reach. Rows are the original table's, with `source`."""

    offsets: Ints  # row pair · A + action; empty where the policy never plays that action
    source: Ints  # each outcome's place in the original table
    successor: Ints
    rows: Ints  # (runs, pairs): the row that the policy uses
    start: Ints
    state: Ints  # each pair's state in the original table


def product(
    policy: Policy,
    offsets: Ints,
    successor: Ints,
    observation: Ints,
    reward: Floats,
    start: Ints,
    first: Ints,
) -> Product:
    """`policy` has the table's label codes. `start` holds start states, and `first` their observations."""
    automaton, actions = policy.automaton, len(policy.automaton.actions)
    memories = automaton.size + 1  # the last one is LOST
    table = np.column_stack([policy.table, np.full(len(policy.table), policy.fallback)])
    playable = np.zeros((memories, actions), np.bool_)
    playable[np.arange(memories), table] = True

    def key(state: Ints, memory: Ints) -> Ints:
        return state.astype(np.int64) * memories + np.where(memory == LOST, memories - 1, memory)

    def expand(pairs: Ints) -> tuple[Ints, Ints, Ints]:
        state, memory = np.divmod(pairs, memories)
        which, action = np.nonzero(playable[memory])
        source, gathered = segment_indices(offsets, state[which] * actions + action)
        lengths = np.zeros((len(pairs), actions), np.int64)
        lengths[which, action] = np.diff(gathered)
        held, played = (np.repeat(column, np.diff(gathered)) for column in (memory[which], action))
        held = np.where(held == memories - 1, LOST, held)
        held = follow_all(
            automaton.table, automaton.reward_cuts, held, played, observation[source], reward[source]
        )
        return (
            lengths.ravel(),
            source,
            np.where(successor[source] >= 0, key(successor[source], held), successor[source]),
        )

    starts = key(start, np.array([automaton.begin(seen) for seen in first.tolist()], np.int64))
    met: set[int] = set()
    frontier = starts
    while new := set(frontier[frontier >= 0].tolist()) - met:
        met |= new
        check_limit(len(met), MAX_STATES, "(state, memory) pairs")
        frontier = np.unique(expand(np.fromiter(new, np.int64))[2])
    pairs = np.sort(np.fromiter(met, np.int64))
    lengths, source, targets = expand(pairs)
    return Product(
        offsets_of(lengths),
        source,
        as_codes(np.where(targets >= 0, np.searchsorted(pairs, targets), targets)),
        np.arange(len(pairs)) * actions + table[:, pairs % memories],
        np.searchsorted(pairs, starts),
        pairs // memories,
    )
