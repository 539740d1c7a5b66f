"""A multiset of strings in one flat array, from plain strings or from episodes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np
from attrs import frozen

from pacframe import Ending, Episodes
from pacframe.arrays import Bools, Floats, Ints, as_codes, as_offsets, offsets_of
from pacframe.automaton import reward_cuts_for
from pacframe.jit import kernel
from pacframe.kernels import reward_class, slot_of

# What follows a string: the end marker ζ, or nothing to count, after a time limit or a terminating symbol.
CUT, STOP, FIRST_SYMBOL = 0, 1, 2
UNLIMITED = 1 << 62


@frozen(eq=False)
class Strings:
    """String i begins at `text[starts[i]]` and ends with the STOP or CUT at `text[ends[i]]`."""

    text: Ints
    starts: Ints
    ends: Ints
    deadlines: Ints  # the first position that a time limit would have hidden
    roots: Ints  # strings with one root begin in one state
    # For each code, and for each root: states reached by different kinds are known to differ. A symbol of
    # kind −1 leads nowhere.
    kinds: Ints
    root_kinds: Ints

    @classmethod
    def of(cls, strings: Iterable[Iterable[Hashable]]) -> tuple[Strings, list[Hashable]]:
        """The strings, and the symbol behind each code from FIRST_SYMBOL on."""
        codes: dict[Hashable, int] = {}
        flat: list[int] = []
        for string in strings:
            flat += [codes.setdefault(symbol, FIRST_SYMBOL + len(codes)) for symbol in string]
            flat.append(STOP)
        text = as_codes(flat)
        ends = np.flatnonzero(text == STOP)
        starts, kinds = np.append(0, ends + 1)[:-1], np.zeros(FIRST_SYMBOL + len(codes), np.int32)
        kinds[:FIRST_SYMBOL] = -1
        roots = np.zeros(len(ends), np.int32)
        return cls(text, starts, ends, np.full(len(ends), UNLIMITED), roots, kinds, as_codes([0])), list(
            codes
        )

    @property
    def alphabet_size(self) -> int:
        return len(self.kinds) - FIRST_SYMBOL


@frozen(eq=False)
class Traces:
    """Episodes as strings over the symbols a·s·r, with first observations as roots."""

    strings: Strings
    symbols: Ints  # for each code: action, observation, reward class, whether it terminates
    reward_cuts: Floats

    @classmethod
    def of(cls, episodes: Episodes) -> Traces:
        """Algorithm 1, line 11. An episode that met a hard stop is left out, as in line 7."""
        cuts, lengths, terminated = reward_cuts_for(episodes.reward), episodes.lengths, episodes.terminated
        cut_off, stopped = episodes.ending == Ending.HORIZON, episodes.ending == Ending.STOPPED
        limit = (lengths + stopped).max() if cut_off.any() else UNLIMITED
        kept = np.flatnonzero(episodes.ending != Ending.BUDGET)
        begins, lengths, cut_off = episodes.offsets[kept], lengths[kept], cut_off[kept]
        # A log's truncated episode may not say what its last step showed.
        filled = np.flatnonzero(cut_off & (lengths > 0))
        lengths[filled] -= episodes.observation[begins[filled] + lengths[filled] - 1] < 0
        offsets = offsets_of(lengths + 1)
        starts, ends = offsets[:-1], offsets[1:] - 1

        shape = len(episodes.actions), len(episodes.observations) + 1, len(cuts) + 1, 2
        capacity = min(episodes.steps, int(np.prod(shape))) + FIRST_SYMBOL
        text, keys = np.empty(offsets[-1], np.int32), np.zeros(capacity, np.int64)
        index = np.zeros(2 << capacity.bit_length(), np.int32)
        steps = episodes.action, episodes.observation, episodes.reward
        used = _encode(steps, begins, offsets, terminated[kept], cuts, shape[1], index, keys, text)
        text[ends] = np.where(stopped[kept], STOP, CUT)
        symbols = as_offsets(np.column_stack(np.unravel_index(keys[:used], shape)))
        symbols[:, 1] -= 1

        # Observations with different legal actions cannot lead to one state.
        root_kinds = np.zeros(len(episodes.observations), np.int32)
        if episodes.masks is not None:
            root_kinds = as_codes(np.unique(episodes.masks, axis=0, return_inverse=True)[1].ravel())
        kinds = as_codes(np.where(symbols[:, 3], -1, np.append(root_kinds, -1)[symbols[:, 1]]))
        deadlines = as_offsets(np.where(cut_off, ends, starts + limit))
        strings = Strings(text, starts, ends, deadlines, episodes.first[kept], kinds, root_kinds)
        return cls(strings, symbols, cuts)


@kernel
def _encode(
    steps: tuple[Ints, Ints, Floats],
    begins: Ints,
    offsets: Ints,
    terminated: Bools,
    cuts: Floats,
    observations: int,
    index: Ints,
    keys: Ints,
    text: Ints,
) -> int:
    """Codes the symbols in order of appearance, through the hash table `index`; returns the codes used."""
    action, observation, reward = steps
    used = FIRST_SYMBOL
    for string in range(len(begins)):
        end = offsets[string + 1] - 1
        for position in range(offsets[string], end):
            step = begins[string] + position - offsets[string]
            key = (action[step] * observations + observation[step] + 1) * (len(cuts) + 1)
            key = 2 * (key + reward_class(cuts, reward[step])) + (position == end - 1 and terminated[string])
            slot = slot_of(key, len(index))
            while index[slot] and keys[index[slot]] != key:
                slot = (slot + 1) & (len(index) - 1)
            if not index[slot]:
                index[slot], keys[used] = used, key
                used += 1
            text[position] = index[slot]
    return used
