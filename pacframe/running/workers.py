"""Plays an order's blocks on copies of a slow simulator, and gets the episodes that one copy would.

Answers are used in the order of launch, never in the order of arrival, which would favour short episodes.
"""

from __future__ import annotations

import math
import pickle
import threading
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from time import monotonic
from typing import Any

import cloudpickle
import numpy as np
from attrs import define, evolve, frozen

from pacframe.components import names_a_file
from pacframe.dataset import Dataset
from pacframe.episodes import Episodes
from pacframe.errors import DeclarationError, EnvironmentFailed, InputError, PacframeError
from pacframe.running.blocks import Order
from pacframe.running.masks import differing_masks
from pacframe.running.player import StepPlayer, open_for
from pacframe.running.pools import open_pool
from pacframe.running.replays import REPLAYED_STEPS, SEEDING_ADVICE, Recording, first_steps
from pacframe.spec import Spec
from pacframe.task import Task

_TASK_SECONDS = 0.02, 1.0  # long enough that sending a task costs little, and short enough to lose
# Each copy plays its first steps twice, and this share of all later ones, to see that it obeys its seed.
_REPLAYED_SHARE = 0.02
_worker = threading.local()  # a Dask worker may have several threads


@frozen
class _Answer:
    episodes: Episodes | None
    failure: PacframeError | None
    seconds_per_episode: float = math.inf


class ParallelCollector:
    def __init__(
        self,
        source: Any,
        options: Mapping[str, Any],
        task: Task,
        spec: Spec,
        data: Dataset,
        workers: int | None,
        scheduler: str | None,
    ) -> None:
        if not spec.seeded:
            raise InputError(
                f"Workers play copies of a seeded simulator, and {spec.name} takes no seed: its copies might "
                "share one device, or repeat each other's episodes. Leave out workers and scheduler."
            )
        if names_a_file(source):
            source = str(Path.cwd() / source)
        try:
            self._blueprint = uuid.uuid4().hex, cloudpickle.dumps((source, dict(options), task))
        except Exception as error:
            raise InputError(
                f"{spec.name} cannot be copied to workers ({error}). "
                "Give what makes it, as gym:ID or file.py:make."
            ) from error
        self._data, self._pool = data, open_pool(workers, scheduler)
        self._seconds_per_episode = math.inf

    def collect(self, order: Order, deadline: float) -> Iterator[Episodes]:
        self._observations, self._masks = self._data.observations, self._data.masks
        pool, unlaunched = self._pool, order
        if self._seconds_per_episode == math.inf:  # all workers start at once, however small the first order
            wait([pool.submit(_open, *self._blueprint) for _ in range(pool.size)])
        first, size, launched = order.start, pool.size, deque[tuple[Order, Future[_Answer]]]()
        while launched or order.open:
            busy = [future for _, future in launched if not future.done()]
            room = order.max_steps - sum(_most_steps(part, future, busy) for part, future in launched)
            part = self._next_part(evolve(unlaunched, max_steps=room), size, (order.stop - first) / size)
            # Only the last part may meet the budget, and it must know exactly how much is left.
            fits = not busy or evolve(part, max_steps=math.inf).most_steps <= room
            in_time = monotonic() < deadline or part.start == first
            if launched and launched[0][1].done():
                part, future = launched.popleft()
                answer = _answer_of(future)
                if answer.episodes is not None:
                    self._seconds_per_episode, order = (
                        answer.seconds_per_episode,
                        order.after(answer.episodes),
                    )
                    yield self._recoded(answer.episodes)
                if answer.failure is not None:
                    raise answer.failure
                if order.start < part.stop:
                    break
            elif part.open and fits and in_time and len(busy) < size:
                launched.append(
                    (part, pool.submit(_play, *self._blueprint, pickle.dumps(part), deadline - monotonic()))
                )
                unlaunched = evolve(unlaunched, start=part.stop)
            elif busy:
                wait(busy, return_when=FIRST_COMPLETED)
            else:
                break
        for _, future in launched:  # time ran out before them, so they are counted but not used
            if (late := _answer_of(future).episodes) is not None:
                self._data.episodes_played += len(late)
                self._data.steps_played += late.steps

    def _next_part(self, rest: Order, workers: int, even_share: float) -> Order:
        """Parts shrink as the order ends, so that the workers finish together."""
        shortest, longest = (seconds / self._seconds_per_episode for seconds in _TASK_SECONDS)
        episodes = min(longest, max((rest.stop - rest.start) / (2 * workers), min(shortest, even_share)))
        affordable = rest.max_steps / (rest.request.length or 1) / workers
        return rest.first(max(1, math.ceil(min(episodes, affordable) / rest.block)))

    def _recoded(self, piece: Episodes) -> Episodes:
        self._observations = self._observations.extended(piece.observations.codes)
        # A copy, as the pickled order is: Dask hands arrays over unaligned and read-only.
        piece = piece.take(np.arange(len(piece))).recoded(self._data.actions, self._observations)
        if self._masks is not None:
            masks = np.ones((len(self._observations), len(piece.actions)), np.bool_)
            masks[: len(self._masks)] = self._masks
            if piece.masks is not None:
                differs = (masks != piece.masks).any(axis=1) & ~masks.all(axis=1) & ~piece.masks.all(axis=1)
                if differs.any():
                    raise differing_masks(self._observations[int(differs.argmax())])
                masks &= piece.masks
            piece = evolve(piece, masks=masks)
        self._masks = piece.masks
        return piece

    def close(self) -> None:
        self._pool.close()


