"""Runs an explorer, learner, policy class or evaluator in the real driver; and their common clauses."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any
from unittest import SkipTest

from attrs import define, field

from pacframe.digests import digest
from pacframe.errors import DeclarationError, InputError
from pacframe.protocols import View
from pacframe.running.driver import drive
from pacframe.running.run import Run
from pacframe.running.setup import live_run, log_run
from pacframe.testing import stand_ins
from pacframe.testing.clauses import Clause, ConformanceError, Subject, require, trying
from pacframe.testing.problems import Problem, problems
from pacframe.testing.spy import Spy, comparable
from pacframe.vocabulary import Need

DELTA = 0.001
_DISTINGUISHABILITY = 0.3  # no two states of the kit's models are closer


@define
class Trial:
    problem: Problem
    calls: list[tuple[View, Any]] = field(factory=list)
    refusal: str | None = None  # before any sampling, which is a component's right
    failure: ConformanceError | None = None
    refuted: str | None = None  # the run ended on evidence against a fact that is true

    def answers(self, of_type: type) -> list[tuple[View, Any]]:
        return [(view, answer) for view, answer in self.calls if isinstance(answer, of_type)]

    @property
    def transcript(self) -> list[str]:
        return [digest(comparable(answer)) for _, answer in self.calls]


def _set_up(subject: Subject, spy: Spy, problem: Problem, seed: int) -> Run:
    model, objective, stepped = problem.model, problem.objective, problem.source in ("steps", "unranged")
    fixed = Need.FIXED_CANDIDATES in spy.needs or problem.goal != "optimum"
    keywords = {
        **stand_ins.slots(fixed and not stepped),
        "explorer": stand_ins.Uniform(Need.UNIFORM_EXPLORATION in spy.needs, problem.scale),
        **{kind.replace("-", "_"): partner for kind, partner in subject.partners.items()},
        subject.kind: spy,
        "horizon": objective.horizon,
        "discount": objective.discount,
        "epsilon": problem.epsilon,
        "delta": DELTA,
        "seed": seed,
        "max_states": len(model.states) + 1 if spy.needs & {Need.MAX_STATES, Need.STATE_BOUND} else None,
        "distinguishability": _DISTINGUISHABILITY if Need.DISTINGUISHABILITY in spy.needs else None,
    }
    if problem.source == "log":
        keywords |= {name: getattr(model.spec, name) for name in ("markov", "reward_range", "return_range")}
        keywords |= {"actions": model.actions.items, "complete_log": True, "unconfounded": True}
        return log_run(stand_ins.random_log(problem, seed), keywords, problem.goal)
    source = stand_ins.Stepped(model, ranged=problem.source == "steps") if stepped else model
    return live_run(source, keywords | {"max_steps": problem.steps}, problem.goal)


def run_trial(
    subject: Subject, problem: Problem, seed: int = 0, *, inspects: bool = False, resumes: bool = False
) -> Trial:
    trial = Trial(problem)
    if problem.starved:
        blame = "every-history", "it takes for granted that there are data, or that episodes are whole."
    else:
        blame = "runs", "a bug, or a need that it does not list. To refuse a run, use `needs` or `preflight`."
    spy = Spy(subject, inspects, resumes)  # a wrong option is the caller's mistake, so it is not caught
    trial.calls = spy.calls
    try:
        with trying(problem.name, *blame):
            try:
                run = _set_up(subject, spy, problem, seed)
            except InputError as error:
                trial.refusal = str(error).replace("'Spy' ", "")
                return trial
            try:
                with closing(drive(run)) as rounds:
                    list(islice(rounds, stand_ins.ROUNDS))
            except DeclarationError as error:
                if subject.kind != "evaluator":
                    raise
                trial.refuted = str(error)
    except ConformanceError as error:
        trial.failure = error
    return trial


def first_trials(subject: Subject) -> list[Trial]:
    """One closely watched run of each problem that the component accepts."""
    if "trials" not in subject.shared:
        subject.shared["trials"] = [run_trial(subject, problem, inspects=True) for problem in problems()]
    trials: list[Trial] = subject.shared["trials"]
    require(
        any(trial.calls or trial.failure for trial in trials),
        "runs",
        f"It refused every problem. The first refusal: {trials[0].refusal}",
        "its options suit only large runs (give it `sample_options`), or it needs a partner (`--with`).",
    )
    return [trial for trial in trials if trial.refusal is None]


def sound_trials(subject: Subject) -> list[Trial]:
    """Those that ran to their end."""
    trials = first_trials(subject)
    if (failure := trials[0].failure) and all(trial.failure for trial in trials):
        raise failure
    return [trial for trial in trials if trial.failure is None]


def watched(clause: str, subject: Subject) -> None:
    """For a clause that is checked on every call."""
    for trial in first_trials(subject):
        if trial.failure and trial.failure.clause == clause:
            raise trial.failure
    sound_trials(subject)


def _every_history(subject: Subject) -> None:
    sound = [trial for trial in sound_trials(subject) if not trial.problem.starved]
    if not any(trial.problem.starved for trial in first_trials(subject)):
        raise SkipTest("It refuses tiny budgets and logs up front.")
    if not sound:
        raise SkipTest("It has to run on ample data first.")
    watched("every-history", subject)


def _repeats(subject: Subject, clause: str, finding: str, cause: str, resumes: bool) -> None:
    for trial in sound_trials(subject)[:3]:
        again = run_trial(subject, trial.problem, resumes=resumes)
        if again.failure and again.failure.clause == clause:
            raise again.failure
        same = not again.failure and again.transcript == trial.transcript
        require(same, clause, f"On {trial.problem.name}: {finding}", cause)


def _seeding(subject: Subject) -> None:
    cause = "a global or unseeded generator, or the clock. Use np.random.default_rng(view.seed)."
    _repeats(subject, "seeding", "the same seed gave other answers.", cause, resumes=False)


def _resuming(subject: Subject) -> None:
    _seeding(subject)
    cause = "it remembers something in `self`. Only `state` and `view` outlive a restart."
    _repeats(
        subject, "resuming", "its answers changed once it was made anew each round.", cause, resumes=True
    )


def watching(name: str, demand: str) -> Clause:
    return Clause(name, demand, partial(watched, name))


CLAUSES = (
    watching("runs", "It completes every run that it does not refuse up front."),
    watching("shapes", "Its answers have the right types, shapes and codes."),
    watching("inputs-unchanged", "It changes nothing that it is given."),
    Clause("every-history", "It copes with a single step, a cut episode and a one-row log.", _every_history),
    Clause("seeding", "The same seed gives the same answers.", _seeding),
    Clause("resuming", "A run that is saved and resumed gets the same answers.", _resuming),
)
