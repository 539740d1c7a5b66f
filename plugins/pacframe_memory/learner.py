"""The `evidence` learner."""

import math
from typing import ClassVar

import numpy as np
from attrs import evolve, field, frozen, validators

from pacframe import Automaton, Episodes, LimitError, Model, Need, Result, View
from pacframe_memory.corpus import Corpus
from pacframe_memory.search import RELUCTANCES, Hypothesis, Search

DEFAULT_STATE_LIMIT = 1000
MAX_TABLE_CELLS = 20_000_000  # states × distinct (action, outcome) symbols
MAX_SEARCHED_STEPS = 10_000_000  # the latest ones; the model's probabilities use them all
_ROOM = 64  # states beyond the limit, in which to find that it is too low
# A new automaton starts its bounds from nothing, so it must be clearly better than the one in use.
_SWITCHING_MARGIN = 5.0
# The factors by which the data grow before the next search, and before one that starts afresh.
_WHILE_CHANGING, _ONCE_STEADY = (1.25, 1.5), (2.0, 4.0)
_LITTLE_DATA, _MUCH_DATA = 100_000, 2_000_000  # steps
_TRIES_FOR_A_LOG = 8
_PLENTY_FOR_MARKOV, _MANY_REWARDS = 20_000, 300  # steps
_HARDLY_REPEAT = (
    "The {:,} observations hardly ever repeat, so little can be learned. If they hold counters, time stamps "
    "or measurements, strip or bin those."
)

Found = tuple[Automaton, tuple[str, ...]]  # with its notes


@frozen
class Evidence:
    """Finds the automaton that the data make most probable, however they were explored."""

    needs: ClassVar = {Need.HISTORIES}

    # A memory with more states ends the run. Unset, it is 1,000, and "the last observation" is exempt.
    state_limit: int | None = field(default=None, validator=validators.optional(validators.ge(1)))
    # How many steps of their futures the first guess compares. The repairs look further, whatever this is.
    depth: int = field(default=4, validator=[validators.ge(1), validators.le(32)])

    def learn(self, view: View) -> Model:
        episodes, previous = view.data.episodes, view.previous
        if view.spec.markov or not episodes.steps:
            return Model.from_counts(view.data.counts)
        automaton, notes = (previous.model.memory, previous.model.notes) if previous else (None, ())
        if automaton is None or automaton.is_markov:
            automaton = Automaton.markov(episodes.actions, episodes.observations)
        due, afresh = _search_due(view, episodes.steps)
        if due:
            automaton, notes = self._search(view, automaton, afresh)
        if automaton.is_markov:
            return evolve(Model.from_counts(view.data.counts), notes=notes)
        automaton = automaton.recoded(episodes.actions, episodes.observations)
        return evolve(Model.from_automaton(automaton, episodes), notes=notes)

    def _search(self, view: View, incumbent: Automaton, afresh: bool) -> Found:
        corpus, limit = Corpus.of(_latest(view.data.episodes)), self.state_limit or DEFAULT_STATE_LIMIT
        observed, symbols = len(np.unique(corpus.text.observation)), len(corpus.text.action)
        if observed > max(_ROOM, (corpus.episodes.steps + len(corpus.episodes)) / 2):
            return incumbent, (_HARDLY_REPEAT.format(observed),)
        room = MAX_TABLE_CELLS // symbols
        if observed + _ROOM > room:
            note = f"With {observed:,} observations and {symbols:,} distinct steps, no memory was looked for."
            return incumbent, (note,)
        search = Search(corpus, min(room, _ROOM + (self.state_limit or max(limit, observed))), self.depth)
        # A log gets one search, so it is worth more tries than one of a live run's many.
        work = corpus.episodes.steps + observed * symbols
        affordable = _LITTLE_DATA * (1 if view.live else _TRIES_FOR_A_LOG) // work
        margin = 0.0 if view.phase.last else _SWITCHING_MARGIN
        best = _best(search, incumbent, afresh * max(1, affordable), margin)
        if best.states <= limit or (best.automaton.is_markov and self.state_limit is None):
            return best.automaton, ()
        message = f"the memory outgrew state_limit, {limit:,} states. Use --set learner.state_limit=N."
        if view.previous is not None:
            raise LimitError(message)
        return Search(corpus, limit, self.depth).grown().automaton, (
            f"This is the best policy in a limit: {message}",
        )


def _latest(episodes: Episodes) -> Episodes:
    first = np.searchsorted(episodes.offsets[:-1], episodes.steps - MAX_SEARCHED_STEPS)
    return episodes.between(min(int(first), len(episodes) - 1))


def _search_due(view: View, steps: int) -> tuple[bool, bool]:
    """Whether to search in this round, and whether to start afresh as well."""
    previous = view.previous
    if previous is None or previous.model.visits is None:
        return True, True
    steady, steps_before = _steady(view, previous) or steps > _MUCH_DATA, previous.model.visits.sum() + 0.5
    due, afresh = (
        math.floor(math.log(steps, growth)) > math.floor(math.log(steps_before, growth))
        for growth in (_ONCE_STEADY if steady else _WHILE_CHANGING)
    )
    # `converged` should follow a look at the newest data.
    gap, epsilon = previous.certificate.conditional_upper - previous.certificate.lower, view.task.epsilon
    last_look = view.phase.last or epsilon < gap < 1.03 * epsilon
    if steady and previous.model.automaton.is_markov:  # there is nothing to repair, so each search grows
        afresh = due or last_look
    return due or afresh or last_look, afresh or (view.phase.last and not steady)


def _steady(view: View, previous: Result) -> bool:
    """The memory has outlasted half of plenty of data, and nothing speaks against it."""
    now = previous.rounds[-1]
    if previous.model.automaton.is_markov:
        # A lock shows its memory only in the few episodes that open it.
        lock = 0 < view.data.rewarded_steps() < _MANY_REWARDS
        # Among many observations a search is dear, and finds nothing that a little more data would change.
        return not previous.refutation and (
            now.states > _ROOM or (now.steps > _PLENTY_FOR_MARKOV and not lock)
        )
    recent = (each for each in previous.rounds if 2 * each.steps >= now.steps)
    unchanged = all(each.states == now.states for each in recent)
    return unchanged and now.steps > 2 * _LITTLE_DATA and not previous.refutation


def _best(search: Search, incumbent: Automaton, tries: int, margin: float) -> Hypothesis:
    markov = Automaton.markov(search.corpus.episodes.actions, search.corpus.episodes.observations)
    plain = search.scored(markov)
    kept = plain if incumbent.is_markov else search.scored(incumbent)
    search = evolve(search, bar=plain.evidence)
    rivals = [plain, *map(search.grown, RELUCTANCES[:tries])]
    if not incumbent.is_markov:
        rivals.append(search.repaired(incumbent))
    # A rival that fits exactly as well is the same automaton, and has been repaired already.
    tried = any(math.isclose(rival.fit, plain.fit) and rival.states == plain.states for rival in rivals[1:])
    if not tried and max(rival.evidence for rival in rivals) < plain.evidence + _SWITCHING_MARGIN:
        rivals.append(search.repaired(markov))
    best = search.deepened(max(rivals, key=lambda rival: rival.evidence))
    return best if best.evidence > kept.evidence + margin else kept
