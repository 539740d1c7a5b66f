"""`compare`: intervals around the values of given policies. docs/compare.md is the manual."""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from attrs import asdict, frozen

from pacframe.arrays import Floats, Ints
from pacframe.components import locate
from pacframe.episodes import Episodes
from pacframe.errors import InputError
from pacframe.policy import NAME_COLUMNS
from pacframe.registry import default_registry
from pacframe.result import Result, Status
from pacframe.running.driver import drive
from pacframe.running.masks import entrances
from pacframe.running.run import Run
from pacframe.running.setup import Goal, LiveKeywords, LogKeywords, live_run, log_run
from pacframe.sources import holds_a_model

_LOG_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq", ".jsonl", ".ndjson")
_LOG_ONLY = LogKeywords.__annotations__.keys() - LiveKeywords.__annotations__.keys()
_LIVE_ONLY = LiveKeywords.__annotations__.keys() - LogKeywords.__annotations__.keys()


class CompareKeywords(LiveKeywords, LogKeywords, total=False):
    pass


@frozen(eq=False, repr=False)
class Ranking:
    """All intervals hold at once with probability 1 − δ or more, given `assumptions` and any `condition`."""

    intervals: Floats  # (policies, 2)
    estimates: Floats  # no guarantee
    best: int
    # `certified`: each interval is within ±ε or, for `best_only`, no policy beats `best` by more than ε.
    status: Status
    condition: str | None
    assumptions: tuple[str, ...]
    epsilon: float
    delta: float
    episodes: int
    steps: int
    recipe: str | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, result: Result) -> Ranking:
        """From a comparison's round, such as the `result` that an interruption carries."""
        found, intervals = result.certificate, result.intervals
        if intervals is None:
            raise InputError("This result holds no intervals: the run ended before its first round did.")
        estimates = result.estimates
        if estimates is None:
            with np.errstate(invalid="ignore"):  # an unbounded interval has no middle
                estimates = intervals.mean(axis=1)
        listed = np.arange(len(intervals)) if result.listed is None else result.listed
        return cls(
            intervals[listed],
            estimates[listed],
            int(np.argmax(listed == result.best)),
            found.status,
            found.condition,
            found.assumptions,
            found.epsilon,
            found.delta,
            found.episodes,
            found.steps,
            result.provenance.get("recipe"),
            (*filter(None, [result.refutation]), *found.notes),
        )

    def __repr__(self) -> str:
        size = f"{len(self.intervals):,} policies"
        return f"Ranking({self.status}, {size}, best={self.best}, {self.episodes:,} episodes)"

    @property
    def order(self) -> Ints:
        """The policies' indices: `best`, and then the others by falling estimate."""
        return np.lexsort((-self.estimates, np.arange(len(self.estimates)) != self.best))

    def to_json(self) -> dict[str, Any]:
        """The fields, with None for a number that is not finite."""
        return {
            name: np.where(np.isfinite(value), value, np.array(None)).tolist()
            if isinstance(value, np.ndarray)
            else value
            for name, value in asdict(self, recurse=False).items()
        }


def compare(
    policies: Any, source: Any, *, best_only: bool = False, **keywords: Unpack[CompareKeywords]
) -> Ranking:
    """Bounds every policy's value to ±ε, on an environment or a log; or finds one within ε of the best.

    `policies` lists `Policy` objects, tables of shape (S,) or (H, S), or paths of policy files.
    """
    return Ranking.of(last_round(comparison_run(policies, source, best_only, keywords)))


def last_round(run: Run) -> Result:
    result = deque(drive(run), maxlen=1).pop()
    if run.meter.met.size:
        _refuse_strangers(run)
    return result


def _refuse_strangers(run: Run) -> None:
    """A policy that knew none of the observations only ever played its fallback."""
    labels, met, index = run.data.observations, run.meter.met, 0
    candidates = run.lineup.policy_class.propose(run.view(), run.lineup.planner)
    for batch in candidates.batches():
        known = entrances(batch.automaton)[0]
        if known.size and not np.isin(known, met).any():
            raise InputError(
                f"None of the observations that policy {candidates.number(index)} knows, such as "
                f"{labels[int(known[0])]!r}, ever occurred. The environment shows others, such as "
                f"{labels[int(met[0])]!r}. {NAME_COLUMNS}"
            )
        index += len(batch)


def comparison_run(policies: Any, source: Any, best_only: bool, keywords: Mapping[str, Any]) -> Run:
    given = {name: value for name, value in keywords.items() if value is not None}
    if "policy_class" in given:
        raise InputError("compare takes its policies as a list. To search a policy class, use learn.")
    given["policy_class"] = locate("policy_class", "given")(policies)
    goal: Goal = "best" if best_only else "intervals"
    logged = is_log(source)
    for name in sorted(given.keys() & (_LIVE_ONLY if logged else _LOG_ONLY)):
        if given.pop(name) not in (False, {}) and name != "on_play":
            kinds = ("an environment", "a log") if logged else ("a log", "an environment")
            raise InputError(f"{name} is for {kinds[0]}, and this is {kinds[1]}.")
    run = (log_run if logged else live_run)(source, given, goal)
    if run.live and not run.spec.markov and not given.keys() & {"recipe", "evaluator"}:
        for note in run.lineup.recipe.notes:
            logging.getLogger("pacframe").warning(note)
    return run


def is_log(source: Any) -> bool:
    """Episodes, a data frame, a Minari dataset, or a path that ends as a table's does."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source).lower()
        folder = Path(source).is_dir() and source not in default_registry().names("environment")
        folder = folder and not holds_a_model(source)
        return folder or name.startswith("minari:") or name.removesuffix(".gz").endswith(_LOG_SUFFIXES)
    tabular = any(
        hasattr(type(source), name) for name in ("columns", "iterate_episodes", "__arrow_c_stream__")
    )
    return tabular or isinstance(source, Episodes | Mapping)
