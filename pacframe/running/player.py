"""Plays orders on an environment that takes one step at a time."""

from __future__ import annotations

import math
import random
import traceback
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from pacframe.arrays import Bools
from pacframe.dataset import Dataset
from pacframe.episodes import Ending, Episodes
from pacframe.errors import DeclarationError, EnvironmentFailed, PacframeError, UnusableValue
from pacframe.files.journal import Journal
from pacframe.labels import Labels, freeze
from pacframe.limits import MAX_OBSERVATIONS, check_limit
from pacframe.protocols import BatchEnvironment, Environment
from pacframe.running.blocks import SEED_LIMIT, Order
from pacframe.running.masks import MaskWatcher
from pacframe.running.seeds import derive_seed
from pacframe.sources import open_environment
from pacframe.task import Task

PIECE_SECONDS = 0.1  # finished episodes are handed over this often
_TERMINATED, _STOPPED, _HORIZON, _BUDGET = map(
    int, (Ending.TERMINATED, Ending.STOPPED, Ending.HORIZON, Ending.BUDGET)
)


def open_for(source: Any, options: Mapping[str, Any], task: Task) -> Environment | BatchEnvironment:
    """A comparison plays its policies as written wherever the masks are only advice."""
    environment = open_environment(source, options, task.objective)
    unmasked = getattr(environment, "unmasked", None)
    return unmasked() if unmasked and task.goal != "optimum" else environment


@contextmanager
def failures_named() -> Iterator[None]:
    """Around calls to an environment."""
    try:
        yield
    except PacframeError:
        raise
    except (Exception, SystemExit) as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        raise EnvironmentFailed(
            f"The environment raised {type(error).__name__}: {error} "
            f"({Path(where.filename).name}, line {where.lineno})"
        ) from error


