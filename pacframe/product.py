"""A table of outcomes run side by side with a policy's memory."""

import numpy as np
from attrs import frozen

from pacframe.arrays import LOST, RANDOM, Bools, Floats, Ints, as_codes, as_floats, as_offsets
from pacframe.jit import inlined, kernel
from pacframe.kernels import begin, follow, slot_of
from pacframe.limits import MAX_OUTCOMES, MAX_PAIRS, MAX_POLICY_ENTRIES, MAX_STATES, check_limit
from pacframe.policy import Policy


@frozen(eq=False)
class Product:
    """The (state, memory) pairs that a policy can reach. Rows are the original table's, with `source`."""

    offsets: Ints  # row pair · A + action; empty where the policy never plays that action
    source: Ints  # each outcome's place in the original table
    successor: Ints
    rows: Ints  # (runs, pairs): the row that the policy uses, or RANDOM where it draws among the pair's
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
    # LOST, which is −2, and RANDOM, which is −1, index the columns that are added at the end.
    table = np.column_stack([policy.table, np.full((len(policy.table), -LOST), policy.fallback, np.int32)])
    playable = np.zeros((table.shape[1], actions + 1), np.bool_)
    playable[np.arange(table.shape[1]), table] = True
    playable[playable[:, RANDOM]] = True
    known = as_offsets(offsets), as_codes(successor), as_codes(observation), as_floats(reward)
    memory, begins = (automaton.table, automaton.reward_cuts, playable), (as_codes(start), as_codes(first))

    most_pairs = min(MAX_STATES, MAX_PAIRS // actions)
    room = max(len(offsets) // actions, len(start)), len(successor)
    while True:
        slots = np.full(2 << int(room[0] + 1).bit_length(), -1, np.int32)
        pairs, starts = np.empty((room[0] + 1, 2), np.int32), np.empty(len(start), np.int64)
        rows = np.zeros(len(pairs) * actions + 1, np.int64)
        source, target = np.empty(room[1], np.int64), np.empty(room[1], np.int32)
        met, listed = _explore(known, memory, begins, slots, (pairs, starts, rows, source, target))
        check_limit(met, most_pairs, "(state, memory) pairs")
        check_limit(listed, MAX_OUTCOMES, "outcomes of the model with the policy's memory")
        if met <= room[0] and listed <= room[1]:
            break
        room = min(4 * room[0], most_pairs), min(4 * room[1], MAX_OUTCOMES)
    check_limit(met * len(table), MAX_POLICY_ENTRIES, "entries of the policy over (state, memory) pairs")
    played = table[:, pairs[:met, 1]]
    used = np.where(played == RANDOM, RANDOM, np.arange(0, met * actions, actions) + played)
    state = pairs[:met, 0].astype(np.int64)
    return Product(rows[: met * actions + 1], source[:listed], target[:listed], used, starts, state)


@inlined
def _number(slots: Ints, pairs: Ints, met: int, state: int, memory: int) -> int:
    """The pair's number, which is `met` if it is new."""
    slot = slot_of(state * 1_000_003 + memory, len(slots))
    while slots[slot] >= 0 and (pairs[slots[slot], 0] != state or pairs[slots[slot], 1] != memory):
        slot = (slot + 1) & (len(slots) - 1)
    if slots[slot] < 0:
        slots[slot], pairs[met, 0], pairs[met, 1] = met, state, memory
    return np.int64(slots[slot])  # type: ignore[return-value]


@kernel
def _explore(
    known: tuple[Ints, Ints, Ints, Floats],
    policy: tuple[Ints, Floats, Bools],
    begins: tuple[Ints, Ints],
    slots: Ints,
    found: tuple[Ints, Ints, Ints, Ints, Ints],
) -> tuple[int, int]:
    """Breadth first. Returns the numbers of pairs and outcomes, as soon as one is past the room for them."""
    offsets, successor, observation, reward = known
    table, cuts, playable = policy
    start, first = begins
    pairs, starts, rows, source, target = found
    actions, pair, met, listed = playable.shape[1] - 1, 0, 0, 0
    for index in range(len(start)):
        starts[index] = _number(slots, pairs, met, start[index], begin(table, first[index]))
        met = max(met, starts[index] + 1)
    while pair < met:
        state, memory = pairs[pair, 0], pairs[pair, 1]
        for action in range(actions):
            row = state * actions + action
            for outcome in range(offsets[row], offsets[row + playable[memory, action]]):
                if met == len(pairs) or listed == len(source):
                    return met, listed + 1
                source[listed], target[listed] = outcome, successor[outcome]
                if successor[outcome] >= 0:
                    held = follow(table, cuts, memory, action, observation[outcome], reward[outcome])
                    target[listed] = _number(slots, pairs, met, successor[outcome], held)
                    met = max(met, target[listed] + 1)
                listed += 1
            rows[pair * actions + action + 1] = listed
        pair += 1
    return met, listed
