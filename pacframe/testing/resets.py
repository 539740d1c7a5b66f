"""Whether a reset begins an episode that is independent of those before it."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pacframe.labels import freeze
from pacframe.testing.clauses import require

_CLAUSE = "independent-resets"
_LEAK = "reset keeps something of the last episode, such as a position or a counter. Set all of it anew."
_SEEDS, _REPLAYS, _PAIRS, _PROBED_STEPS = 100, 30, 200, 8
_FALSE_ALARM = 1e-6


class _Episode(NamedTuple):
    observations: tuple[Hashable, ...]
    rewards: tuple[float, ...]


def _play(environment: Any, seed: int | None, choices: Iterable[int]) -> _Episode:
    """Each choice counts round the actions that are legal at its step."""
    actions = environment.spec.actions
    observations, rewards = [freeze(environment.reset(seed))], []
    for choice in choices:
        mask = getattr(environment, "mask", lambda: None)()
        legal = range(len(actions)) if mask is None else np.flatnonzero(mask).tolist()
        observation, reward, terminated = environment.step(actions[legal[choice % len(legal)]])
        observations.append(freeze(observation))
        rewards.append(float(reward))
        if terminated:
            break
    return _Episode(tuple(observations), tuple(rewards))


def _probe(environment: Any, seed: int | None, length: int) -> _Episode:
    return _play(environment, seed, (step // 4 - 1 for step in range(length)))


def _break_off(environment: Any, dice: random.Random, length: int) -> list[Hashable]:
    """Repeats an action and stops early, since a finished episode often ends where the next begins anyway.

    Returns what is known of the state that this leaves.
    """
    choice = dice.randrange(len(environment.spec.actions))
    played = _play(environment, None, [choice] * dice.randint(1, min(length, _PROBED_STEPS)))
    return [("action", choice), ("steps", len(played.rewards)), ("observation", played.observations[-1])]


def check_stream_continues(environment: Any, length: int) -> None:
    """If the seed changes the first episode, then the episodes that follow one seed must differ too."""
    seeded = Counter(_probe(environment, seed, length) for seed in range(_SEEDS))
    require(
        max(seeded.values()) > _SEEDS // 2
        or len({_probe(environment, None, length) for _ in range(_SEEDS)}) > 1,
        _CLAUSE,
        "Seeds change an episode, yet all episodes without one are the same.",
        "reset(None) starts the generator again from a fixed seed; it must continue the stream.",
    )


def check_seeded_reset_forgets(environment: Any, length: int) -> None:
    dice = random.Random(0)
    for seed in range(_REPLAYS):
        first = _probe(environment, seed, length)
        _break_off(environment, dice, length)
        finding = "The same seed and actions gave another episode after one that was broken off."
        require(_probe(environment, seed, length) == first, _CLAUSE, finding, _LEAK)


def check_unseeded_reset_forgets(environment: Any, length: int) -> None:
    """Tests each trait of a broken-off episode for independence of each trait of the next."""
    dice, pairs = random.Random(0), []
    environment.reset(0)
    for _ in range(_PAIRS):
        left = _break_off(environment, dice, length)
        observations, rewards = _probe(environment, None, min(length, _PROBED_STEPS))
        shown = [("observation", *each) for each in enumerate(observations)]
        pairs.append((left, shown + [("reward", *each) for each in enumerate(rewards, 1)]))
    before = Counter(trait for left, _ in pairs for trait in left)
    after = Counter(trait for _, shown in pairs for trait in shown)
    together = Counter(traits for pair in pairs for traits in product(*pair))
    # Given the totals, each joint count is hypergeometric; this is a union bound over all their values.
    least_chance = _FALSE_ALARM / (len(before) * len(after) * _PAIRS)
    for (earlier, later), count in together.items():
        ways = math.comb(before[earlier], count) * math.comb(_PAIRS - before[earlier], after[later] - count)
        what, step, value = later
        require(
            ways / math.comb(_PAIRS, after[later]) >= least_chance,
            _CLAUSE,
            f"The {what} {value!r} at step {step} depends on how the episode before it was left.",
            _LEAK,
        )
