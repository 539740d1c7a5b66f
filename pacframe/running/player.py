"""Plays requests on an environment that takes one step at a time."""

from __future__ import annotations

import math
import random
from collections.abc import Hashable, Iterator
from time import monotonic
from typing import Any

import numpy as np

from pacframe.arrays import Bools
from pacframe.episodes import Ending, Episodes
from pacframe.errors import DeclarationError, EnvironmentFailed, InputError, PacframeError
from pacframe.labels import Labels, freeze
from pacframe.limits import MAX_OBSERVATIONS, check_limit
from pacframe.protocols import Environment, Request

# Finished episodes are handed over this often, so that a slow device's are saved as they finish.
PIECE_SECONDS = 0.1
_SEED_LIMIT = 1 << 31  # what any generator accepts


class StepPlayer:
    def __init__(self, environment: Environment, observations: Labels, masks: Bools | None = None) -> None:
        self.environment = environment
        spec = environment.spec
        self._actions, self._closed = spec.actions, spec.observations is not None
        self._mask = getattr(environment, "mask", None)
        self._observations, self._masks = observations, masks
        self._codes = dict(observations.codes)
        self._legal: dict[int, tuple[bool, ...]] = {}
        self._masks_recorded = 0
        self._clear()

    def _clear(self) -> None:
        self._offsets: list[int] = [0]
        self._outcomes: list[
            tuple[int, int, bool]
        ] = []  # each episode's first observation, ending, overruled
        self._action: list[int] = []
        self._observation: list[int] = []
        self._reward: list[float] = []

    def play(self, request: Request, seed: int, deadline: float = math.inf) -> Iterator[Episodes]:
        """Yields the episodes in pieces. The environment is seeded once, at the first reset."""
        self._clear()
        self._memo: dict[tuple[int, int, int, float], int] = {}
        dice, steps_left, due = random.Random(seed), request.max_steps, monotonic() + PIECE_SECONDS
        try:
            for episode in range(request.episodes):
                steps_left -= self._episode(
                    request, None if episode else seed % _SEED_LIMIT, dice, steps_left, deadline
                )
                now = monotonic()
                if steps_left < 1 or now >= deadline:
                    break
                if now >= due:
                    yield self._piece()
                    due = now + PIECE_SECONDS
        except (Exception, KeyboardInterrupt) as error:
            if self._outcomes:
                yield self._piece()
            if isinstance(error, PacframeError | KeyboardInterrupt):
                raise
            raise EnvironmentFailed(f"The environment raised {type(error).__name__}: {error}") from error
        if self._outcomes:
            yield self._piece()

    def _episode(
        self, request: Request, seed: int | None, dice: random.Random, steps_left: float, deadline: float
    ) -> int:
        """The hot loop: whatever it needs is in local variables."""
        policy, length = request.policy, request.length
        assert policy is not None and length is not None  # noqa: PT018 (the meter fills both in)
        automaton, memo = policy.automaton, self._memo
        table: Any = policy.table.data
        default: Any = automaton.default.data
        known, has_edges = len(default), bool(len(automaton.edges))
        starts, fallback = policy.starts, policy.fallback
        step, codes, actions, draw = self.environment.step, self._codes, self._actions.items, dice.random
        add_action, add_observation, add_reward = (
            self._action.append,
            self._observation.append,
            self._reward.append,
        )
        random_share, stop_probability, timed = (
            request.random_share,
            request.stop_probability,
            deadline < math.inf,
        )

        first = seen = self._code(self.environment.reset(seed))
        memory, overruled, ending = automaton.begin(seen), False, Ending.BUDGET
        masked = self._mask is not None and self._mask() is not None
        run, next_run, begun = -1, 0, len(self._action)
        try:
            for number in range(int(min(length, steps_left))):
                if stop_probability and draw() < stop_probability:
                    ending = Ending.STOPPED
                    break
                if number == next_run:
                    run += 1
                    next_run = int(starts[run + 1]) if run + 1 < len(starts) else -1
                action = table[run, memory] if memory >= 0 else fallback
                if random_share and draw() < random_share:
                    action = -1
                if masked:
                    legal = self._legal_now(seen)
                    if action < 0 or not legal[action]:
                        overruled |= action >= 0
                        action = dice.choice([code for code, allowed in enumerate(legal) if allowed])
                elif action < 0:
                    action = int(draw() * len(actions))
                observation, reward, terminated = step(actions[action])
                try:
                    seen = codes[observation]
                except (KeyError, TypeError):
                    seen = self._code(observation)
                if type(reward) is not float:
                    reward = _as_reward(reward)
                add_action(action)
                add_observation(seen)
                add_reward(reward)
                if terminated:
                    ending = Ending.TERMINATED
                    break
                if not has_edges:
                    memory = default[seen] if seen < known else automaton.begin(seen)
                elif (edge := (memory, action, seen, reward)) in memo:
                    memory = memo[edge]
                else:
                    memory = memo[edge] = automaton.follow(*edge)
                if timed and monotonic() >= deadline and number + 1 < length:
                    break
            else:
                ending = Ending.HORIZON if length <= steps_left else Ending.BUDGET
        finally:
            # Also after an exception: to drop the episode would bias whatever is estimated from the others.
            self._offsets.append(len(self._reward))
            self._outcomes.append((first, ending, overruled))
        return len(self._reward) - begun

    def _code(self, observation: Any) -> int:
        label: Hashable = freeze(observation)
        if label not in self._codes:
            if self._closed:
                raise DeclarationError(f"The observation {observation!r} is not among the declared ones.")
            check_limit(len(self._codes) + 1, MAX_OBSERVATIONS, "distinct observations")
            self._codes[label] = len(self._codes)
        return self._codes[label]

    def _legal_now(self, seen: int) -> tuple[bool, ...]:
        mask = self._mask() if self._mask else None
        legal = (True,) * len(self._actions) if mask is None else tuple(np.asarray(mask, np.bool_).tolist())
        if self._legal.setdefault(seen, legal) != legal:
            raise InputError(
                f"The action mask differs between two visits to the observation {list(self._codes)[seen]!r}. "
                "It must depend on the observation alone: add it to the observation."
            )
        if len(legal) != len(self._actions) or True not in legal:
            raise InputError(
                f"An action mask needs {len(self._actions)} entries and a legal action, not {mask!r}."
            )
        return legal

    def _piece(self) -> Episodes:
        if len(self._codes) > len(self._observations):
            self._observations = Labels(self._codes)
        stale = self._masks is not None and len(self._masks) < len(self._observations)
        if stale or len(self._legal) > self._masks_recorded:
            masks = np.ones((len(self._observations), len(self._actions)), np.bool_)
            if self._masks is not None:
                masks[: len(self._masks)] = self._masks
            for seen, legal in self._legal.items():
                masks[seen] = legal
            self._masks, self._masks_recorded = masks, len(self._legal)
        first, ending, overruled = zip(*self._outcomes, strict=True)
        offsets = self._offsets[: len(first) + 1]
        steps = (column[: offsets[-1]] for column in (self._action, self._observation, self._reward))
        action, observation, reward = steps
        self._clear()
        labels = self._actions, self._observations
        return Episodes(
            *labels, offsets, first, action, observation, reward, ending, np.array(overruled), self._masks
        )


def _as_reward(reward: Any) -> float:
    try:
        return float(reward)
    except (TypeError, ValueError):
        raise InputError(f"The environment's reward {reward!r} is not a number.") from None
