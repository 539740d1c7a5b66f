"""Compiled access to the core's data types. Plugins' kernels may call `begin` and `follow`.

An automaton reaches a kernel as `table` (see `pack`) and `cuts`, its reward classes.
"""

import numpy as np

from pacframe.arrays import ANY, END, LOST, MISSING, Bools, Floats, Ints
from pacframe.jit import borrowing, inlined, kernel

__all__ = ["begin", "follow", "reward_class", "slot_of"]

# The table's header. Then come `initial`, `default`, and a hash table of (key, target) pairs.
_OBSERVATIONS, _ACTIONS, _CLASSES, _SLOTS, _HEADER = 0, 1, 2, 3, 4
_EMPTY = -1


@inlined
def slot_of(key: int, slots: int) -> int:
    """Fibonacci hashing into a table whose size is a power of two."""
    return ((key * -7046029254386353131) >> 32) & (slots - 1)


@inlined
def reward_class(cuts: Floats, reward: float) -> int:
    found = 0
    while found < len(cuts) and reward > cuts[found]:
        found += 1
    return found


@inlined
def _edge_key(table: Ints, source: int, action: int, observation: int, paid: int) -> int:
    pair = source * (table[_ACTIONS] + 1) + action + 1
    return int((pair * table[_OBSERVATIONS] + observation) * (table[_CLASSES] + 1) + paid + 1)


@inlined
def _edge_position(table: Ints, key: int) -> int:
    """Where the key is, or else the empty place where it belongs."""
    base, slots = _HEADER + 2 * table[_OBSERVATIONS], table[_SLOTS]
    slot = slot_of(key, slots)
    while table[base + 2 * slot] != key and table[base + 2 * slot] != _EMPTY:
        slot = (slot + 1) & (slots - 1)
    return int(base + 2 * slot)


@kernel
def add_edges(table: Ints, edges: Ints) -> None:
    for index in range(len(edges)):
        key = _edge_key(table, edges[index, 0], edges[index, 1], edges[index, 2], edges[index, 3])
        position = _edge_position(table, key)
        table[position], table[position + 1] = key, edges[index, 4]


def pack(initial: Ints, default: Ints, edges: Ints, actions: int, classes: int) -> Ints:
    slots = 1 << (3 * len(edges)).bit_length() if len(edges) else 0
    header = [len(initial), actions, classes, slots]
    table = np.concatenate([header, initial, default, np.full(2 * slots, _EMPTY)], dtype=np.int64)
    if slots:
        add_edges(table, edges)
    return table


@inlined
def begin(table: Ints, observation: int) -> int:
    """The memory after an episode's first observation."""
    return int(table[_HEADER + observation]) if 0 <= observation < table[_OBSERVATIONS] else LOST


@borrowing
def _edge_target(table: Ints, cuts: Floats, memory: int, action: int, observation: int, reward: float) -> int:
    for wildcards in range(3):
        paid = reward_class(cuts, reward) if wildcards == 0 else ANY
        key = _edge_key(table, memory, action if wildcards < 2 else ANY, observation, paid)
        position = _edge_position(table, key)
        if table[position] == key:
            return int(table[position + 1])
    return int(table[_HEADER + table[_OBSERVATIONS] + observation])


@inlined
def follow(table: Ints, cuts: Floats, memory: int, action: int, observation: int, reward: float) -> int:
    """The memory after one step: the most specific edge that matches, else the observation's default."""
    if not 0 <= observation < table[_OBSERVATIONS]:
        return LOST
    if table[_SLOTS] and memory >= 0:
        return _edge_target(table, cuts, memory, action, observation, reward)
    return int(table[_HEADER + table[_OBSERVATIONS] + observation])


@kernel
def trace(
    table: Ints, cuts: Floats, offsets: Ints, first: Ints, action: Ints, observation: Ints, reward: Floats
) -> Ints:
    """The memory before each step."""
    memories = np.empty(len(action), np.int32)
    for episode in range(len(first)):
        memory = begin(table, first[episode])
        for step in range(offsets[episode], offsets[episode + 1]):
            memories[step] = memory
            memory = follow(table, cuts, memory, action[step], observation[step], reward[step])
    return memories


