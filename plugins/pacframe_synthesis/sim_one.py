"""SimOne (Wang et al., Algorithm 2), for all F copies at once.

Each copy has a buffer for every pair, and buffer 0 for the start: the paper's extra state s₀, whose action
draws the first state. Simulate reads at most H samples of a pair, so a buffer keeps no more.
"""

from typing import TypeAlias

import numpy as np

from pacframe.arrays import END, LOST, Bools, Floats, Ints
from pacframe.freezing import Pack, unpack
from pacframe.jit import kernel
from pacframe.kernels import begin, follow

# How full each (copy, buffer) is; and each (copy, buffer, position)'s successor, observation and reward.
Buffers: TypeAlias = tuple[Ints, Ints, Ints, Floats]

FAIL = np.nan


def empty_buffers(copies: int, pairs: int, horizon: int) -> Buffers:
    shape = copies, 1 + pairs, horizon
    return (
        np.zeros(shape[:2], np.int32),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.int32),
        np.zeros(shape),
    )


@kernel
def collect(
    buffers: Buffers,
    memory: tuple[Ints, Floats],
    actions: int,
    by_episode: tuple[Ints, Ints, Bools],
    by_step: tuple[Ints, Ints, Floats],
    earlier: int,
    repetitions: int,
) -> None:
    """Lines 16 and 17. A policy's j-th episode, counting the `earlier` ones, belongs to copy j // τ."""
    filled, successors, observations, rewards = buffers
    table, cuts = memory
    offsets, first, terminated = by_episode
    action, observation, reward = by_step
    copy, repetition = divmod(earlier, repetitions)
    for episode in range(len(first)):
        state, buffer, seen, paid = begin(table, first[episode]), 0, first[episode], 0.0
        for step in range(offsets[episode], offsets[episode + 1] + 1):
            position = filled[copy, buffer]
            if position < rewards.shape[2]:
                successors[copy, buffer, position], observations[copy, buffer, position] = state, seen
                rewards[copy, buffer, position], filled[copy, buffer] = paid, position + 1
            if state < 0 or step == offsets[episode + 1]:
                break
            buffer, seen, paid = 1 + state * actions + action[step], observation[step], reward[step]
            ended = terminated[episode] and step + 1 == offsets[episode + 1]
            state = END if ended else follow(table, cuts, state, action[step], seen, paid)
        repetition += 1
        if repetition == repetitions:
            copy, repetition = copy + 1, 0


@kernel
def simulate(
    buffers: Buffers, pack: Pack, index: int, masks: Bools, actions: int, floor: float, returns: Floats
) -> int:
    """Lines 2 to 11: writes each copy's return for one policy, or FAIL.

    A masked action ends its episode, whose return is then at least `floor`. The last such action is returned
    as observation · A + action, or else −1.
    """
    filled, successors, observations, rewards = buffers
    table, states, starts, automaton, cuts, fallback, _ = unpack(pack, index)
    used, masked = np.zeros(filled.shape[1], np.int32), -1
    for copy in range(len(filled)):
        for buffer in range(len(used)):
            used[buffer] = 0
        state, seen = successors[copy, 0, 0] if filled[copy, 0] else LOST, observations[copy, 0, 0]
        memory, run, total = begin(automaton, seen), 0, 0.0
        for step in range(rewards.shape[2]):
            if state < 0:
                total = total if state == END else FAIL
                break
            if run + 1 < len(starts) and starts[run + 1] == step:
                run += 1
            action = table[run * states + memory] if memory >= 0 else fallback
            if seen < len(masks) and not masks[seen, action]:
                masked, total = seen * actions + action, max(total, floor)
                break
            buffer = 1 + state * actions + action
            position = used[buffer]
            if position == filled[copy, buffer]:
                total = FAIL
                break
            used[buffer] += 1
            state, seen = successors[copy, buffer, position], observations[copy, buffer, position]
            total += rewards[copy, buffer, position]
            memory = follow(automaton, cuts, memory, action, seen, rewards[copy, buffer, position])
        returns[copy] = total
    return masked
