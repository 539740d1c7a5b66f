"""Looks for something in the past that predicts what the state does not (docs/guarantees.md, "The Markov check")."""

import math
from collections.abc import Iterator

import numpy as np
from attrs import frozen

from pacframe import Assumption, Automaton, Ending, Episodes, Evaluation, State, View
from pacframe.arrays import Floats, Ints, segment_sums
from pacframe.automaton import reward_cuts_for
from pacframe_confidence.betting import share_of
from pacframe_confidence.sets import log_best_fit, log_restaurant

_CONTEXTS = ("the previous step", "the two previous steps", "the first observation", "the step's number")
# A key packs (pair, kind of context, context, outcome). Hashing either of the last two only costs power.
_OUTCOME_BITS, _CONTEXT_BITS, _KIND_BITS = 16, 14, 3
_STEPS_PER_ROUND = 1 << 15
_MAX_KEYS = 1 << 20
_RARITY = 10  # a false alarm ends a run, so it gets a tenth of δ


@frozen
class MarkovCheck:
    """Refutes a declared Markov property or a learned memory; it proves nothing."""

    def advance(self, view: View, state: State, played: Episodes | None) -> Evaluation:
        data, declared = view.data, view.spec.markov
        automaton = Automaton.markov(data.actions, data.observations) if declared else view.model.automaton
        fingerprint = "markov" if automaton.is_markov else automaton.fingerprint
        recent = data.recent
        if state.get("automaton") != fingerprint:
            state.update(
                automaton=fingerprint, keys=np.empty(0, np.int64), counts=np.empty(0), waiting=[], found=None
            )
        if view.live:
            recent = recent.between(0, int(np.searchsorted(recent.offsets, _STEPS_PER_ROUND)))
        if recent.steps and len(state["keys"]) < _MAX_KEYS:
            # Classes from earlier rounds' rewards only, unless one round is all there is.
            cuts = state.get("cuts", data.class_cuts if view.live else reward_cuts_for(recent.reward))
            if "cuts" in state or not view.live or view.spec.reward_values:
                state["waiting"] += _keys(recent, automaton, cuts)
            state.setdefault(
                "cuts", cuts if view.spec.reward_values else np.union1d(cuts, reward_cuts_for(recent.reward))
            )
        if state["waiting"] and (
            _near_the_end(view) or 2 * sum(map(len, state["waiting"])) >= state["counts"].sum()
        ):
            _merge(state)
            surprise = math.log(
                2 * _RARITY * len(_CONTEXTS) * len(data.actions) / (view.delta * share_of(automaton.size + 1))
            )
            state["found"] = _evidence(state["keys"], state["counts"], surprise, automaton)
        assumption = Assumption.MARKOV if declared else Assumption.MEMORY_COMPLETE
        advice = " Leave out --markov, and pacframe learns the missing memory." if declared else ""
        refutation = state["found"] and f"The data refute that {assumption}: {state['found']}.{advice}"
        return Evaluation(assumes={assumption}, refutation=refutation)


def _near_the_end(view: View) -> bool:
    previous = view.previous
    if previous is None or view.phase.last or view.left.spent or view.task.goal != "optimum":
        return True
    return (
        previous.certificate.conditional_upper - (previous.candidate_estimate or 0.0)
        < 1.2 * view.task.epsilon
    )


def _keys(episodes: Episodes, automaton: Automaton, cuts: Floats) -> Iterator[Ints]:
    memory, number = automaton.trace(episodes).astype(np.int64), episodes.step_numbers
    paid = 2 * np.searchsorted(cuts, episodes.reward)
    paid[episodes.offsets[1:][(episodes.ending == Ending.TERMINATED) & (episodes.lengths > 0)] - 1] += 1
    step = 1 + (episodes.before * np.int64(31) + episodes.action) * 37 + paid
    previous, earlier = (np.where(number >= lag, np.roll(step, lag), 0) for lag in (1, 2))
    first = np.repeat(episodes.first, episodes.lengths)
    contexts = previous, previous * 8209 + earlier, first, np.frexp(number)[1]
    pair, seen = memory * len(episodes.actions) + episodes.action, episodes.observation.astype(np.int64)
    # Where a log lacks some observations, rewards and observations are tested apart.
    stages = [(paid, memory >= 0), (seen, (memory >= 0) & (seen >= 0) & (paid % 2 == 0))]
    for stage, (outcome, usable) in enumerate(
        stages if seen.min() < 0 else [(seen * 67 + paid, memory >= 0)]
    ):
        for kind, context in enumerate(contexts):
            test = (pair << _KIND_BITS) + stage * len(_CONTEXTS) + kind
            yield ((((test << _CONTEXT_BITS) + context % 16381) << _OUTCOME_BITS) + outcome % 65521)[usable]


def _merge(state: State) -> None:
    new, counts = np.unique(np.concatenate(state["waiting"]), return_counts=True)
    keys, which = np.unique(np.concatenate([state["keys"], new]), return_inverse=True)
    state.update(keys=keys, counts=np.bincount(which, np.concatenate([state["counts"], counts])), waiting=[])


def _segments(keys: Ints) -> Ints:
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))


def _evidence(keys: Ints, counts: Floats, surprise: float, automaton: Automaton) -> str | None:
    """Lemma 5: predicting from the context, against the best that any one distribution could have done."""
    if not len(keys):
        return None
    tests = keys >> (_OUTCOME_BITS + _CONTEXT_BITS)
    contexts = _segments(keys >> _OUTCOME_BITS)
    with_context = segment_sums(log_restaurant(counts, contexts), _segments(tests[contexts[:-1]]))
    pooled, which = np.unique((tests << _OUTCOME_BITS) + keys % (1 << _OUTCOME_BITS), return_inverse=True)
    by_test = _segments(pooled >> _OUTCOME_BITS)
    factors = with_context - log_best_fit(np.bincount(which, counts - 1), by_test)
    worst = int(factors.argmax())
    if factors[worst] < surprise:
        return None
    test = int(pooled[by_test[worst]] >> _OUTCOME_BITS)
    state, action = divmod(test >> _KIND_BITS, len(automaton.actions))
    where = f"the observation {automaton.observations[state]!r}" if automaton.is_markov else f"state {state}"
    return (
        f"what follows the action {automaton.actions[action]!r} at {where} depends on {_CONTEXTS[test % len(_CONTEXTS)]}, "
        f"with a likelihood ratio of 10^{factors[worst] / math.log(10):.0f} over {counts[tests == test].sum():,.0f} steps"
    )
