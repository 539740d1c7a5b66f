"""Writing real outcomes to tapes, and reading synthetic episodes from them.

Tape 0 holds the starts, and tape 1 + state · A + action that pair's outcomes. Tape t has `lengths[t]`
entries from `entries[bases[t]]` on; each is an index into the outcomes (successor, observation, reward).
"""

from typing import TypeAlias

import numpy as np

from pacframe.arrays import END, LOST, Bools, Floats, Ints
from pacframe.freezing import Pack, Unpacked, unpack
from pacframe.jit import borrowing, inlined, kernel
from pacframe.kernels import begin, follow, slot_of

TapeArrays: TypeAlias = tuple[Ints, Ints, Ints, Ints, Ints, Floats]
# The actions, an episode's length, a seed, whether there is a discount, γ, and the ranges of a return and of
# what is left to earn.
Rules: TypeAlias = tuple[int, int, int, bool, float, float, float, float, float]

# The columns of a reader's place. Its step is BETWEEN when no episode is under way.
STATE, SEEN, MEMORY, STEP, RUN, DRY, DRY_LENGTH, MASKED = range(8)
BETWEEN = NONE = -1


@kernel
def code_outcomes(
    memory: tuple[Ints, Floats],
    actions: int,
    by_episode: tuple[Ints, Ints, Bools],
    by_step: tuple[Ints, Ints, Floats],
    outcomes: tuple[Ints, Ints, Floats],
    used: int,
    recent: Ints,
    tape: Ints,
    entry: Ints,
) -> tuple[int, int]:
    """Gives each start and step its `tape` and `entry`. Returns their number, and that of the outcomes.

    `recent` is a cache that finds most repeated outcomes, so that an entry costs four bytes.
    """
    table, cuts = memory
    offsets, first, terminated = by_episode
    action, observation, reward = by_step
    successors, observations, rewards = outcomes
    bits, count = reward.view(np.int64), 0
    for episode in range(len(first)):
        state = begin(table, first[episode])
        row, seen, paid, key = 0, first[episode], 0.0, 0
        for step in range(offsets[episode], offsets[episode + 1] + 1):
            slot = slot_of((key ^ (key >> 32)) * 8191 + state * 131071 + seen, len(recent))
            known = recent[slot]
            if (
                known < 0
                or successors[known] != state
                or observations[known] != seen
                or rewards[known] != paid
            ):
                known = recent[slot] = used
                successors[used], observations[used], rewards[used] = state, seen, paid
                used += 1
            tape[count], entry[count] = row, known
            count += 1
            if state < 0 or step == offsets[episode + 1]:
                break
            row, seen, paid, key = (
                1 + state * actions + action[step],
                observation[step],
                reward[step],
                bits[step],
            )
            ended = terminated[episode] and step + 1 == offsets[episode + 1]
            state = END if ended else follow(table, cuts, state, action[step], seen, paid)
    return count, used


@kernel
def append(entries: Ints, bases: Ints, lengths: Ints, tape: Ints, entry: Ints) -> None:
    for index in range(len(tape)):
        entries[bases[tape[index]] + lengths[tape[index]]] = entry[index]
        lengths[tape[index]] += 1


@kernel
def move(entries: Ints, bases: Ints, lengths: Ints, new_entries: Ints, new_bases: Ints) -> None:
    for tape in range(len(lengths)):
        for position in range(lengths[tape]):
            new_entries[new_bases[tape] + position] = entries[bases[tape] + position]


