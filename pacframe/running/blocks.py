"""Splits a request on a stepwise environment into separately seeded blocks.

The blocks are fixed in advance, so whoever plays them, and however fast, gets the same episodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from attrs import evolve, frozen

from pacframe.episodes import STEP_FIELDS, Episodes
from pacframe.protocols import Request
from pacframe.running.seeds import derive_seed

# Enough blocks to share among workers, each long enough to repay its seeding and short enough to lose.
_BLOCKS = 32
_MAX_BLOCK_EPISODES = 32
SEED_LIMIT = 1 << 31  # what any generator accepts


@frozen
class Order:
    """Episodes `start` up to `stop` of a request, in at most `max_steps` steps."""

    request: Request
    seed: int
    block: int
    start: int
    stop: int
    max_steps: float

    @classmethod
    def of(cls, request: Request, seed: int, expected: float) -> Order:
        """`expected` is about how many episodes will be played."""
        block = max(1, min(_MAX_BLOCK_EPISODES, int(expected) // _BLOCKS))
        return cls(request, seed, block, 0, request.episodes, request.max_steps)

    @property
    def tag(self) -> int:
        """Equal for orders that play the same episodes."""
        request = self.request
        assert request.policy is not None
        numbers = self.block, self.stop, self.max_steps, request.length, request.random_share
        return derive_seed(self.seed, request.policy.fingerprint, repr((*numbers, request.stop_probability)))

    @property
    def open(self) -> bool:
        return self.start < self.stop and self.max_steps >= 1

    @property
    def most_steps(self) -> float:
        return min(self.max_steps, (self.stop - self.start) * (self.request.length or 1))

    def reset_seed(self, episode: int) -> int | None:
        """Within a block, the environment's stream goes on."""
        begins = episode == self.start or episode % self.block == 0
        return derive_seed(self.seed, episode) % SEED_LIMIT if begins else None

    def after(self, played: Episodes) -> Order:
        return evolve(self, start=self.start + len(played), max_steps=self.max_steps - played.steps)

    def first(self, blocks: int) -> Order:
        return evolve(self, stop=min(self.stop, (self.start // self.block + blocks) * self.block))


class Collector(Protocol):
    def collect(self, order: Order, deadline: float) -> Iterator[Episodes]:
        """Yields the order's first episodes in pieces.

        Each piece's label table extends the one before, and the first extends the dataset's.
        """

    def close(self) -> None: ...


def agree(one: Episodes, other: Episodes) -> bool:
    """Whether two plays of an order went alike, as far as both went."""
    episodes, steps = min(len(one), len(other)), min(one.steps, other.steps)
    lengths = {"offsets": episodes, "first": episodes} | dict.fromkeys(STEP_FIELDS, steps)
    same_labels = all(a == b for a, b in zip(one.observations.codes, other.observations.codes, strict=False))
    return same_labels and all(
        np.array_equal(getattr(one, name)[:length], getattr(other, name)[:length], equal_nan=True)
        for name, length in lengths.items()
    )
