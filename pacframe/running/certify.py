"""Combines a round's evaluations into a result. docs/guarantees.md, "Combining bounds", has the argument."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, frozen

from pacframe.arrays import Floats
from pacframe.errors import ComponentError, DeclarationError
from pacframe.policy import Policy
from pacframe.protocols import Bound, Evaluation, View
from pacframe.result import Certificate, Result, Status
from pacframe.spec import Spec
from pacframe.task import Task
from pacframe.vocabulary import Assumption

_ROUNDING = 1e-9


@define
class Ledger:
    """What earlier rounds proved without conditions. The champion has the best proven lower bound."""

    upper: float = math.inf
    champion: Policy | None = None
    lower: float = -math.inf
    estimate: float | None = None


@frozen(eq=False)
class _Bounds:
    intervals: Floats
    upper: float


class _Offer(NamedTuple):
    """A policy with what is known of it."""

    policy: Policy
    lower: float
    conditional_lower: float
    estimate: float | None


def certify(
    view: View, found: Sequence[Evaluation], ledger: Ledger, declared: frozenset[str], live: bool, final: bool
) -> Result:
    task, conditions = view.task, _assumed(view, found) - declared
    proven, hoped, refutation = _both_bounds(view, found, ledger, declared, conditions)
    estimates = _estimates(view, found, len(proven.intervals))
    best = _leader(hoped.intervals, estimates, task)
    estimate = None if estimates is None or np.isnan(estimates[best]) else float(estimates[best])
    lowers = float(proven.intervals[best, 0]), float(hoped.intervals[best, 0])
    offer = leader = _Offer(view.candidates[best], *lowers, estimate)
    if task.goal == "optimum":
        ledger.upper = proven.upper
        # When the budget ends with the gap open, the policy that looks best beats the one proven best.
        outlook = min(hoped.intervals[best, 1], math.inf if estimate is None else estimate)
        prefer_leader = final and outlook > ledger.lower and hoped.upper - ledger.lower > task.epsilon
        offer = _to_return(leader, ledger, prefer_leader)
        # Bounds that crossed by no more than rounding are made to meet.
        offer = offer._replace(
            lower=min(offer.lower, proven.upper), conditional_lower=min(offer.conditional_lower, hoped.upper)
        )
        gaps = proven.upper - offer.lower, hoped.upper - (offer.lower if live else offer.conditional_lower)
    else:
        gaps = _comparison_gap(proven.intervals, best, task), _comparison_gap(hoped.intervals, best, task)

    status = _status(*gaps, task.epsilon)
    conditional = hoped.upper < proven.upper or not np.array_equal(hoped.intervals, proven.intervals)
    conditional &= task.goal == "optimum" or status != "certified"
    baselines = [each.baseline.value for each in found if each.baseline and each.baseline.assumes <= declared]
    notes = *view.spec.notes, *(note for each in found for note in each.notes), *view.model.notes
    certificate = evolve(
        blank_certificate(view.spec, task, declared, view.data.episodes_played, view.data.steps_played),
        status=status,
        lower=offer.lower,
        upper=proven.upper,
        conditional_lower=offer.conditional_lower,
        conditional_upper=max(hoped.upper, offer.lower),
        condition=", and ".join(sorted(conditions)) if conditional else None,
        estimate=offer.estimate,
        beats_baseline=None if live else offer.lower > min(baselines, default=math.inf),
        notes=(*notes, refutation) if refutation else notes,
    )
    return Result(
        view.model,
        offer.policy,
        certificate,
        candidate=leader.policy,
        candidate_estimate=estimate,
        optimistic=next((each.optimistic for each in found if each.optimistic), None),
        refutation=refutation,
        intervals=(proven if status == "certified" else hoped).intervals,
        estimates=estimates,
        best=best,
        listed=view.candidates.listed,
    )


def _both_bounds(
    view: View,
    found: Sequence[Evaluation],
    ledger: Ledger,
    declared: frozenset[str],
    conditions: frozenset[str],
) -> tuple[_Bounds, _Bounds, str | None]:
    """The proven bounds, the conditional ones, and the evidence against the conditions if there is any."""
    refutation = view.data.refutation
    for evaluation in found:
        if evaluation.refutation and evaluation.assumes <= declared:
            raise DeclarationError(evaluation.refutation)
        refutation = refutation or evaluation.refutation
    proven = _tightest(view, found, declared, ledger.upper)
    if crossing := _crossing(proven, ledger.lower):
        raise DeclarationError(
            f"The bounds crossed ({crossing}), which is evidence against one of the declared facts: "
            f"{'; '.join(assumptions_of(view.spec, declared))}."
        )
    hoped = _tightest(view, found, declared | conditions, proven.upper)
    if crossing := _crossing(hoped, ledger.lower):
        refutation = refutation or f"The conditional bounds crossed ({crossing})."
    return proven, proven if refutation else hoped, refutation


def _to_return(leader: _Offer, ledger: Ledger, prefer_leader: bool) -> _Offer:
    """This round's leader or the champion, with its own bounds. A leader as well proven takes its place."""
    champion = ledger.champion
    if champion is None or leader.lower >= ledger.lower or leader.policy.fingerprint == champion.fingerprint:
        ledger.champion, ledger.lower, ledger.estimate = (
            leader.policy,
            max(leader.lower, ledger.lower),
            leader.estimate,
        )
        return leader._replace(
            lower=ledger.lower, conditional_lower=max(leader.conditional_lower, ledger.lower)
        )
    return leader if prefer_leader else _Offer(champion, ledger.lower, ledger.lower, ledger.estimate)


