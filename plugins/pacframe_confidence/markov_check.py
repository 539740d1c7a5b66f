"""Looks for something in the past that predicts what the state does not (docs/guarantees.md, Lemma 5)."""

import math
from collections.abc import Iterator

import numpy as np
from attrs import frozen

from pacframe import Assumption, Automaton, Ending, Episodes, Evaluation, LimitError, State, View
from pacframe.arrays import Floats, Ints, as_floats, segment_sums
from pacframe.automaton import reward_cuts_for
from pacframe_confidence.betting import share_of
from pacframe_confidence.restaurant import log_best_fit, log_restaurant

_CONTEXTS = (
    "the last observation",
    "the previous step",
    "the two previous steps",
    "the first observation",
    "the step's number",
)
# A key packs (pair, kind of context, context, outcome). Hashing either of the last two only costs power.
_OUTCOME_BITS, _CONTEXT_BITS, _KIND_BITS = 16, 14, 4
_STEPS_PER_ROUND = 1 << 15
_MAX_KEYS = 1 << 20
_PATIENCE = 32  # times the steps that it took to refute a memory
_FEW_REWARDS = 30
_PILE_UP = 10
_RARITY = 10  # a false alarm ends a run, so it gets a tenth of δ


@frozen
class MarkovCheck:
    """Refutes a declared Markov property or a learned memory; it proves nothing."""

    def advance(self, view: View, state: State, played: Episodes | None) -> Evaluation:
        data, declared = view.data, view.spec.markov
        automaton = Automaton.markov(data.actions, data.observations) if declared else view.model.automaton
        fingerprint = "markov" if automaton.is_markov else automaton.fingerprint
        if state.get("automaton") != fingerprint:
            state.update(
                automaton=fingerprint, keys=np.empty(0, np.int64), counts=np.empty(0), waiting=[], found=None
            )
        if len(state["keys"]) < _MAX_KEYS:
            _collect(view, state, automaton)
        waiting = sum(map(len, state["waiting"]))
        if waiting and waiting >= _growth_between_looks(view) * state["counts"].sum():
            _merge(state)
            share = (
                share_of(automaton.size + 1) * share_of(len(data.actions)) / (2 * len(_CONTEXTS) * _RARITY)
            )
            state["found"] = _evidence(
                state["keys"], state["counts"], -math.log(view.delta * share), automaton
            )
        _end_if_stuck(view, state)
        assumption = Assumption.MARKOV if declared else Assumption.MEMORY_COMPLETE
        advice = _advice(data.recent) if declared and state["found"] else ""
        refutation = state["found"] and f"The data refute that {assumption}: {state['found']}.{advice}"
        if declared or not view.live:
            return Evaluation(assumes={assumption}, refutation=refutation)
        # A lock looks memoryless until it has opened a few times. Only a budget is spent on the first.
        prizes = data.rewarded_steps()
        pending = prizes < _FEW_REWARDS and (prizes > 0 or view.task.budget.limited)
        notes = () if prizes else _no_prize(view)
        return Evaluation(assumes={assumption}, refutation=refutation, pending=pending, notes=notes)


def _advice(recent: Episodes) -> str:
    advice = " Leave out --markov, and pacframe learns the missing memory."
    longest = recent.lengths.max(initial=0)
    endings = recent.ending[recent.lengths == longest]
    if len(endings) >= _PILE_UP and (endings == Ending.TERMINATED).all():
        advice += (
            f" Every episode that reached step {longest:,} terminated there. If that is a time limit, "
            "report it as truncated instead, and --markov may hold."
        )
    return advice


def _no_prize(view: View) -> tuple[str, ...]:
    most, declared = view.data.counts.moments[:, 4].max(initial=-np.inf), view.spec.reward_range
    if view.spec.goal is not None or declared is None or most >= view.data.least_prize:
        return ()
    return (
        f"Rewards up to {declared[1]:g} are declared, but none above {most:g} was seen. A run with a budget "
        "spends it looking for one, unless reward_range is narrowed.",
    )