@inlined
def _random_action(seed: int, episode: int, step: int, masks: Bools, seen: int, actions: int) -> int:
    """Uniform over the legal actions, and the same when a suspended step is tried again (SplitMix64)."""
    stream = np.uint64(seed) + np.uint64((episode << 24) + step) * np.uint64(0xD1342543DE82EF95)
    while True:
        stream += np.uint64(0x9E3779B97F4A7C15)
        mixed = (stream ^ (stream >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        action = np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(1)) % actions
        if seen >= len(masks) or masks[seen, action]:
            return int(action)


@inlined
def _score(moments: Floats, value: float) -> None:
    moments[0] += 1.0
    moments[1] += value
    moments[2] += value * value
    moments[3] = min(moments[3], value)
    moments[4] = max(moments[4], value)


@kernel
def read(
    tapes: TapeArrays,
    pack: Pack,
    masks: Bools,
    rules: Rules,
    seats: tuple[Ints, Ints, Ints, Floats],
    scores: tuple[Floats, Floats, Floats],
    allowance: int,
) -> int:
    """Each seated policy reads on until it has `goals` episodes or a tape is dry, which suspends its episode.

    Returns what is left of `allowance`, a number of starts and steps; it stops early if that runs out.
    """
    seated, cursors, places, earnings = seats
    goals, lows, highs = scores
    for seat in range(len(seated)):
        index, dry = seated[seat], places[seat, DRY]
        if index == NONE or lows[index, 0] >= goals[index]:
            continue
        if dry != NONE and tapes[2][dry] == places[seat, DRY_LENGTH] and not len(masks):
            continue
        reader = cursors[seat], places[seat], earnings[seat], lows[index], highs[index]
        allowance = _read_on(tapes, unpack(pack, index), masks, rules, reader, goals[index], allowance)
        if allowance <= 0:
            break
    return allowance


@borrowing
def _read_on(
    tapes: TapeArrays,
    policy: Unpacked,
    masks: Bools,
    rules: Rules,
    reader: tuple[Ints, Ints, Floats, Floats, Floats],
    goal: float,
    allowance: int,
) -> int:
    entries, bases, lengths, successors, observations, rewards = tapes
    table, states, starts, automaton, cuts, fallback, markov = policy
    actions, length, seed, discounted, gamma, floor, cap, least_to_go, most_to_go = rules
    cursor, place, earning, low, high = reader
    state, seen, memory, step, run = place[STATE], place[SEEN], place[MEMORY], place[STEP], place[RUN]
    total, weight, dry = earning[0], earning[1], NONE
    while low[0] < goal and allowance > 0:
        if step == BETWEEN:
            if cursor[0] == lengths[0]:
                dry = 0
                break
            outcome = entries[bases[0] + cursor[0]]
            cursor[0] += 1
            state, seen = successors[outcome], observations[outcome]
            memory, step, run, total, weight = begin(automaton, seen), 0, 0, 0.0, 1.0
        while state >= 0 and step < length:
            if run + 1 < len(starts) and starts[run + 1] == step:
                run += 1
            # Unsigned indices spare the hot path Numba's handling of negative ones.
            action = table[np.uint64(run * states + memory)] if memory >= 0 else fallback
            if action < 0:
                action = _random_action(seed, int(low[0]), step, masks, seen, actions)
            tape = np.uint64(1 + state * actions + action)
            position = cursor[tape]
            if position == lengths[tape]:
                if seen >= len(masks) or masks[seen, action]:
                    dry = 1 + state * actions + action
                else:  # forfeits all that was still to earn
                    place[MASKED] = seen * actions + action
                    state, total = END, total if least_to_go >= 0 else floor
                break
            cursor[tape] = position + 1
            entry = np.uint64(np.uint32(entries[np.uint64(bases[tape] + position)]))
            state, seen, paid = successors[entry], observations[entry], rewards[entry]
            total += weight * paid
            weight *= gamma
            # The usual case, at a third of the cost.
            memory = seen if markov and seen < states else follow(automaton, cuts, memory, action, seen, paid)
            step += 1
        if dry != NONE:
            break
        # A discount's tail, or a history that left the memory, may be worth anything in its range.
        open_ended = state != END and (discounted or (state == LOST and step < length))
        unknown = weight if open_ended else 0.0
        _score(low, min(max(total + unknown * least_to_go, floor), cap))
        _score(high, min(max(total + unknown * most_to_go, floor), cap))
        allowance -= step + 1
        step = BETWEEN
    place[STATE], place[SEEN], place[MEMORY], place[STEP], place[RUN] = state, seen, memory, step, run
    place[DRY], place[DRY_LENGTH] = dry, lengths[max(dry, 0)]
    earning[0], earning[1] = total, weight
    return allowance
