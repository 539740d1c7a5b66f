"""From the user's keywords to a run that is ready to drive."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
from attrs import evolve

from pacframe.dataset import Dataset
from pacframe.errors import InputError, unknown_name
from pacframe.files.folder import RunFolder
from pacframe.labels import listed_actions
from pacframe.limits import MAX_EPISODE_LENGTH, check_limit
from pacframe.protocols import BatchEnvironment
from pacframe.recipe import Recipe
from pacframe.running.blocks import Collector
from pacframe.running.declarations import rounded_into_range
from pacframe.running.lineup import SINGLE_SLOTS, Choices, Lineup, offered_by_run, select
from pacframe.running.logs import prepare_log, split_log
from pacframe.running.meter import Meter
from pacframe.running.player import SerialCollector, open_for
from pacframe.running.run import Run
from pacframe.sources import read_log
from pacframe.spec import Range, Spec, as_range
from pacframe.task import Budget, Objective, Task, whole_number
from pacframe.vocabulary import Assumption, Need

Goal = Literal["optimum", "intervals", "best"]


class CommonKeywords(TypedDict, total=False):
    epsilon: float
    delta: float
    horizon: int | None
    discount: float | None
    seed: int | None
    markov: bool | None
    reward_range: Range | None
    return_range: Range | None
    distinguishability: float | None
    max_states: int | None
    recipe: str | Recipe | None
    explorer: Any
    learner: Any
    planner: Any
    policy_class: Any
    evaluator: Any
    options: Mapping[str, Any] | None
    out: str | os.PathLike[str] | None
    overwrite: bool


class LiveKeywords(CommonKeywords, total=False):
    max_steps: int | None
    max_episodes: int | None
    max_seconds: float | None
    resume: bool | str | os.PathLike[str]
    save_episodes: bool | None
    workers: int | None
    scheduler: str | None
    on_play: Callable[[int, int], None] | None


class LogKeywords(CommonKeywords, total=False):
    columns: Mapping[str, str] | None
    actions: Iterable[Any] | None
    complete_log: bool
    unconfounded: bool
    truncated: bool


def live_run(source: Any, keywords: Mapping[str, Any], goal: Goal = "optimum") -> Run:
    given = _given(keywords, LiveKeywords)
    task = task_of(given, goal)
    options = given.get("options", {})
    own_options = {key: value for key, value in options.items() if "." not in key}
    environment = open_for(source, own_options, task)
    spec = _declared(environment.spec, given)
    _check_playable(spec, task)
    lineup = _lineup(spec, task, given, live=True)
    saves_episodes = "out" in given and given.get("save_episodes", not spec.seeded)
    if given.get("save_episodes") and "out" not in given:
        raise InputError("save_episodes needs a folder to save them in: give out.")
    data = Dataset(spec, lineup.needs(Need.HISTORIES) or saves_episodes)
    if spec.observations is None:  # a given policy needs codes for what it knows before that is first met
        data.observations = data.observations.extended(getattr(lineup.policy_class, "observations", ()))
    workers = whole_number("workers", given["workers"]) if "workers" in given else None
    parallel = (workers or 1) > 1 or "scheduler" in given
    player: BatchEnvironment | Collector
    if isinstance(environment, BatchEnvironment):
        player = environment
        if parallel:
            logging.getLogger("pacframe").info(
                "%s plays whole batches itself, so it uses no workers.", spec.name
            )
    elif parallel:
        from pacframe.running.workers import ParallelCollector

        player = ParallelCollector(source, own_options, task, spec, data, workers, given.get("scheduler"))
    else:
        player = SerialCollector(environment, data)
    identity = {
        "environment": Path(source).name
        if isinstance(source, str) and spec.name == "environment"
        else spec.name,
        "options": {key: str(value) for key, value in sorted(own_options.items())},
        "fingerprint": getattr(environment, "fingerprint", None),
    }
    run = _run(spec, task, lineup, data, player, given, set(), identity)
    run.meter.on_play = given.get("on_play")
    return _ready(run, given, saves_episodes)


def log_run(source: Any, keywords: Mapping[str, Any], goal: Goal = "optimum") -> Run:
    given = _given(keywords, LogKeywords)
    task = task_of(given, goal)
    for key in given.get("options", {}):
        if "." not in key:
            raise InputError(f"A log has no option {key!r}. A component's option is written learner.{key}.")
    actions = listed_actions(given["actions"]) if "actions" in given else None
    log = read_log(source, given.get("columns", {}))
    log, assumes, notes, refutation = prepare_log(log, actions, given.get("truncated", False), task.objective)
    name = Path(source).name if isinstance(source, str | os.PathLike) else "log"
    spec = _declared(Spec(log.actions, name=name, notes=notes), given)
    log = rounded_into_range(log, spec)
    lineup = _lineup(spec, task, given, live=False)
    baseline = math.fsum(log.returns(task.objective.gamma)) / len(log)  # the same in any order
    data = Dataset(spec, keep_histories=True, live=False)
    data.assumes, data.refutation = assumes, refutation
    stated = {
        Assumption.ACTIONS: "actions" in given,
        Assumption.COMPLETE_LOG: given.get("complete_log", False),
        Assumption.UNCONFOUNDED: given.get("unconfounded", False),
        Assumption.TRUNCATED: Assumption.TRUNCATED in assumes,
        Assumption.BLIND_CUTS: given.get("truncated", False) and Assumption.BLIND_CUTS in data.assumes,
    }
    declared = {str(fact) for fact, holds in stated.items() if holds}
    run = _run(spec, task, lineup, data, None, given, declared, {"log": name}, baseline)
    # A memory that is learned from some episodes can only be bounded on others.
    learns_memory = not spec.markov and Need.HISTORIES in lineup.members["learner"].needs
    training, data.held_out = split_log(log, run.seed, learns_memory)
    del log
    run.meter.record(training)
    if data.held_out is not None:
        run.meter.record(data.held_out, keep=False)
    return _ready(run, given, saves_episodes=False)


def _given(keywords: Mapping[str, Any], known: type) -> dict[str, Any]:
    for name in sorted(keywords.keys() - known.__annotations__.keys()):
        raise unknown_name("keyword", name, known.__annotations__)
    given = {name: value for name, value in keywords.items() if value is not None}
    if not isinstance(given.get("options", {}), Mapping):
        raise InputError(f"options must map names to values, not be {given['options']!r}.")
    if "out" in given and not (isinstance(given["out"], str | os.PathLike) and os.fspath(given["out"])):
        raise InputError(f"out must be a folder's path, not {given['out']!r}.")
    resume = given.get("resume")
    if (
        isinstance(resume, str | os.PathLike)
        and Path(given.setdefault("out", resume)).resolve() != Path(resume).resolve()
    ):
        raise InputError("A run resumes in its own folder, so resume and out must not differ.")
    return given


def task_of(given: Mapping[str, Any], goal: Goal = "optimum") -> Task:
    budget = Budget.of(given.get("max_steps"), given.get("max_episodes"), given.get("max_seconds"))
    accuracy = {name: given[name] for name in ("epsilon", "delta") if name in given}
    return Task(Objective(given.get("horizon"), given.get("discount")), budget=budget, goal=goal, **accuracy)


def _declared(spec: Spec, given: Mapping[str, Any]) -> Spec:
    """The environment's own facts with the user's. Two ranges both hold, so they intersect."""
    facts = {name: given[name] for name in ("markov", "max_states", "distinguishability") if name in given}
    if not isinstance(facts.get("markov", False), bool | np.bool_):
        raise InputError(f"markov must be True or False, not {facts['markov']!r}.")
    for name in ("reward_range", "return_range"):
        theirs, own = as_range(given.get(name)), getattr(spec, name)
        if theirs is not None:
            facts[name] = theirs if own is None else (max(own[0], theirs[0]), min(own[1], theirs[1]))
            if facts[name][0] > facts[name][1]:
                raise InputError(f"The {name} {theirs} lies outside the environment's own, {own}.")
    return evolve(spec, **facts)


def _check_playable(spec: Spec, task: Task) -> None:
    length = spec.episode_length(task)
    check_limit(length, MAX_EPISODE_LENGTH, f"steps in an episode for {task.objective}")
    if spec.time_limit is not None and spec.time_limit < length:
        raise InputError(
            f"{spec.name} has a time limit of {spec.time_limit:,} steps, but {task.objective} needs "
            f"episodes of {length:,}. Raise the limit, or use a horizon of at most {spec.time_limit:,}."
        )
    if Need.RANGES not in offered_by_run(spec, task, live=True) and not task.budget.limited:
        other = "" if spec.return_range else " or return_range (--return-range LOW HIGH)"
        lacking = "a range" + (" of single rewards, under a discount" if spec.return_range else "")
        raise InputError(
            f"Nothing can be proven without {lacking}, so this run would never stop. Give reward_range "
            f"(--reward-range LOW HIGH){other}, or {Need.BUDGET}."
        )


def _lineup(spec: Spec, task: Task, given: Mapping[str, Any], live: bool) -> Lineup:
    slots = {slot: given[slot] for slot in (*SINGLE_SLOTS, "evaluator") if slot in given}
    options = {key: value for key, value in given.get("options", {}).items() if "." in key}
    return select(Choices(given.get("recipe", "auto"), slots, options), offered_by_run(spec, task, live))


def _run(
    spec: Spec,
    task: Task,
    lineup: Lineup,
    data: Dataset,
    player: BatchEnvironment | Collector | None,
    given: Mapping[str, Any],
    declared: set[str],
    source: Mapping[str, Any],
    baseline: float | None = None,
) -> Run:
    seed = whole_number("seed", given.get("seed", 0), least=0)
    facts = {
        Assumption.INDEPENDENT_RESETS: True,
        Assumption.MARKOV: spec.markov,
        Assumption.DISTINGUISHABILITY: spec.distinguishability is not None,
    }
    declared |= {str(fact) for fact, holds in facts.items() if holds}
    meter = Meter(
        player, spec, task, data, seed, lineup.recipe.reserve, lineup.needs(Need.UNIFORM_EXPLORATION)
    )
    return Run(spec, task, lineup, data, meter, seed, frozenset(declared), source, baseline)


def _ready(run: Run, given: Mapping[str, Any], saves_episodes: bool) -> Run:
    resume, overwrite = bool(given.get("resume")), bool(given.get("overwrite"))
    if resume and "out" not in given:
        raise InputError("resume needs the run's folder: give out (--out FOLDER).")
    try:
        run.preflight()
        if "out" in given:
            run.attach(RunFolder(Path(given["out"]), resume, overwrite, saves_episodes))
    except BaseException:
        run.close()
        raise
    return run
