"""Splits a request on a stepwise environment into separately seeded blocks.

The blocks depend on the request alone, so whoever plays them, and however fast, gets the same episodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic
from typing import Protocol

from attrs import evolve

from pacframe.dataset import Dataset
from pacframe.episodes import Episodes
from pacframe.protocols import Environment, Request
from pacframe.running.player import StepPlayer
from pacframe.running.seeds import derive_seed

BLOCKS = 16


def block_size(request: Request) -> int:
    return -(-request.episodes // BLOCKS)


def blocks(request: Request, seed: int, done: int) -> Iterator[tuple[Request, int]]:
    """Each block after the request's first `done` episodes, with its seed."""
    size = block_size(request)
    while done < request.episodes:
        episodes = min(size - done % size, request.episodes - done)
        yield evolve(request, episodes=episodes), derive_seed(seed, done)
        done += episodes


class Collector(Protocol):
    def collect(self, request: Request, seed: int, done: int, deadline: float) -> Iterator[Episodes]:
        """Yields the blocks' episodes in order and within `request.max_steps`.

        Each piece's label table extends the one before, and the first extends the dataset's.
        """

    def close(self) -> None: ...


class SerialCollector:
    def __init__(self, environment: Environment, data: Dataset) -> None:
        self._environment, self._data = environment, data
        self._player: StepPlayer | None = None
        self._observations = data.observations

    def collect(self, request: Request, seed: int, done: int, deadline: float) -> Iterator[Episodes]:
        # After a journal's replay the dataset knows labels that the player has not met.
        if self._player is None or len(self._observations) != len(self._data.observations):
            self._player = StepPlayer(self._environment, self._data.observations, self._data.masks)
        steps_left = request.max_steps
        for block, block_seed in blocks(request, seed, done):
            played = 0
            for piece in self._player.play(evolve(block, max_steps=steps_left), block_seed, deadline):
                steps_left -= piece.steps
                played += len(piece)
                self._observations = piece.observations
                yield piece
            if steps_left < 1 or played < block.episodes or monotonic() >= deadline:
                return

    def close(self) -> None:
        """The environment stays open: it belongs to whoever made it."""