def _status(proven_gap: float, conditional_gap: float, epsilon: float) -> Status:
    if proven_gap <= epsilon:
        return "certified"
    return "converged" if conditional_gap <= epsilon else "incomplete"


def blank_certificate(
    spec: Spec, task: Task, declared: frozenset[str], episodes: int, steps: int
) -> Certificate:
    """What the declared ranges alone say of any policy."""
    objective = task.objective
    low, high = spec.value_range(objective)
    asked = task.epsilon, task.delta, objective.horizon, objective.discount
    return Certificate(
        "incomplete", low, high, low, high, None, assumptions_of(spec, declared), *asked, episodes, steps
    )


def assumptions_of(spec: Spec, declared: Iterable[str]) -> tuple[str, ...]:
    facts = [str(fact) for fact in sorted(declared)]
    if spec.reward_range:
        facts.append("each reward lies in [{:g}, {:g}]".format(*spec.reward_range))
    if spec.return_range:
        facts.append("each episode's rewards sum to within [{:g}, {:g}]".format(*spec.return_range))
        if spec.reward_range is None and spec.return_range[0] >= 0:
            facts.append("no reward is negative")
    if spec.reward_values:
        facts.append(f"rewards take only the {len(spec.reward_values)} listed values")
    if spec.pays_at_end:
        facts.append("only an episode's terminating step has a reward")
    if spec.observations is not None:
        facts.append(f"there are no observations besides the {len(spec.observations):,} listed")
    if spec.distinguishability is not None:
        facts[facts.index(Assumption.DISTINGUISHABILITY)] += f", {spec.distinguishability:g}"
    return tuple(facts)


def _claims(view: View, evaluation: Evaluation) -> Iterable[Bound]:
    """The bounds on the optimum that an evaluation implies."""
    if evaluation.optimum is not None:
        yield evaluation.optimum
    slack = view.candidates.slack
    if evaluation.intervals is not None and slack.value < math.inf:
        yield Bound(float(evaluation.intervals[:, 1].max()) + slack.value, evaluation.assumes | slack.assumes)


def _assumed(view: View, found: Sequence[Evaluation]) -> frozenset[str]:
    sets = [each.assumes for each in found if each.intervals is not None]
    return frozenset().union(*sets, *(bound.assumes for each in found for bound in _claims(view, each)))


def _tightest(view: View, found: Sequence[Evaluation], granted: frozenset[str], upper: float) -> _Bounds:
    floor, cap = view.spec.value_range(view.objective)
    given = [each for each in found if each.intervals is not None]
    shapes = {np.asarray(each.intervals).shape for each in given}
    size = shapes.pop()[0] if shapes else sum(map(len, view.candidates.batches()))
    intervals = np.tile([floor, cap], (size, 1))
    for evaluation in given:
        claimed = np.asarray(evaluation.intervals)
        if claimed.shape != intervals.shape or np.isnan(claimed).any():
            raise ComponentError(f"An evaluator's intervals must have shape {intervals.shape}, and no NaN.")
        if evaluation.assumes <= granted:
            intervals[:, 0] = np.maximum(intervals[:, 0], claimed[:, 0])
            intervals[:, 1] = np.minimum(intervals[:, 1], claimed[:, 1])
    claims = (bound.value for each in found for bound in _claims(view, each) if bound.assumes <= granted)
    return _Bounds(intervals, float(min(upper, cap, *claims)))


def _crossing(bounds: _Bounds, champion_lower: float) -> str | None:
    lows, highs = bounds.intervals.T
    worst = int(np.argmax(lows - highs))
    for low, high in ((lows[worst], highs[worst]), (max(lows.max(), champion_lower), bounds.upper)):
        if low - high > _ROUNDING * max(abs(low), abs(high)):
            return f"lower {low:.6g} is above upper {high:.6g}"
    return None


def _estimates(view: View, found: Sequence[Evaluation], size: int) -> Floats | None:
    offered = (view.candidates.estimates, *(each.estimates for each in found))
    return next((values for values in offered if values is not None and len(values) == size), None)


def _leader(intervals: Floats, estimates: Floats | None, task: Task) -> int:
    keys = [intervals[:, 0]] if estimates is None else [estimates, intervals[:, 0]]
    # The last key decides. Where intervals are all that is asked for, the best guess is the estimate.
    ordered = keys[::-1] if task.goal == "intervals" else keys
    return int(np.lexsort([-key for key in ordered])[0])


def _comparison_gap(intervals: Floats, best: int, task: Task) -> float:
    if task.goal == "intervals":
        return float(np.diff(intervals).max() / 2)
    return float(np.delete(intervals[:, 1], best).max() - intervals[best, 0]) if len(intervals) > 1 else 0.0
