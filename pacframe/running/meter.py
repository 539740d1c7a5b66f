"""The only access to the environment: it bounds, counts, checks and journals every request."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

from attrs import astuple, evolve

from pacframe.dataset import Dataset
from pacframe.episodes import Ending, Episodes
from pacframe.errors import ComponentError
from pacframe.files.journal import Journal
from pacframe.limits import MAX_EPISODE_LENGTH
from pacframe.policy import Policy
from pacframe.protocols import BatchEnvironment, Request
from pacframe.running.blocks import Collector, block_size
from pacframe.running.declarations import check_episodes
from pacframe.running.seeds import derive_seed
from pacframe.spec import Spec
from pacframe.task import Budget, Task

EXPLORER = "explorer"
CHUNK_STEPS = 1 << 21


class Meter:
    def __init__(
        self,
        source: BatchEnvironment | Collector | None,
        spec: Spec,
        task: Task,
        data: Dataset,
        seed: int,
        reserve: float,
        explorer_only: bool,
    ) -> None:
        """With `explorer_only`, the histories hold nothing but the explorer's episodes."""
        self.source, self._spec, self._task, self._data = source, spec, task, data
        self._seed, self._reserve, self._explorer_only = seed, reserve, explorer_only
        self._simulator = source if isinstance(source, BatchEnvironment) else None
        self._began = monotonic()
        self.journal: Journal | None = None
        self.on_play: Callable[[int, int], None] | None = None
        self.requests: dict[str, int] = {}  # how many each slot has made, which seeds its next one
        self.explored = [0, 0]  # steps and episodes
        self.unrecorded: list[Episodes] = []  # played for the current request

    def left(self, slot: str) -> Budget:
        """Exploration gets a fixed share, so the same seed explores alike whatever the evaluators do."""
        if self.source is None:
            return Budget(0, 0, 0)
        seconds = monotonic() - self._began
        totals = astuple(self._task.budget)
        used = self._data.steps_played, self._data.episodes_played, seconds
        if slot != EXPLORER:
            return Budget(*(total - spent for total, spent in zip(totals, used, strict=True)))
        shares = []
        for total, spent, explored in zip(totals, used, (*self.explored, seconds), strict=True):
            reserved = 0.0 if total == math.inf else total * self._reserve
            shares.append(min(total - reserved - explored, total - reserved / 2 - spent))
        steps, episodes = (share if share == math.inf else math.ceil(share) for share in shares[:2])
        return Budget(steps, episodes, shares[2])

    def play(self, request: Request, slot: str) -> Episodes:
        left, data = self.left(slot), self._data
        if left.spent:
            return evolve(Episodes.empty(data.actions, data.observations), masks=data.masks)
        request = self._bounded(request, left)
        self.requests[slot] = self.requests.get(slot, 0) + 1
        seed = derive_seed(self._seed, slot, self.requests[slot])
        if self._simulator is not None:
            played = self._simulator.play(request, seed)
        else:
            played = self._collect(request, seed, monotonic() + left.seconds)
        if not len(played):
            raise ComponentError("The environment answered a request with no episode.")
        if slot == EXPLORER:
            self.explored = [self.explored[0] + played.steps, self.explored[1] + len(played)]
        learnable = request.for_learner
        self.record(played, count=learnable, keep=learnable and (slot == EXPLORER or not self._explorer_only))
        return played

    def record(self, played: Episodes, *, count: bool = True, keep: bool = True) -> None:
        check_episodes(played, self._spec, self._task.objective)
        self._data.add(played, count=count, keep=keep)
        if self.on_play is not None:
            self.on_play(self._data.episodes_played, self._data.steps_played)

    def _bounded(self, request: Request, left: Budget) -> Request:
        """The request with everything filled in, cut to the budget and to one chunk."""
        valid = (
            request.episodes >= 1
            and request.max_steps >= 1
            and (request.length is None or request.length >= 1)
        )
        if not (valid and 0 <= request.random_share <= 1 and 0 <= request.stop_probability < 1):
            raise ComponentError(f"This request cannot be played: {request!r}.")
        data = self._data
        caps = self._task.objective.horizon, self._spec.time_limit, MAX_EPISODE_LENGTH
        length = int(min(request.length or self._spec.episode_length(self._task), *filter(None, caps)))
        typical = min(length, 1 / request.stop_probability) if request.stop_probability else length
        # Episodes that end early let more of them into a chunk.
        typical = (
            min(typical, 4 * data.steps_played / data.episodes_played + 1)
            if data.episodes_played
            else typical
        )
        return evolve(
            request,
            policy=request.policy or Policy.constant(data.actions, data.observations),
            episodes=int(max(1, min(request.episodes, left.episodes, CHUNK_STEPS // typical))),
            length=length,
            max_steps=min(request.max_steps, left.steps),
        )

    def _collect(self, request: Request, seed: int, deadline: float) -> Episodes:
        data, pieces = self._data, self.unrecorded
        steps, episodes = data.steps_played, data.episodes_played
        for piece in self._pieces(request, seed, deadline):
            pieces.append(piece)
            steps, episodes = steps + piece.steps, episodes + len(piece)
            if self.on_play is not None:
                self.on_play(episodes, steps)
        self.unrecorded = []
        return Episodes.concatenate(pieces)

    def _pieces(self, request: Request, seed: int, deadline: float) -> Iterator[Episodes]:
        """What the journal holds of this request, and then the rest from the environment."""
        collector: Any = self.source
        if self.journal is None:
            yield from collector.collect(request, seed, 0, deadline)
            return
        assert request.policy is not None
        tag = derive_seed(seed, request.policy.fingerprint, repr(evolve(request, policy=None)))
        saved, others = self.journal.replay(tag)
        for piece in others:  # played for a request that this run, with its new options, does not make
            self.record(piece, keep=not self._explorer_only)
            request = evolve(request, max_steps=max(1, request.max_steps - piece.steps))
        done = 0
        if saved is not None:
            if self._spec.seeded and saved.steps < request.max_steps:
                # An unfinished block is played again from its seed, as an unbroken run would play it.
                whole = len(saved) - (saved.ending[-1] == Ending.BUDGET)
                if whole < request.episodes:
                    saved = saved.between(0, int(whole - whole % block_size(request)))
            self._data.observations, self._data.masks = saved.observations, saved.masks
            done, request = len(saved), evolve(request, max_steps=request.max_steps - saved.steps)
            yield saved
        if request.max_steps >= 1:
            for piece in collector.collect(request, seed, done, deadline):
                self.journal.append(tag, done, piece)
                done += len(piece)
                yield piece