def _most_steps(part: Order, future: Future[_Answer], busy: list[Future[_Answer]]) -> float:
    answer = None if future in busy else _answer_of(future)
    if answer is None or answer.episodes is None:
        return part.most_steps
    return answer.episodes.steps


def _answer_of(future: Future[_Answer]) -> _Answer:
    try:
        return future.result()
    except PacframeError as error:
        return _Answer(None, error)
    except Exception as error:
        return _Answer(None, EnvironmentFailed(f"A worker died or failed ({type(error).__name__})."))


@define
class _Copy:
    """A worker's own environment."""

    name: str
    environment: Any
    steps_to_replay: float = REPLAYED_STEPS

    def play(self, order: Order, deadline: float) -> Iterator[Episodes]:
        assert order.request.policy is not None
        observations = self.environment.spec.observations or order.request.policy.automaton.observations
        return StepPlayer(self.environment, observations).play(order, deadline)

    def check_seeding(self, order: Order, played: Episodes) -> None:
        """Copies that ignore their seeds may all play the same episodes, which would count as evidence."""
        self.steps_to_replay += _REPLAYED_SHARE * played.steps
        if 0 < min(played.steps, REPLAYED_STEPS) <= self.steps_to_replay:
            recording = Recording([], played.between(0, 0)).extended(
                first_steps(played, REPLAYED_STEPS), order
            )
            self.steps_to_replay -= recording.episodes.steps
            if not recording.comes_back(self.environment):
                raise DeclarationError(
                    f"{self.environment.spec.name} played different episodes from the same seed, so its "
                    f"copies in workers may repeat each other. {SEEDING_ADVICE}, or leave out workers."
                )


def _open(name: str, blueprint: bytes) -> None:
    if getattr(getattr(_worker, "copy", None), "name", None) != name:
        _worker.copy = _Copy(name, open_for(*pickle.loads(blueprint)))


def _play(name: str, blueprint: bytes, part: bytes, seconds: float) -> _Answer:
    order, deadline = pickle.loads(part), monotonic() + seconds
    _open(name, blueprint)
    began, failure = monotonic(), None
    pieces: list[Episodes] = []
    try:
        for piece in _worker.copy.play(order, deadline):
            pieces.append(piece)
    except PacframeError as error:
        failure = error
    if not pieces:
        return _Answer(None, failure)
    played = Episodes.concatenate(pieces)
    seconds_per_episode = max(monotonic() - began, 1e-6) / len(played)
    if failure is None:
        _worker.copy.check_seeding(order, played)
    return _Answer(played, failure, seconds_per_episode)
