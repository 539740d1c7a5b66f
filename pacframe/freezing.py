"""For evaluators that replay outcomes: a memory and candidates, fixed before the data that judge them."""

from __future__ import annotations

import hashlib
from typing import Any, TypeAlias

import numpy as np

from pacframe.arrays import LOST, Bools, Floats, Ints, as_codes, as_floats, as_offsets, offsets_of
from pacframe.automaton import Automaton
from pacframe.errors import InputError
from pacframe.jit import kernel
from pacframe.limits import MAX_POLICY_ENTRIES, check_limit
from pacframe.protocols import Candidates, State, View
from pacframe.vocabulary import Assumption

MAX_CANDIDATES = 1 << 20
# Most runs freeze once, so the first time gets most of δ. The j-th gets 1/(j(j − 1)) of the rest.
_FIRST_SHARE = 0.9

# Candidates of any shapes, for a kernel: each one's batch; each batch's offsets into the next four arrays,
# its first candidate, states, fallback and `is_markov`; then tables, run starts, automata and reward cuts.
Pack: TypeAlias = tuple[Ints, Ints, Ints, Ints, Ints, Floats]
# One candidate: its flat table, its number of states, its run starts, automaton, reward cuts and fallback,
# and whether its memory is the last observation.
Unpacked: TypeAlias = tuple[Ints, int, Ints, Ints, Floats, int, bool]


def state_memory(view: View, learned: bool) -> Automaton:
    """What tells the environment's state: the last observation, or this round's learned memory."""
    if not learned:
        return Automaton.markov(view.data.actions, view.data.observations)
    if view.learned is None:  # before the first round: the smallest that it can turn out to be
        return Automaton(1, view.data.actions, view.data.observations, np.zeros(len(view.data.observations)))
    return view.model.automaton


def memory_assumption(learned: bool) -> frozenset[str]:
    return frozenset({Assumption.MEMORY_COMPLETE if learned else Assumption.MARKOV})


def refreeze(view: View, state: State, learned: bool, settings: str = "") -> bool:
    """If the candidates, the memory or `settings` changed, empties `state` and takes a new share of δ.

    `state` then holds `delta`, `pack` and `freezes`, and whatever is put in it comes from later episodes.
    """
    digest = hashlib.blake2b(_content(state_memory(view, learned)) if learned else b"")
    digest.update(settings.encode())
    size = entries = 0
    for batch in view.candidates.batches():
        size, entries = size + len(batch), entries + batch.tables.size
        check_limit(size, MAX_CANDIDATES, "candidate policies")
        check_limit(entries, MAX_POLICY_ENTRIES, "entries in the candidates' tables")
        for part in (_content(batch.automaton), b"%d" % batch.fallback, batch.starts.data, batch.tables.data):
            digest.update(part)
    if state.get("frozen") == digest.hexdigest():
        return False
    count = state.get("freezes", 0) + 1
    share = _FIRST_SHARE if count == 1 else (1 - _FIRST_SHARE) / (count * (count - 1))
    state.clear()
    state.update(frozen=digest.hexdigest(), freezes=count, delta=view.delta * share)
    state["pack"] = _packed(view.candidates)
    return True


def _content(automaton: Automaton) -> bytes:
    """Unlike its fingerprint, this stays the same when observations that it does not know get codes."""
    known = (np.trim_zeros(codes - LOST, "b") for codes in (automaton.initial, automaton.default))
    return b"|".join(part.tobytes() for part in (*known, automaton.edges, automaton.reward_cuts))


def _packed(candidates: Candidates) -> Pack:
    batches = list(candidates.batches())
    sizes = [len(batch) for batch in batches]
    columns: tuple[list[Any], ...] = (
        [batch.tables.ravel() for batch in batches],
        [batch.starts for batch in batches],
        [batch.automaton.table for batch in batches],
        [batch.automaton.reward_cuts for batch in batches],
    )
    layout = np.column_stack([
        *(offsets_of([len(part) for part in parts]) for parts in columns),
        offsets_of(sizes),
        [*(batch.tables.shape[2] for batch in batches), 0],
        [*(batch.fallback for batch in batches), 0],
        [*(batch.automaton.is_markov for batch in batches), 0],
    ])  # fmt: skip
    tables, starts, automata, cuts = (np.concatenate(parts) for parts in columns)
    batch_of = as_codes(np.repeat(np.arange(len(batches)), sizes))
    return batch_of, as_offsets(layout), as_codes(tables), as_offsets(starts), automata, as_floats(cuts)


@kernel
def unpack(pack: Pack, index: int) -> Unpacked:
    batch_of, layout, tables, starts, automata, cuts = pack
    row, states = batch_of[index], layout[batch_of[index], 5]
    size = (layout[row + 1, 1] - layout[row, 1]) * states
    first = layout[row, 0] + (index - layout[row, 4]) * size
    return (
        tables[first : first + size],
        states,
        starts[layout[row, 1] : layout[row + 1, 1]],
        automata[layout[row, 2] : layout[row + 1, 2]],
        cuts[layout[row, 3] : layout[row + 1, 3]],
        layout[row, 6],
        layout[row, 7] != 0,
    )


def legal_actions(view: View) -> Bools:
    """The masks met so far, for a kernel. Past their end, every action counts as legal."""
    masks = view.data.masks
    return np.require(np.ones((0, len(view.data.actions))) if masks is None else masks, np.bool_, ["C", "W"])


def masked_choice(view: View, index: int, observation: int, action: int) -> InputError:
    played, seen = view.data.actions[action], view.data.observations[observation]
    number = view.candidates.number(index)
    return InputError(
        f"Policy {number} plays {played!r} at the observation {seen!r}, where the action mask forbids it."
    )
