"""The tapes: each pair's real outcomes, in the order in which they occurred."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacframe import Automaton, Episodes, LimitError, State
from pacframe.arrays import Floats, Ints, offsets_of
from pacframe_confidence import tape_kernels

MAX_TAPE_BYTES = 1_000_000_000
_CACHE_SLOTS = 1 << 16


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """`array` with zeros appended up to `size`; pages that are never written cost no memory."""
    if size <= len(array):
        return array
    longer = np.zeros(size, array.dtype)
    longer[: len(array)] = array
    return longer


class Tapes:
    """Its attributes live in `saved`, a part of the evaluator's state. `tape_kernels` has the layout."""

    def __init__(self, saved: State) -> None:
        self.__dict__ = saved
        if not saved:
            self.entries: Ints = np.zeros(0, np.int32)
            self.bases: Ints = np.zeros(1, np.int64)  # with one more, where the last tape's room ends
            self.lengths: Ints = np.zeros(0, np.int64)
            self.successors: Ints = np.zeros(0, np.int32)
            self.observations: Ints = np.zeros(0, np.int32)
            self.rewards: Floats = np.zeros(0)
            self.outcomes = 0
            self.recent: Ints = np.full(_CACHE_SLOTS, -1, np.int32)

    @property
    def arrays(self) -> tape_kernels.TapeArrays:
        return self.entries, self.bases, self.lengths, self.successors, self.observations, self.rewards

    def record(self, played: Episodes, memory: Automaton) -> None:
        """Appends every step, up to where its history leaves `memory`."""
        most, used = played.steps + len(played), self.outcomes
        if 4 * (int(self.lengths.sum()) + most) + 16 * used > MAX_TAPE_BYTES:
            raise LimitError(
                f"The tapes are past pacframe's limit of {MAX_TAPE_BYTES:,} bytes. Raise epsilon, or use the "
                "evaluator monte-carlo, which stores nothing."
            )
        outcomes = self.successors, self.observations, self.rewards
        if used + most > len(self.rewards):
            room = [grown(column[:used], 2 * used + most) for column in outcomes]
            self.successors, self.observations, self.rewards = outcomes = room[0], room[1], room[2]
        tape, entry = np.empty(most, np.int32), np.empty(most, np.int32)
        count, self.outcomes = tape_kernels.code_outcomes(
            (memory.table, memory.reward_cuts),
            len(played.actions),
            (played.offsets, played.first, played.terminated),
            (played.action, played.observation, played.reward),
            outcomes,
            used,
            self.recent,
            tape,
            entry,
        )
        self._make_room(np.bincount(tape[:count], minlength=1 + memory.size * len(played.actions)))
        tape_kernels.append(self.entries, self.bases, self.lengths, tape[:count], entry[:count])

    def _make_room(self, added: Ints) -> None:
        wanted = grown(self.lengths, len(added)) + added
        if len(wanted) == len(self.lengths) and (wanted <= np.diff(self.bases)).all():
            return
        # Short tapes get room too, or each would force a move of all the others.
        bases = offsets_of(wanted + wanted // 2 + wanted.sum() // (4 * len(wanted)))
        entries = np.zeros(bases[-1], np.int32)
        tape_kernels.move(self.entries, self.bases, self.lengths, entries, bases)
        self.entries, self.bases, self.lengths = entries, bases, grown(self.lengths, len(added))
