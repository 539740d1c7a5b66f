"""The only access to the environment: it bounds, counts, checks and journals every request."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import monotonic
from typing import Any

import numpy as np
from attrs import evolve

from pacframe.arrays import Ints
from pacframe.dataset import Dataset
from pacframe.episodes import Ending, Episodes
from pacframe.errors import ComponentError
from pacframe.files.journal import Journal
from pacframe.jit import compiling_seconds
from pacframe.limits import MAX_EPISODE_LENGTH
from pacframe.policy import Policy
from pacframe.protocols import BatchEnvironment, Request
from pacframe.running.blocks import Collector, Order, agree
from pacframe.running.declarations import check_episodes, rounded_into_range
from pacframe.running.player import SerialCollector
from pacframe.running.replays import Recording, refuse_restarted_stream
from pacframe.running.seeds import derive_seed
from pacframe.spec import Spec
from pacframe.task import Budget, Task

EXPLORER = "explorer"
CHUNK_STEPS = 1 << 21


def _clock() -> float:
    """Stands still while kernels compile, which would use up a first run's max_seconds."""
    return monotonic() - compiling_seconds()


class Meter:
    SAVED = ("requests", "explored", "detour", "met")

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
        self._collector: Any = None if self._simulator else source
        self._length = spec.episode_length(task)
        self._longest = min(filter(None, (task.objective.horizon, spec.time_limit, MAX_EPISODE_LENGTH)))
        self._began = _clock()
        self.journal: Journal | None = None
        self.on_play: Callable[[int, int], None] | None = None
        self.requests: dict[str, int] = {}  # how many each slot has made, which seeds its next one
        self.explored = [0, 0]  # steps and episodes
        self.detour = 0  # changes every later seed, once a resumed run has left its journal's path
        self.unrecorded: list[Episodes] = []  # played for the current request
        self.opening = Recording([], Episodes.empty(data.actions, data.observations))  # how the run began
        self._has_played = False  # in this sitting
        # In a comparison whose observations are not listed, the codes of those that have occurred.
        self.met: Ints = np.zeros(0, np.int32)

    @property
    def stepwise(self) -> bool:
        return self._collector is not None

    @property
    def replaying(self) -> bool:
        return self.journal is not None and bool(self.journal.saved)

    def keep_journal(self, journal: Journal) -> None:
        self.journal = journal
        if not self._spec.seeded and isinstance(self._collector, SerialCollector):
            self._collector.journal = journal

    def close(self) -> None:
        for part in (self._collector, self.journal):
            if part is not None:
                part.close()

    def left(self, slot: str) -> Budget:
        """Exploration gets a fixed share, so the same seed explores alike whatever the evaluators do."""
        if self.source is None:
            return Budget(0, 0, 0)
        budget, data, seconds = self._task.budget, self._data, _clock() - self._began
        if slot != EXPLORER:
            return Budget(
                budget.steps - data.steps_played,
                budget.episodes - data.episodes_played,
                budget.seconds - seconds,
            )
        return Budget(
            self._for_exploring(budget.steps, data.steps_played, self.explored[0]),
            self._for_exploring(budget.episodes, data.episodes_played, self.explored[1]),
            budget.seconds * (1 - self._reserve) - seconds,
        )

    def _for_exploring(self, total: float, spent: int, explored: int) -> float:
        if total == math.inf:
            return total
        reserved = total * self._reserve
        return math.ceil(min(total - reserved - explored, total - reserved / 2 - spent))

    def play(self, request: Request, slot: str) -> Episodes:
        left = self.left(slot)
        if left.spent:
            return self.nothing
        bounded, number = self._bounded(request, left), self.requests.get(slot, 0) + 1
        seed = derive_seed(self._seed, slot, number, self.detour)
        if self._simulator is not None:
            played = self._simulator.play(bounded, seed)
        else:
            # From the whole budget, not what is left of it, so that evaluators do not change the blocks.
            budget, saved = self._task.budget, None
            affordable = min(request.max_steps, budget.steps) / (bounded.length or 1)
            order = Order.of(bounded, seed, min(request.episodes, budget.episodes, affordable))
            if self.journal is not None:
                tag = order.tag
                if not self.journal.saved:
                    self.journal.begin(tag, slot, request.for_learner)
                elif self.journal.saved[0].tag == tag:
                    saved = self.journal.saved.pop(0).episodes
                else:
                    self.take_over_journal()
                    return self.play(request, slot)
            played = self._collect(order, saved, monotonic() + left.seconds)
            self.opening = self.opening.extended(played, order)
        if not len(played) or len(played) > bounded.episodes or played.steps > bounded.max_steps:
            raise ComponentError(f"The environment answered {bounded!r} with {played!r}.")
        self.requests[slot] = number
        return self._credit(played, slot, request.for_learner)

    @property
    def nothing(self) -> Episodes:
        data = self._data
        return evolve(Episodes.empty(data.actions, data.observations), masks=data.masks)

    def take_over_journal(self) -> None:
        """Keeps the episodes of requests that this run, with its new options, does not make."""
        while self.journal is not None and self.journal.saved:
            entry = self.journal.saved.pop(0)
            self.opening = self.opening.extended(entry.episodes, None)
            self._credit(entry.episodes, entry.slot, entry.for_learner)
            # Their seeds must not be used again, or the same luck would be counted twice.
            self.detour = self._data.episodes_played

    def _credit(self, played: Episodes, slot: str, learnable: bool) -> Episodes:
        played = rounded_into_range(played, self._spec)
        if self._task.goal != "optimum" and self._spec.observations is None:
            self.met = np.unique(np.concatenate([self.met, played.first, played.observation]))
        if slot == EXPLORER:
            self.explored = [self.explored[0] + played.steps, self.explored[1] + len(played)]
        self.record(played, count=learnable, keep=learnable and (slot == EXPLORER or not self._explorer_only))
        return played

    def record(self, played: Episodes, *, count: bool = True, keep: bool = True) -> None:
        check_episodes(played, self._spec, self._task.objective)
        self.unrecorded = []
        self._data.add(played, count=count, keep=keep)
        if self.on_play is not None:
            self.on_play(self._data.episodes_played, self._data.steps_played)

    def _bounded(self, request: Request, left: Budget) -> Request:
        """The request with everything filled in, cut to the budget and to one chunk."""
        sizes = request.episodes, request.max_steps, 1 if request.length is None else request.length
        if not (min(sizes) >= 1 and 0 <= request.random_share <= 1 and 0 <= request.stop_probability < 1):
            raise ComponentError(f"This request cannot be played: {request!r}.")
        data, length = self._data, int(min(request.length or self._length, self._longest))
        typical = min(length, 1 / request.stop_probability) if request.stop_probability else length
        if data.episodes_played:  # episodes that end early let more of them into a chunk
            typical = min(typical, 4 * data.steps_played / data.episodes_played + 1)
        max_steps = min(request.max_steps, left.steps)
        return evolve(
            request,
            policy=request.policy or Policy.constant(data.actions, data.observations),
            episodes=int(max(1, min(request.episodes, left.episodes, CHUNK_STEPS // typical))),
            length=length,
            max_steps=max_steps if max_steps == math.inf else int(max_steps),
        )

    def _collect(self, order: Order, saved: Episodes | None, deadline: float) -> Episodes:
        """What the journal holds of an order, and then the rest from the environment."""
        data = self._data
        self.unrecorded = pieces = [] if saved is None else [saved]
        if saved is not None:
            data.observations, data.masks = saved.observations, saved.masks
            if self.replaying:  # the first run went on from here
                return saved
        if not self._has_played:
            self._has_played = True
            self._check_stream(self.opening if saved is None else self.opening.extended(saved, order))
        if saved is not None:
            if self._spec.seeded:
                saved, order = self._finish_block(order, saved, deadline)
                pieces[0], data.observations, data.masks = saved, saved.observations, saved.masks
            order = order.after(saved)
        start, steps = order.start, sum(piece.steps for piece in pieces)
        for piece in self._collector.collect(order, deadline) if order.open else ():
            pieces.append(piece)
            if self.journal is not None:
                self.journal.append(start, piece)
            start, steps = start + len(piece), steps + piece.steps
            if self.on_play is not None:
                self.on_play(data.episodes_played + start, data.steps_played + steps)
        return Episodes.concatenate(pieces)

    def _check_stream(self, opening: Recording) -> None:
        """Workers check their own copies, and a device's steps are too dear to repeat."""
        if opening.seeds and self._spec.seeded and isinstance(self._collector, SerialCollector):
            refuse_restarted_stream(self._collector.environment, opening)

    def _finish_block(self, order: Order, saved: Episodes, deadline: float) -> tuple[Episodes, Order]:
        """Plays an unfinished block again from its seed, to go on exactly as an unbroken run would."""
        whole = len(saved) - int(saved.ending[-1] == Ending.BUDGET)
        start = whole - whole % order.block
        if start == len(saved) or whole == order.stop or saved.steps >= order.max_steps:
            return saved, order
        before, begun = saved.between(0, start), saved.between(start)
        again = Episodes.concatenate(list(self._collector.collect(order.after(before).first(1), deadline)))
        if agree(begun, again) and again.steps >= begun.steps and len(again) >= len(begun):
            assert self.journal is not None
            self.journal.append(start, again)
            return Episodes.concatenate([before, again]), order
        # The seed did not bring the block back. The first play stands, and the second is only counted.
        self._data.episodes_played += len(again)
        self._data.steps_played += again.steps
        stop = order.stop - len(again)
        return saved, evolve(order, stop=stop, max_steps=order.max_steps - again.steps)
