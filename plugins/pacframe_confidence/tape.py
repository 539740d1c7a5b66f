"""Judges many policies on one shared set of real episodes (docs/guarantees.md, "Tapes")."""

import math

import numpy as np
from attrs import evolve, frozen

from pacframe import Episodes, Evaluation, Need, Request, State, View
from pacframe.freezing import memory_assumption, refreeze, state_memory
from pacframe_confidence.tape_demand import refill
from pacframe_confidence.tape_readers import Readers
from pacframe_confidence.tape_store import Tapes

# A round ends, and may be saved, when the real episodes have grown by this factor.
_ROUND_GROWTH = 1.25


@frozen
class Tape:
    """Synthesises every candidate's episodes from the same recorded outcomes."""

    learned: bool = False  # key the tapes by the learned memory, which makes the bounds conditional

    @property
    def needs(self) -> set[str]:
        return {Need.LIVE, Need.RANGES} | (set() if self.learned else {Need.MARKOV, Need.FIXED_CANDIDATES})

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Evaluation:
        if played is None:
            # Episodes are cut where ε allows, so a resumed run with a smaller ε may need new ones.
            length = max(view.episode_length, state.get("length", 0))
            if refreeze(view, state, self.learned, settings=str(length)):
                state.update(tapes={}, readers={}, episodes=0, length=length)
            state["round_ends"] = math.inf if view.phase.last else _ROUND_GROWTH * state["episodes"] + 1
            played = Episodes.empty(view.data.actions, view.data.observations)
        tapes, readers = Tapes(state["tapes"]), Readers(view, state)
        starved = readers.dry_tapes
        before = tapes.lengths[starved].sum()
        tapes.record(played, state_memory(view, self.learned))
        if len(played) and state["playing"] is not None:
            readers.credit(view, state["playing"], played)
        state["episodes"] += len(played)
        readers.read(view, tapes, state["pack"], everyone=view.left.spent)
        if view.left.spent or not readers.starved.size or state["episodes"] >= state["round_ends"]:
            return self._evaluation(view, state, readers)
        # A plan rests on estimates, so after episodes that fed nobody, a starved policy plays.
        may_plan = not self.learned and tapes.lengths[starved].sum() > before
        request, state["playing"] = refill(view, readers, tapes.lengths, may_plan)
        # A learner that saw these episodes would change the memory that they are keyed by.
        return evolve(request, length=state["length"], for_learner=not self.learned)

    def _evaluation(self, view: View, state: State, readers: Readers) -> Evaluation:
        readers.judge(view, np.flatnonzero(readers.counts > readers.judged_at))
        found = Evaluation(readers.intervals.copy(), memory_assumption(self.learned), readers.estimates)
        if readers.active(view).any():
            return found
        if not self.learned:
            return evolve(found, exhausted=True)
        if not readers.undecided(view).any():
            return found
        gaps = f"Episodes that leave the memory keep some intervals {readers.unknown.max():.3g} wide."
        if state.get("complained") or view.phase.last:
            return evolve(found, exhausted=True, notes=(gaps,))
        state["complained"] = True  # which gives the learner one more try
        return evolve(found, refutation=gaps)
