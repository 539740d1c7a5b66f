"""Plays any model in a compiled loop."""

import hashlib
from functools import cached_property

import numpy as np

from pacframe import END, Ending, Episodes, InputError, Model, Request
from pacframe.arrays import Bools, Floats, Ints
from pacframe.jit import inlined, kernel
from pacframe.kernels import begin, follow

_TERMINATED, _STOPPED, _HORIZON, _BUDGET = map(
    int, (Ending.TERMINATED, Ending.STOPPED, Ending.HORIZON, Ending.BUDGET)
)
_BUFFER_STEPS = 1 << 22  # beyond one episode's length; the request is answered in part once it is full
_SHORT_ROW = 8


class Simulator:
    def __init__(self, model: Model) -> None:
        self.spec = model.spec
        self.model, outcomes, start = model, model.outcomes, model.start
        # The start is one more row.
        self._offsets = np.append(outcomes.offsets, outcomes.offsets[-1] + start.offsets[-1])
        probability, self._successor, self._observation, self._reward = (
            np.concatenate([getattr(outcomes, name), getattr(start, name)])
            for name in ("probability", "successor", "observation", "reward")
        )
        self._cumulative = _accumulate(self._offsets, probability)
        self._masks = self._masks_by_observation()

    def _masks_by_observation(self) -> Bools | None:
        available = self.model.available
        if available.all():
            return None
        state, seen = (column[self._successor >= 0] for column in (self._successor, self._observation))
        masks = np.ones((len(self.model.observations), available.shape[1]), np.bool_)
        masks[seen] = available[state]
        if (differing := np.flatnonzero((masks[seen] != available[state]).any(axis=1))).size:
            raise InputError(
                f"States that show {self.model.observations[seen[differing[0]]]!r} have different actions. "
                "The available actions must depend on the observation alone."
            )
        return masks

    @cached_property
    def fingerprint(self) -> str:
        """Tells a resumed run that the model is the same."""
        digest = hashlib.blake2b(digest_size=8)
        for column in (self._offsets, self._cumulative, self._successor, self._observation, self._reward):
            digest.update(column.data)
        return digest.hexdigest()

    def play(self, request: Request, seed: int) -> Episodes:
        policy, length = request.policy, request.length
        assert policy is not None and length is not None  # noqa: PT018 (the protocol promises both)
        max_steps = int(min(request.max_steps, request.episodes * length + 1))
        capacity = min(max_steps, _BUFFER_STEPS + length)
        action, observation = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
        first, ending = np.zeros(request.episodes, np.int32), np.zeros(request.episodes, np.int32)
        reward, overruled = np.empty(capacity), np.zeros(request.episodes, np.bool_)
        offsets = np.zeros(request.episodes + 1, np.int64)
        played = _play(
            (self._offsets, self._cumulative, self._successor, self._observation, self._reward),
            len(self.spec.actions),
            (
                policy.automaton.table,
                policy.automaton.reward_cuts,
                policy.table,
                policy.starts,
                int(policy.fallback),
            ),
            (length, max_steps, float(request.random_share), float(request.stop_probability)),
            seed,
            (offsets, first, ending, overruled),
            (action, observation, reward),
        )
        steps = offsets[played]
        action, observation, reward = action[:steps], observation[:steps], reward[:steps]
        if 2 * steps < capacity:  # a view would keep the whole buffer for as long as the episodes live
            action, observation, reward = action.copy(), observation.copy(), reward.copy()
        labels = self.model.actions, self.model.observations
        by_episode = ending[:played], overruled[:played]
        return Episodes(
            *labels,
            offsets[: played + 1],
            first[:played],
            action,
            observation,
            reward,
            *by_episode,
            self._masks,
        )


@kernel
def _accumulate(offsets: Ints, probability: Floats) -> Floats:
    cumulative = np.empty(len(probability))
    for row in range(len(offsets) - 1):
        total = 0.0
        for outcome in range(offsets[row], offsets[row + 1]):
            total += probability[outcome]
            cumulative[outcome] = total
    return cumulative


@inlined
def _uniform(stream: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64 (Steele, Lea and Flood 2014): the next state, and a number in [0, 1)."""
    stream += np.uint64(0x9E3779B97F4A7C15)
    mixed = (stream ^ (stream >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return stream, float(np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@inlined
def _pick(cumulative: Floats, low: int, high: int, draw: float) -> int:
    """The first outcome whose cumulative probability is above `draw`; the last one takes the rounding."""
    high -= 1
    while high - low > _SHORT_ROW:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cumulative[middle] <= draw else (low, middle)
    picked = low
    for outcome in range(low, high):  # counting, since a branch on a random draw is mispredicted
        picked += int(cumulative[outcome] <= draw)
    return picked


@kernel
def _play(
    model: tuple[Ints, Floats, Ints, Ints, Floats],
    actions: int,
    policy: tuple[Ints, Floats, Ints, Ints, int],
    limits: tuple[int, int, float, float],
    seed: int,
    by_episode: tuple[Ints, Ints, Ints, Bools],
    by_step: tuple[Ints, Ints, Floats],
) -> int:
    rows, cumulative, successor, shown, paid = model
    memory_table, cuts, table, starts, fallback = policy
    length, max_steps, random_share, stop_probability = limits
    offsets, first, ending, overruled = by_episode
    played, observation, reward = by_step
    stream, steps = np.uint64(seed), 0
    for episode in range(len(first)):
        if steps == max_steps or min(steps + length, max_steps) > len(played):
            return episode
        stream, draw = _uniform(stream)
        outcome = _pick(cumulative, rows[-2], rows[-1], draw)
        first[episode], state = shown[outcome], successor[outcome]
        memory, run = begin(memory_table, shown[outcome]), 0
        allowed = min(length, max_steps - steps)
        ending[episode] = _HORIZON if allowed == length else _BUDGET
        for number in range(allowed):
            if stop_probability > 0:
                stream, draw = _uniform(stream)
                if draw < stop_probability:
                    ending[episode] = _STOPPED
                    break
            if run + 1 < len(starts) and starts[run + 1] == number:
                run += 1
            action = table[run, memory] if memory >= 0 else fallback
            if random_share > 0:
                stream, draw = _uniform(stream)
                action = -1 if draw < random_share else action
            if action >= 0 and rows[state * actions + action] == rows[state * actions + action + 1]:
                overruled[episode], action = True, -1
            while action < 0 or rows[state * actions + action] == rows[state * actions + action + 1]:
                stream, draw = _uniform(stream)
                action = int(draw * actions)
            stream, draw = _uniform(stream)
            outcome = _pick(
                cumulative, rows[state * actions + action], rows[state * actions + action + 1], draw
            )
            played[steps], observation[steps], reward[steps] = action, shown[outcome], paid[outcome]
            steps += 1
            state = successor[outcome]
            if state == END:
                ending[episode] = _TERMINATED
                break
            memory = follow(memory_table, cuts, memory, action, shown[outcome], paid[outcome])
        offsets[episode + 1] = steps
    return len(first)
