"""The `confidence-set` evaluator: bounds from counts alone."""

import math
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


@frozen
class ConfidenceSet:
    """Optimistic and pessimistic backups over all that the counts leave possible."""

    provides: ClassVar = {Need.OPTIMISTIC_POLICY}

    def advance(self, view: View, state: State, played: Episodes | None) -> Evaluation:
        counts, share = _valid_counts(view, state)
        spec, objective, epsilon = with_observed_range(view.spec, counts), view.objective, view.task.epsilon
        ranged, seeks_optimum = spec is view.spec, view.task.goal == "optimum"
        assumes = view.data.assumes | {Assumption.MARKOV if spec.markov else Assumption.MEMORY_COMPLETE}
        caps, delta = Caps.of(counts, spec, objective), view.delta * share * state_share(counts, spec)
        # A log's actions, like its states, are met as they come.
        per_action = 1 / len(spec.actions) if view.live else share_of(len(spec.actions))
        sets = Sets.of(counts, caps, spec, delta * per_action * (1 - _OPTIMUM_DELTA * seeks_optimum))
        # One candidate on a live run needs no upper end: the optimum's bound serves.
        signs: tuple[float, ...] = (
            (-1.0,) if seeks_optimum and view.candidates.slack.value == math.inf else (-1.0, 1.0)
        )
        if view.live and seeks_optimum and not _worth_a_lower_bound(view):
            signs = ()
        intervals = np.array(
            [_interval(policy, sets, counts, view, signs if ranged else ()) for policy in view.candidates]
        )
        if not seeks_optimum:
            return Evaluation(intervals, assumes)
        if (
            len(intervals) == 1
        ):  # an earlier round's bound on the same policy, through the same memory, stands
            subject = view.candidates[0].fingerprint, state.get("frozen")
            if state.get("subject") == subject:
                intervals[0, 0] = max(intervals[0, 0], state["lower"])
            state.update(subject=subject, lower=float(intervals[0, 0]))

        optimistic = None
        if (counts.keys[:, 4] == MISSING).any():
            optimum = sets.optimum(counts.legal, objective, 1.0, _TOLERANCE * epsilon)[0]
        else:
            earlier = state.get("values") if ranged else None
            slack = (_SLACK if objective.horizon else _TOLERANCE) * max(epsilon, _gap(view) / 2)
            found = optimistic_bound(counts, caps, objective, delta * _OPTIMUM_DELTA, slack, earlier)
            optimum, optimistic, state["values"] = found.value, found.policy, found.values
        bound = Bound(optimum, assumes | (set() if view.live else {Assumption.ACTIONS})) if ranged else None
        return Evaluation(intervals, assumes, optimum=bound, optimistic=optimistic)


def _worth_a_lower_bound(view: View) -> bool:
    """Far from the end it only shows progress, and now and then is enough for that."""
    return (
        view.round % _ROUNDS_PER_GLANCE == 0
        or view.phase.last
        or view.left.spent
        or _gap(view) < view.task.epsilon
    )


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
    policy: Policy, sets: Sets, counts: Counts, view: View, signs: tuple[float, ...]
) -> list[float]:
    own, automaton = policy.automaton, counts.automaton
    ends = [-math.inf, math.inf]
    if not signs or policy.is_random:
        return ends
    if not (own.is_markov and automaton.is_markov) and own.fingerprint != automaton.fingerprint:
        one_value_a_class = 0 < len(view.spec.reward_values or ()) <= MAX_REWARD_VALUES
        splits_a_class = not one_value_a_class and not np.isin(own.reward_cuts, counts.class_cuts).all()
        if splits_a_class and (own.edges[:, 3] != ANY).any():
            return ends
        sets, policy = sets.along(policy)
    for sign in signs:
        ends[sign > 0] = sets.policy_bound(policy, view.objective, sign, _TOLERANCE * view.task.epsilon)
    return ends