def _end_if_stuck(view: View, state: State) -> None:
    """A learner that keeps a refuted memory would keep a run without a budget going for ever."""
    steps = view.data.steps_played
    state["refuted at"] = min(state.get("refuted at", steps), steps) if state["found"] else math.inf
    if steps > _PATIENCE * max(state["refuted at"], _STEPS_PER_ROUND) and not view.task.budget.limited:
        raise LimitError(f"the learner keeps a memory that the data refute, since {state['found']}.")


def _collect(view: View, state: State, automaton: Automaton) -> None:
    """Takes the round's first episodes; which ones is settled before they are played, as the lemma needs."""
    recent = view.data.recent
    if view.live:
        steps = max(_STEPS_PER_ROUND, 0.02 * view.previous.certificate.steps if view.previous else 0)
        recent = recent.between(0, int(np.searchsorted(recent.offsets, steps)))
    if "cuts" not in state and recent.steps:  # the episodes that choose the reward classes are not tested
        choosing = -(-len(recent) // 10)
        state["cuts"] = np.union1d(view.data.class_cuts, reward_cuts_for(recent.between(0, choosing).reward))
        recent = recent.between(choosing)
    if recent.steps:
        state["waiting"] += _keys(recent, automaton, state["cuts"])


def _growth_between_looks(view: View) -> float:
    """A look costs as much as all the data so far, so looks are spaced out, and less so near the end."""
    previous = view.previous
    if previous is None or view.phase.last or view.left.spent or view.task.goal != "optimum":
        return 0.0
    gap = previous.certificate.conditional_upper - (previous.candidate_estimate or 0.0)
    return 0.08 if gap < 1.2 * view.task.epsilon else 0.5


def _keys(episodes: Episodes, automaton: Automaton, cuts: Floats) -> Iterator[Ints]:
    memory, number = automaton.trace(episodes).astype(np.int64), episodes.step_numbers
    paid = 2 * np.searchsorted(cuts, episodes.reward)
    paid[episodes.offsets[1:][(episodes.ending == Ending.TERMINATED) & (episodes.lengths > 0)] - 1] += 1
    before = episodes.before
    step = 1 + (before * np.int64(31) + episodes.action) * 37 + paid
    previous, earlier = (np.where(number >= lag, np.roll(step, lag), 0) for lag in (1, 2))
    first = np.repeat(episodes.first, episodes.lengths)
    contexts = before, previous, previous * 8209 + earlier, first, np.frexp(number)[1]
    pair, seen = memory * len(episodes.actions) + episodes.action, episodes.observation.astype(np.int64)
    # Where a log lacks some observations, rewards and observations are tested apart.
    stages = [(paid, memory >= 0), (seen, (memory >= 0) & (seen >= 0) & (paid % 2 == 0))]
    for stage, (outcome, usable) in enumerate(
        stages if seen.min() < 0 else [(seen * 67 + paid, memory >= 0)]
    ):
        for kind, context in enumerate(contexts):
            if kind == 0 and automaton.is_markov:
                continue  # there it is the state itself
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
    factors = with_context - log_best_fit(as_floats(np.bincount(which, counts - 1)), by_test)
    worst = int(factors.argmax())
    if factors[worst] < surprise:
        return None
    test = int(pooled[by_test[worst]] >> _OUTCOME_BITS)
    state, action = divmod(test >> _KIND_BITS, len(automaton.actions))
    where = f"the observation {automaton.observations[state]!r}" if automaton.is_markov else f"state {state}"
    context = _CONTEXTS[test % (1 << _KIND_BITS) % len(_CONTEXTS)]
    digits, steps = factors[worst] / math.log(10), counts[tests == test].sum()
    return (
        f"what follows the action {automaton.actions[action]!r} at {where} depends on {context}, with a "
        f"likelihood ratio of 10^{digits:.0f} over {steps:,.0f} steps"
    )