@kernel
def advance_to_gaps(
    table: Ints,
    cuts: Floats,
    stops: Ints,
    action: Ints,
    observation: Ints,
    reward: Floats,
    positions: Ints,
    memories: Ints,
) -> None:
    """Moves each episode's position forward to its stop, or to its first step without an edge."""
    for episode in range(len(positions)):
        while positions[episode] < stops[episode]:
            step = positions[episode]
            memory = follow(table, cuts, memories[episode], action[step], observation[step], reward[step])
            if memory == LOST:
                break
            memories[episode] = memory
            positions[episode] += 1


@borrowing
def tally(
    table: Ints,
    cuts: Floats,
    class_cuts: Floats,
    offsets: Ints,
    first: Ints,
    action: Ints,
    observation: Ints,
    reward: Floats,
    terminated: Bools,
    index: Ints,
    keys: Ints,
    moments: Floats,
) -> int:
    """Fills the rows of `Counts` through the hash table `index`; returns how many, or −1 if they overflow."""
    used = 0
    for episode in range(len(first)):
        memory = begin(table, first[episode])
        stop = offsets[episode + 1]
        for step in range(offsets[episode], stop):
            played, seen, paid = action[step], observation[step], reward[step]
            successor = MISSING if seen < 0 else follow(table, cuts, memory, played, seen, paid)
            if step == stop - 1 and terminated[episode]:
                successor = END
            if memory >= 0:
                group = 2 * reward_class(class_cuts, paid) + (successor == END)
                slot = slot_of(((memory * 8191 + played) * 131 + group) * 524287 + seen, len(index))
                row = index[slot]
                while row >= 0 and not (
                    keys[row, 0] == memory
                    and keys[row, 1] == played
                    and keys[row, 2] == group
                    and keys[row, 3] == seen
                    and keys[row, 4] == successor
                ):
                    slot = (slot + 1) & (len(index) - 1)
                    row = index[slot]
                if row < 0:
                    if used == len(keys):
                        return -1
                    row = index[slot] = used
                    used += 1
                    keys[row, 0], keys[row, 1], keys[row, 2] = memory, played, group
                    keys[row, 3], keys[row, 4] = seen, successor
                    moments[row, 3] = moments[row, 4] = paid
                moments[row, 0] += 1.0
                moments[row, 1] += paid
                moments[row, 2] += paid * paid
                moments[row, 3] = min(moments[row, 3], paid)
                moments[row, 4] = max(moments[row, 4], paid)
            memory = successor
    return used


@kernel
def follow_all(
    table: Ints, cuts: Floats, memory: Ints, action: Ints, observation: Ints, reward: Floats
) -> Ints:
    following = np.empty(len(memory), np.int32)
    for index in range(len(memory)):
        following[index] = follow(
            table, cuts, memory[index], action[index], observation[index], reward[index]
        )
    return following


@kernel
def back_up(
    offsets: Ints,
    successor: Ints,
    probability: Floats,
    rewards: Floats,
    rows: Ints,
    run_lengths: Ints,
    gamma: float,
    values: Floats,
) -> None:
    """Backs `values` up, in place, through the runs of a policy that uses row `rows[run, s]` in state s."""
    updated = np.empty(len(values))
    for run in range(len(rows) - 1, -1, -1):
        for _ in range(run_lengths[run]):
            for state in range(len(values)):
                row, ahead = rows[run, state], 0.0
                for outcome in range(offsets[row], offsets[row + 1]):
                    if successor[outcome] >= 0:
                        ahead += probability[outcome] * values[successor[outcome]]
                updated[state] = rewards[row] + gamma * ahead
            for state in range(len(values)):
                values[state] = updated[state]


@kernel
def content_keys(
    offsets: Ints, first: Ints, ending: Ints, action: Ints, observation: Ints, reward_bits: Ints
) -> Ints:
    """A 64-bit digest of each episode, by which to sort them."""
    keys = np.empty(len(first), np.int64)
    for episode in range(len(first)):
        key = (first[episode] * 8 + ending[episode] + 1) * -7046029254386353131
        for step in range(offsets[episode], offsets[episode + 1]):
            for part in (np.int64(action[step]), np.int64(observation[step]), reward_bits[step]):
                key = (key ^ (key >> 29) ^ part) * -7046029254386353131 + 1
        keys[episode] = key
    return keys


@kernel
def discounted_sums(values: Floats, offsets: Ints, discount: float) -> Floats:
    sums = np.empty(len(offsets) - 1)
    for segment in range(len(sums)):
        total = 0.0
        for at in range(offsets[segment + 1] - 1, offsets[segment] - 1, -1):
            total = values[at] + discount * total
        sums[segment] = total
    return sums
