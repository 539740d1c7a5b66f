"""What each kind of component promises beyond the common clauses, checked against exact values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from unittest import SkipTest

from attrs import evolve

from pacframe.components import provided_by
from pacframe.digests import digest
from pacframe.errors import InputError
from pacframe.model import Model
from pacframe.policy import Policy
from pacframe.protocols import Candidates, Evaluation, Request
from pacframe.testing.clauses import Clause, ConformanceError, Subject, require
from pacframe.testing.problems import ROUNDING, Problem, exact_values, ladder
from pacframe.testing.shapes import MOST_CANDIDATES, leading_batches
from pacframe.testing.trials import DELTA, Trial, run_trial, sound_trials, watching
from pacframe.values import plan, value
from pacframe.vocabulary import Assumption, Need

# After one miss, a problem is run this often afresh. A valid evaluator, which misses with chance at most
# δ = 0.001, has that many misses with chance under C(60, 3) δ³ < 4e-5.
_RETRIALS, _MISSES = 60, 3
_COVERAGE_SLIPS = (
    "a radius too small or only asymptotic; δ not split over candidates and rounds; "
    "cut episodes taken as whole; or an assumption missing from `assumes`."
)
_RANGE_SLIPS = (
    "a radius that is not in proportion to cap − floor of view.spec.value_range, as if returns lay in "
    "[0, 1], began at 0 or were single rewards; or episodes cut short of view.episode_length."
)


def _true_value(subject: Subject, problem: Problem, policy: Policy) -> float:
    """NaN for a policy that plays a masked action; it has no value, and NaN fails no comparison."""
    known, key = subject.shared.setdefault(problem.name, {}), digest(policy)
    if key not in known:
        objective = problem.objective
        try:
            known[key] = value(policy, problem.model, horizon=objective.horizon, discount=objective.discount)
        except InputError:
            known[key] = math.nan
    return float(known[key])


def _granted(assumes: frozenset[str], problem: Problem) -> bool:
    """Whether all of it is known to be true, with the last observation as the learned memory."""
    true = set(Assumption) - {Assumption.DISTINGUISHABILITY}
    return assumes <= (
        true if problem.model.markov else true - {Assumption.MARKOV, Assumption.MEMORY_COMPLETE}
    )


def _provides(subject: Subject, need: Need) -> None:
    if need not in provided_by(subject.fresh()):
        raise SkipTest(f"It does not claim to provide {need}.")


def _uniform(subject: Subject) -> None:
    _provides(subject, Need.UNIFORM_EXPLORATION)
    for trial in sound_trials(subject):
        for _, request in trial.answers(Request):
            blind = request.policy is None or request.random_share == 1 or (request.policy.table < 0).all()
            require(
                blind,
                "provides",
                f"It claims to explore uniformly, yet asked for {request}.",
                "the request has a policy. Learners' guarantees rest on this claim.",
            )


def _learns(subject: Subject) -> None:
    easy = [trial for trial in sound_trials(subject) if trial.problem.model is ladder()]
    if not easy or easy[0].problem.starved:
        raise SkipTest("It refuses the problem that this clause uses.")
    problem = easy[0].problem
    for scale in (1, 200):  # a test with worst-case constants needs the larger sample
        trial = run_trial(subject, evolve(problem, steps=problem.steps * scale, scale=scale))
        if trial.failure:
            raise ConformanceError("learns", trial.failure.finding, trial.failure.cause)
        view, model = trial.answers(Model)[-1]
        worth = _true_value(subject, problem, plan(model, horizon=problem.objective.horizon).policy)
        if worth >= problem.optimum - problem.epsilon:
            return
    raise ConformanceError(
        "learns",
        f"After {view.data.episodes_played:,} episodes of {problem.name}, the best policy of its model is "
        f"worth {worth:.3g}, and the optimum is {problem.optimum:.3g}.",
        "its memory forgets the last observation, or its model does not come from the data.",
    )


def _proposals(subject: Subject) -> Iterator[tuple[Problem, Candidates]]:
    for trial in sound_trials(subject):
        yield from ((trial.problem, candidates) for _, candidates in trial.calls)


def _size(subject: Subject) -> None:
    for problem, candidates in _proposals(subject):
        size = sum(map(len, leading_batches(candidates)[0]))
        require(
            math.log(size) <= candidates.log_size + ROUNDING,
            "size",
            f"On {problem.name}: log_size is {candidates.log_size:.4g}, for {size} policies or more.",
            "it counts batches, or is not the natural logarithm. Union bounds rest on it.",
        )


def _slack(subject: Subject) -> None:
    tested = False
    for problem, candidates in _proposals(subject):
        slack = candidates.slack
        if slack.value < math.inf and _granted(slack.assumes, problem):
            enough = problem.optimum - slack.value - ROUNDING
            policies = iter(candidates)
            values = (_true_value(subject, problem, each) for each in islice(policies, MOST_CANDIDATES))
            reached = any(worth >= enough for worth in values)
            tested |= reached
            require(
                reached or next(policies, None) is not None,
                "slack",
                f"On {problem.name}: no candidate is within the stated {slack.value:.4g} of the optimum.",
                "the slack holds only in the learned model, or under an assumption that it does not list.",
            )
    if not tested:
        raise SkipTest("It states no slack that the kit can test.")


def _fixed(subject: Subject) -> None:
    _provides(subject, Need.FIXED_CANDIDATES)
    for trial in sound_trials(subject):
        if trial.problem.source == "simulator":  # elsewhere the label tables depend on the data
            require(
                len({*trial.transcript, *run_trial(subject, trial.problem, seed=1).transcript}) == 1,
                "provides",
                f"On {trial.problem.name}: it claims that its candidates are fixed, yet they changed.",
                "it reads view.model, view.data or view.seed. Evaluators' guarantees rest on this claim.",
            )


def _misses(subject: Subject, trial: Trial) -> Iterator[str]:
    """Each false claim of one run."""
    problem = trial.problem
    behaviour = problem.model.start_value(exact_values(problem.model, problem.objective, uniform=True))
    for view, found in trial.answers(Evaluation):
        if _granted(found.assumes, problem):
            if found.refutation:
                yield f"it refuted what is true ({found.refutation})"
            for policy, (low, high) in zip(view.candidates, _rows(found), strict=False):
                worth = _true_value(subject, problem, policy)
                if worth < low - ROUNDING or worth > high + ROUNDING:
                    yield f"a policy worth {worth:.4g} got the interval [{low:.4g}, {high:.4g}]"
        for name, truth in (("optimum", problem.optimum), ("baseline", behaviour)):
            bound = getattr(found, name)
            if bound and _granted(bound.assumes, problem) and bound.value < truth - ROUNDING:
                yield f"its bound on the {name}, {bound.value:.4g}, is below the true {truth:.4g}"
    if trial.refuted:
        yield trial.refuted


def _rows(found: Evaluation) -> list[tuple[float, float]]:
    return [] if found.intervals is None else [(low, high) for low, high in found.intervals]


def _coverage(subject: Subject) -> None:
    trials = sound_trials(subject)
    if not any(
        _granted(found.assumes, each.problem) for each in trials for _, found in each.answers(Evaluation)
    ):
        raise SkipTest("Its intervals rest on an assumption that the kit cannot vouch for.")
    for first in trials:
        problem = first.problem
        seeds = range(1, 1 if problem.starved else subject.repeats)
        screened = [first, *(run_trial(subject, problem, seed) for seed in seeds)]
        if not any(next(_misses(subject, trial), None) for trial in screened):
            continue
        misses = 0
        for runs in range(1, _RETRIALS + 1):
            miss = next(_misses(subject, run_trial(subject, problem, subject.repeats + runs)), None)
            misses += miss is not None
            if misses == _MISSES:
                raise ConformanceError(
                    "coverage",
                    f"On {problem.name}: it was wrong in {misses} of {runs} runs, where δ = {DELTA}. "
                    f"In the last, {miss}.",
                    _RANGE_SLIPS if problem.rescaled else _COVERAGE_SLIPS,
                )


CLAUSES = {
    "explorer": (Clause("provides", "Exploration that it calls uniform is uniform.", _uniform),),
    "learner": (
        Clause("learns", "With ample data on an easy problem, its model gives a good policy.", _learns),
    ),
    "policy_class": (
        watching("same-order", "Every pass through the candidates gives the same ones."),
        Clause("size", "`log_size` is at least the logarithm of their number.", _size),
        Clause("slack", "The best candidate is within the stated slack of the optimum.", _slack),
        Clause("provides", "Candidates that it calls fixed do not depend on the data.", _fixed),
    ),
    "evaluator": (
        watching("budget", "It answers once the budget is spent."),
        Clause("coverage", "All its bounds hold at once, in all but δ of runs.", _coverage),
    ),
}