class StepPlayer:
    def __init__(self, environment: Environment, observations: Labels, masks: Bools | None = None) -> None:
        self.observations, self.masks = observations, masks  # as in the last piece
        self._environment, self._actions = environment, environment.spec.actions
        self._codes, self._labels = dict(observations.codes), list(observations.codes)
        self._watcher = MaskWatcher(environment, self._labels, masks)
        self._dice = random.Random(0)

    def play(
        self, order: Order, deadline: float = math.inf, journal: Journal | None = None
    ) -> Iterator[Episodes]:
        """Yields the episodes in pieces, also the one that an exception cuts short.

        `journal` is told of every step, and each piece is then one episode.
        """
        self._clear()
        request, policy = order.request, order.request.policy
        assert policy is not None and request.length is not None  # noqa: PT018 (the meter fills both in)
        automaton, length = policy.automaton, request.length
        # The hot loop: whatever it needs is in local variables.
        table: Any = policy.table.data
        initial: Any = automaton.initial.data
        default: Any = automaton.default.data
        known, has_edges = len(default), bool(len(automaton.edges))
        starts, fallback = [*policy.starts.tolist(), -1], int(policy.fallback)
        edges: dict[tuple[int, int, int, float], int] = {}
        reset, step, legal_now = self._environment.reset, self._environment.step, self._watcher.legal
        mask, masked = getattr(self._environment, "mask", None), self._watcher.active
        codes, labels, actions, dice = self._codes, self._labels, self._actions.items, self._dice
        played, shown, paid, draw = self._action, self._observation, self._reward, dice.random
        random_share, stop_probability = request.random_share, request.stop_probability
        isfinite = math.isfinite
        careful = deadline < math.inf or journal is not None
        steps_left, due = order.max_steps, monotonic() + PIECE_SECONDS
        try:
            for episode in range(order.start, order.stop):
                seed = None
                if episode == order.start or episode % order.block == 0:
                    seed = derive_seed(order.seed, episode)
                    dice.seed(seed)
                observation = reset(seed and seed % SEED_LIMIT)
                try:
                    first = seen = codes[observation]
                except (KeyError, TypeError):
                    first = seen = self._code(observation)
                if journal is not None:
                    journal.note_reset(labels[first])
                memory = initial[first] if first < len(initial) else automaton.begin(first)
                run, next_run, begun, number = -1, 0, len(paid), 0
                ending, overruled, terminated = _BUDGET, False, False
                try:
                    for number in range(length if length <= steps_left else int(steps_left)):
                        if stop_probability and draw() < stop_probability:
                            ending = _STOPPED
                            break
                        if number == next_run:
                            run += 1
                            next_run = starts[run + 1]
                        action = table[run, memory] if memory >= 0 else fallback
                        if random_share and draw() < random_share:
                            action = -1
                        if mask is not None and ((given := mask()) is not None or masked):
                            masked = True
                            if action not in (legal := legal_now(seen, given, number)):
                                overruled |= action >= 0
                                action = legal[int(draw() * len(legal))]
                        elif action < 0:
                            action = int(draw() * len(actions))
                        answer = step(actions[action])
                        try:
                            observation, stated, terminated = answer
                        except (TypeError, ValueError):
                            raise UnusableValue(
                                f"step must return (observation, reward, terminated), not {answer!r:.80}."
                            ) from None
                        try:
                            seen = codes[observation]
                        except (KeyError, TypeError):
                            seen = self._code(observation)
                        try:
                            reward = float(stated)
                        except (TypeError, ValueError, OverflowError):
                            reward = math.nan
                        if not isfinite(reward):  # before the journal has it, or a resumed run would fail too
                            raise UnusableValue(
                                f"The action {actions[action]!r} had the reward {stated!r:.80}, "
                                "not a finite number."
                            )
                        played.append(action)
                        shown.append(seen)
                        paid.append(reward)
                        if careful:
                            if journal is not None:
                                journal.note_step(action, labels[seen], reward, bool(terminated), overruled)
                            if monotonic() >= deadline and number + 1 < length:
                                break
                        if terminated:
                            break
                        if not has_edges:
                            memory = default[seen] if seen < known else automaton.begin(seen)
                        elif (edge := (memory, action, seen, reward)) in edges:
                            memory = edges[edge]
                        else:
                            memory = edges[edge] = automaton.follow(*edge)
                finally:
                    # Also after an exception: to drop the episode would bias what the others estimate.
                    taken = len(paid) - begun
                    if terminated and taken > number:
                        ending = _TERMINATED
                    elif taken == length:
                        ending = _HORIZON
                    self._outcomes.append((len(paid), first, ending, overruled))
                steps_left, now = steps_left - taken, monotonic()
                if steps_left < 1 or now >= deadline:
                    break
                if now >= due or journal is not None:
                    yield self._piece()
                    played, shown, paid, due = (
                        self._action,
                        self._observation,
                        self._reward,
                        now + PIECE_SECONDS,
                    )
        except (Exception, KeyboardInterrupt, SystemExit):
            if self._outcomes:
                yield self._piece()
            with failures_named():
                raise
        if self._outcomes:
            yield self._piece()

    def _clear(self) -> None:
        self._outcomes: list[tuple[int, int, int, bool]] = []  # end, first observation, ending, overruled
        self._action: list[int] = []
        self._observation: list[int] = []
        self._reward: list[float] = []

    def _code(self, observation: Any) -> int:
        label: Hashable = freeze(observation)
        if label not in self._codes:
            if self._environment.spec.observations is not None:
                raise DeclarationError(f"The observation {observation!r} is not among the declared ones.")
            check_limit(len(self._codes) + 1, MAX_OBSERVATIONS, "distinct observations")
            self._labels.append(label)
            self._codes[label] = len(self._codes)
        return self._codes[label]

    def _piece(self) -> Episodes:
        if len(self._labels) > len(self.observations):
            self.observations = Labels(self._labels)
        self.masks = self._watcher.table()
        ends, first, ending, overruled = zip(*self._outcomes, strict=True)
        action, observation, reward = (
            np.fromiter(column, kind, ends[-1])
            for column, kind in (
                (self._action, np.int32),
                (self._observation, np.int32),
                (self._reward, float),
            )
        )
        self._clear()
        by_episode = ending, np.array(overruled), self.masks
        return Episodes(
            self._actions, self.observations, (0, *ends), first, action, observation, reward, *by_episode
        )


class SerialCollector:
    def __init__(self, environment: Environment, data: Dataset) -> None:
        self.journal: Journal | None = None  # for an environment whose steps could not be played again
        self.environment, self._data = environment, data
        self._player = StepPlayer(environment, data.observations, data.masks)

    def collect(self, order: Order, deadline: float) -> Iterator[Episodes]:
        data, player = self._data, self._player
        if player.observations is not data.observations or player.masks is not data.masks:  # after a resume
            self._player = StepPlayer(self.environment, data.observations, data.masks)
        return self._player.play(order, deadline, self.journal)

    def close(self) -> None:
        """The environment stays open: it belongs to whoever made it."""
