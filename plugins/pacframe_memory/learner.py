"""The `evidence` learner."""

import math
from typing import ClassVar

import numpy as np
from attrs import evolve, field, frozen, validators

from pacframe import Automaton, LimitError, Model, Need, View
from pacframe_memory.corpus import Corpus
from pacframe_memory.search import RELUCTANCES, Hypothesis, Search

DEFAULT_STATE_LIMIT = 1000
MAX_TABLE_CELLS = 20_000_000  # states × distinct (action, outcome) symbols
_ROOM = 64  # states beyond the limit, in which to find that it is too low
# A new automaton starts its bounds from nothing, so it must be clearly better than the one in use.
_SWITCHING_MARGIN = 5.0
# The search runs again once the data have grown by the first factor, and starts afresh at the second.
_SEARCH_GROWTH, _RESTART_GROWTH = 1.25, 1.5
_STEPS_FOR_RESTARTS = 100_000


@frozen
class Evidence:
    """Finds the automaton that the data make most probable, however they were explored."""

    needs: ClassVar = {Need.HISTORIES}

    # A memory with more states ends the run. Unset, it is 1,000, and the last observation may always be the
    # state.
    state_limit: int | None = field(default=None, validator=validators.optional(validators.ge(1)))

    def learn(self, view: View) -> Model:
        episodes, previous = view.data.episodes, view.previous
        if view.spec.markov or not episodes.steps:
            return Model.from_counts(view.data.counts)
        markov = Automaton.markov(episodes.actions, episodes.observations)
        incumbent = previous.model.memory if previous else None
        incumbent = markov if incumbent is None or incumbent.is_markov else incumbent
        steps_before = previous.model.visits.sum() if previous and previous.model.visits is not None else 0

        def passed(growth: float) -> bool:
            return math.floor(math.log(episodes.steps, growth)) > math.floor(
                math.log(steps_before + 0.5, growth)
            )

        notes: tuple[str, ...] = previous.model.notes if previous else ()
        if view.phase.last or passed(_SEARCH_GROWTH) or _about_to_stop(view):
            incumbent, notes = self._search(
                view, markov, incumbent, view.phase.last or passed(_RESTART_GROWTH)
            )
        if incumbent.is_markov:
            return evolve(Model.from_counts(view.data.counts), notes=notes)
        return evolve(
            Model.from_automaton(incumbent.recoded(episodes.actions, episodes.observations), episodes),
            notes=notes,
        )

    def _search(
        self, view: View, markov: Automaton, incumbent: Automaton, afresh: bool
    ) -> tuple[Automaton, tuple[str, ...]]:
        corpus, limit = Corpus.of(view.data.episodes), self.state_limit or DEFAULT_STATE_LIMIT
        observed, symbols = len(np.unique(corpus.text.observation)), len(corpus.text.action)
        room = MAX_TABLE_CELLS // symbols
        if observed + _ROOM > room:
            return markov, (
                f"With {observed:,} observations and {symbols:,} distinct steps, no memory was looked for.",
            )
        search = Search(corpus, min(room, _ROOM + (self.state_limit or max(limit, observed))))
        best = _best(search, markov, incumbent, afresh, 0.0 if view.phase.last else _SWITCHING_MARGIN)
        if best.states <= limit or (best.automaton.is_markov and self.state_limit is None):
            return best.automaton, ()
        message = (
            f"the memory outgrew state_limit, {limit:,} states. Raise it with --set learner.state_limit=N."
        )
        if view.previous is not None:
            raise LimitError(message)
        return Search(corpus, limit).grown().automaton, (
            f"This is the best policy within a limit: {message}",
        )


def _about_to_stop(view: View) -> bool:
    """So that `converged` follows a look at the newest data."""
    found = view.previous.certificate if view.previous else None
    return (
        found is not None
        and view.task.epsilon < found.conditional_upper - found.lower < 1.03 * view.task.epsilon
    )


def _best(search: Search, markov: Automaton, incumbent: Automaton, afresh: bool, margin: float) -> Hypothesis:
    kept = search.scored(incumbent)
    plain = kept if incumbent is markov else search.scored(markov)
    tries = afresh * max(1, _STEPS_FOR_RESTARTS // search.corpus.episodes.steps)
    rivals = [plain, *map(search.grown, RELUCTANCES[:tries])]
    if incumbent is not markov:
        rivals.append(search.repaired(incumbent))
    if max(rival.evidence for rival in rivals) < plain.evidence + _SWITCHING_MARGIN:
        rivals.append(search.repaired(markov))
    best = max(rivals, key=lambda rival: rival.evidence)
    return best if best.evidence > kept.evidence + margin else kept
