"""The `confidence-set` evaluator: bounds from counts alone."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import ClassVar

import numpy as np
from attrs import frozen

from pacframe import ANY, MISSING, Assumption, Bound, Counts, Episodes, Evaluation, Need, Policy, State, View
from pacframe.automaton import MAX_REWARD_VALUES
from pacframe_confidence.betting import share_of
from pacframe_confidence.caps import Caps, state_share, with_observed_range
from pacframe_confidence.optimism import optimistic_bound
from pacframe_confidence.sets import Sets

# Shares of ε and of δ. The bounds hold whatever they are.
_SLACK = 0.03
_TOLERANCE = 0.005
_OPTIMUM_DELTA = 0.8
_ROUNDS_PER_GLANCE = 8
_NEEDS_REWARD_RANGE = (
    "A return_range that starts below 0 limits no single reward. To bound a policy from a log, "
    "give reward_range (--reward-range LOW HIGH) too."
)


@frozen
class ConfidenceSet:
    """Optimistic and pessimistic backups over all that the counts leave possible."""

    provides: ClassVar = {Need.OPTIMISTIC_POLICY}

    def advance(self, view: View, state: State, played: Episodes | None) -> Evaluation:
        counts, share = _valid_counts(view, state)
        spec, seeks_optimum = with_observed_range(view.spec, counts), view.task.goal == "optimum"
        ranged = spec is view.spec
        assumes = view.data.assumes | {Assumption.MARKOV if spec.markov else Assumption.MEMORY_COMPLETE}
        caps, delta = Caps.of(counts, spec, view.objective), view.delta * share * state_share(counts, spec)
        # A log's actions, like its states, are met as they come.
        per_action = 1 / len(spec.actions) if view.live else share_of(len(spec.actions))
        sets = cache(
            partial(Sets.of, counts, caps, spec, delta * per_action * (1 - _OPTIMUM_DELTA * seeks_optimum))
        )
        signs = _ends_wanted(view) if ranged else ()
        intervals = np.array([_interval(policy, sets, counts, view, signs) for policy in view.candidates])
        returns_only = not ranged and np.isfinite(view.spec.value_range(view.objective)).all()
        notes = (_NEEDS_REWARD_RANGE,) if returns_only and not view.live else ()
        if not seeks_optimum:
            return Evaluation(intervals, assumes, notes=notes)
        if len(intervals) == 1:  # an earlier bound on the same policy, through the same memory, stands
            subject = view.candidates[0].fingerprint, state.get("frozen")
            if state.get("subject") == subject:
                intervals[0, 0] = max(intervals[0, 0], state["lower"])
            state.update(subject=subject, lower=float(intervals[0, 0]))

        optimistic, epsilon = None, view.task.epsilon
        if (counts.keys[:, 4] == MISSING).any():
            optimum = sets().optimum(counts.legal, view.objective, 1.0, _TOLERANCE * epsilon)[0]
        else:
            earlier = state.get("values") if ranged else None
            if returns_only:
                caps, ranged = Caps.of(counts, view.spec, view.objective), True
            slack = (_SLACK if view.objective.horizon else _TOLERANCE) * max(epsilon, _gap(view) / 2)
            found = optimistic_bound(counts, caps, view.objective, delta * _OPTIMUM_DELTA, slack, earlier)
            optimum, optimistic, state["values"] = found.value, found.policy, found.values
        bound = Bound(optimum, assumes | (set() if view.live else {Assumption.ACTIONS})) if ranged else None
        return Evaluation(intervals, assumes, optimum=bound, optimistic=optimistic, notes=notes)


def _ends_wanted(view: View) -> tuple[float, ...]:
    """Which ends of each candidate's interval to work out now: −1 for the lower, 1 for the upper."""
    if view.task.goal != "optimum":
        return -1.0, 1.0
    near_the_end = not view.live or view.phase.last or view.left.spent or _gap(view) < view.task.epsilon
    if not near_the_end and view.round % _ROUNDS_PER_GLANCE:
        return ()  # it would only show progress, and now and then is enough for that
    # Upper ends bound the optimum only through the class's slack.
    return (-1.0,) if view.candidates.slack.value == math.inf else (-1.0, 1.0)


def _gap(view: View) -> float:
    if view.previous is None or view.previous.candidate_estimate is None:
        return 0.0
    gap = view.previous.certificate.conditional_upper - view.previous.candidate_estimate
    return gap if math.isfinite(gap) else 0.0


def _valid_counts(view: View, state: State) -> tuple[Counts, float]:
    """Counts that did not help to choose their automaton, and the share of δ that it has."""
    data, automaton = view.data, view.model.automaton
    cuts = data.class_cuts
    if not view.live and view.task.goal != "optimum":
        # Given policies were fixed before the data, so the classes may follow those that their edges read.
        cuts = np.unique(
            np.concatenate([cuts, *(batch.automaton.reward_cuts for batch in view.candidates.batches())])
        )
    if view.spec.markov:
        finer = len(cuts) > len(data.class_cuts)
        return Counts.of(data.episodes, data.counts.automaton, cuts) if finer else data.counts, 1.0
    # "The last observation" was a hypothesis before any data came, so it may use them all.
    fingerprint = "markov" if automaton.is_markov else automaton.fingerprint
    if state.get("frozen") != fingerprint:
        state.update(frozen=fingerprint, mark=data.mark, counts=None, values=None, share=0.0)
    if automaton.is_markov:
        return data.counts, 0.5
    fresh = data.since(state["mark"]) if data.held_out is None else data.held_out
    if len(fresh) and not state["share"]:
        state["attempts"] = state.get("attempts", 0) + 1
        state["share"] = 0.5 * share_of(state["attempts"])
    counted = Counts.of(fresh, automaton, cuts)
    state.update(mark=data.mark, counts=counted if state["counts"] is None else state["counts"] + counted)
    return state["counts"], state["share"] or 0.5


def _interval(
    policy: Policy, get_sets: Callable[[], Sets], counts: Counts, view: View, signs: tuple[float, ...]
) -> list[float]:
    own, automaton = policy.automaton, counts.automaton
    ends = [-math.inf, math.inf]
    if not signs or policy.is_random:
        return ends
    sets = get_sets()
    if not (own.is_markov and automaton.is_markov) and own.fingerprint != automaton.fingerprint:
        one_value_a_class = 0 < len(view.spec.reward_values or ()) <= MAX_REWARD_VALUES
        splits_a_class = not one_value_a_class and not np.isin(own.reward_cuts, counts.class_cuts).all()
        if splits_a_class and (own.edges[:, 3] != ANY).any():
            return ends
        sets, policy = sets.along(policy)
    for sign in signs:
        ends[sign > 0] = sets.policy_bound(policy, view.objective, sign, _TOLERANCE * view.task.epsilon)
    return ends
