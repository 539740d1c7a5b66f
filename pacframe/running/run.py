"""Everything that changes in a run, and how it is saved and resumed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache, cached_property
from importlib import metadata
from time import monotonic
from typing import Any

from attrs import asdict, evolve

from pacframe.counts import Counts
from pacframe.dataset import Dataset
from pacframe.files.folder import RunFolder
from pacframe.model import Model
from pacframe.policy import Policy
from pacframe.protocols import Phase, State, View
from pacframe.registry import default_registry
from pacframe.result import Result, Round
from pacframe.running.certify import Ledger, blank_certificate
from pacframe.running.identity import Identity
from pacframe.running.lineup import Lineup
from pacframe.running.masks import made_legal
from pacframe.running.meter import Meter
from pacframe.running.replays import Recording
from pacframe.running.seeds import derive_seed
from pacframe.spec import Spec
from pacframe.task import Task
from pacframe.vocabulary import Need

# A checkpoint waits at least this long, and long enough that saving takes a twentieth of the time.
CHECKPOINT_SECONDS = 1.0
_WORK_PER_SAVE = 20
_LABELS_SHOWN, _LABEL_WIDTH = 8, 60
_SAVED = ("states", "result", "round", "idle_rounds", "finished")
_NO_RANGE = (
    "These are estimates only. For bounds, declare reward_range (--reward-range LOW HIGH) or "
    "return_range (--return-range LOW HIGH)."
)


@cache
def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("pacframe", "numpy", "numba")}


class Run:
    def __init__(
        self,
        spec: Spec,
        task: Task,
        lineup: Lineup,
        data: Dataset,
        meter: Meter,
        seed: int,
        declared: frozenset[str],
        source: Mapping[str, Any],
        baseline: float | None = None,
    ) -> None:
        """`source` identifies the environment or log; `declared` holds the assumptions that may be used."""
        self.spec, self.task, self.lineup, self.data, self.meter = spec, task, lineup, data, meter
        self.seed, self.declared, self._baseline = seed, declared, baseline
        self.live = meter.source is not None
        self._bounded = all(map(math.isfinite, spec.value_range(task.objective)))
        self.states: dict[str, State] = {}
        self.ledger = Ledger()
        self.result: Result | None = None
        self.round = self.idle_rounds = 0
        self.finished = False
        self._folder: RunFolder | None = None
        self._checkpoint_due = monotonic() + CHECKPOINT_SECONDS
        self.provenance = {
            **source,
            "recipe": lineup.recipe.name,
            "seed": seed,
            "components": lineup.describe(),
            "versions": _versions() | default_registry().versions,
        }

    @property
    def saves(self) -> bool:
        return self._folder is not None

    def view(self) -> View:
        return View(
            self.spec, self.task, self.data, self.task.delta, 0, self.task.budget, self.round, self.result
        )

    def seen_by(self, slot: str, view: View) -> View:
        """Only evaluators make bounds, so only they divide δ. Others get it as a parameter."""
        evaluators = self.lineup.evaluators
        delta = self.task.delta / len(evaluators) if slot in evaluators else self.task.delta
        seed = derive_seed(self.seed, slot, "round", self.round)
        return evolve(view, delta=delta, seed=seed, left=self.meter.left(slot))

    def preflight(self) -> None:
        """Lets each component refuse before any sampling."""
        view = self.view()
        for slot, member in reversed(list(self.lineup.members.items())):  # an evaluator's cost says most
            if preflight := getattr(member.component, "preflight", None):
                if Need.FIXED_CANDIDATES in member.needs and view.proposed is None:
                    proposed = self.lineup.policy_class.propose(
                        self.seen_by("policy_class", view), self.lineup.planner
                    )
                    view = evolve(view, proposed=proposed)
                preflight(self.seen_by(slot, view))

    def end_round(self, result: Result, phase: Phase, finished: bool) -> Result:
        if finished and self.meter.replaying:
            self.meter.take_over_journal()
            result = evolve(result, certificate=evolve(result.certificate, **self._spent))
        if finished:
            result = self._legal(result)
        notes = self.lineup.recipe.notes + (self._missed_goal if finished else ())
        found, earlier = result.certificate, self.result.rounds if self.result else ()
        bounds = found.lower, found.upper, found.conditional_lower, found.conditional_upper
        point = Round(found.episodes, found.steps, len(result.model.states), *bounds)
        self.result = self._completed(evolve(result, rounds=(*earlier, point)), *notes)
        self.data.end_round(phase.forget and not finished)
        self.round, self.finished = self.round + 1, finished
        if finished or monotonic() >= self._checkpoint_due:
            self.save()
        return self.result

    @property
    def _spent(self) -> dict[str, Any]:
        return {"episodes": self.data.episodes_played, "steps": self.data.steps_played}

    @property
    def _missed_goal(self) -> tuple[str, ...]:
        """A misspelt goal looks just like a safe device, until one sees what the device does show."""
        data = self.data
        if self.spec.goal is None or data.witness is not None or self.spec.observations is not None:
            return ()
        shown = ", ".join(repr(label)[:_LABEL_WIDTH] for label in data.observations.items[:_LABELS_SHOWN])
        return (
            f"The goal was never reached; its text must match in case. The observations include {shown}.",
        )

    def _legal(self, result: Result) -> Result:
        """To forfeit at a masked action may be worth as much as legal play."""
        if self.task.goal != "optimum":
            return result
        return evolve(result, policy=made_legal(result.policy, self.data.masks))

    def _completed(self, result: Result, *notes: str) -> Result:
        if not self._bounded:
            notes += (_NO_RANGE,)
        notes = tuple(dict.fromkeys(result.certificate.notes + notes))
        codes = self.data.witness
        return evolve(
            result,
            certificate=evolve(result.certificate, baseline=self._baseline, notes=notes),
            provenance=self.provenance | ({"goal": self.spec.goal} if self.spec.goal else {}),
            witness=None if codes is None else tuple(self.spec.actions[code] for code in codes.tolist()),
        )

    def abandon(self, reason: str) -> Result:
        """The last whole round's result, saved. The checkpoint stays, and a resumed run goes on from it."""
        data, result, journal = self.data, self.result, self.meter.journal
        for piece in (
            *self.meter.unrecorded,
            *(entry.episodes for entry in (journal.saved if journal else ())),
        ):
            data.add(piece, count=False, keep=self._saves_episodes)
        if result is None:
            policy = Policy.constant(data.actions, data.observations, 0)
            model = Model.from_counts(Counts.of(self.meter.nothing, policy.automaton))
            result = Result(model, policy, blank_certificate(self.spec, self.task, self.declared, 0, 0))
        if not self.finished:
            cut_short = evolve(
                result.certificate, status="incomplete", epsilon=self.task.epsilon, **self._spent
            )
            result = self._completed(evolve(self._legal(result), certificate=cut_short), reason)
        self.publish(result)
        return result

    def attach(self, folder: RunFolder) -> None:
        """Saves to `folder` from now on, and first resumes from its checkpoint if it has one."""
        self._folder = folder
        saved = folder.open()
        if saved is not None:
            self._restore(saved)
        if self.meter.stepwise:
            self.meter.keep_journal(folder.journal(self.round, self.meter.nothing))
        if saved is None:
            self.save()

    @cached_property
    def _identity(self) -> Identity:
        """What must not change between a run and its continuation, or a share of δ could be spent twice."""
        spec = asdict(self.spec, recurse=False, filter=lambda field, _: field.name not in ("name", "notes"))
        # Another version of a component may read its saved state, and its spent δ, in another way.
        keys = "kind", "name", "options", "version"
        components = [tuple(map(each.get, keys)) for each in self.provenance["components"]]
        facts = {
            key: value for key, value in self.provenance.items() if key not in ("versions", "components")
        }
        # The objective is named first, since a domain's fingerprint and ranges may change with it.
        facts = {"objective": self.task.objective} | facts
        facts |= spec | {"components": components, "delta": self.task.delta}
        # A long table's repr gives only its size.
        tables = (repr(labels.items) for labels in (self.spec.actions, self.spec.observations) if labels)
        facts |= {"the labels' digest": derive_seed(*tables), "save_episodes": self._saves_episodes}
        return Identity.of(facts)

    @property
    def _saves_episodes(self) -> bool:
        return self._folder is not None and bool(self._folder.saves_episodes)

    def save(self) -> None:
        """Between rounds only, when every component's state is whole."""
        # A checkpoint empties the journal, so it waits until the journal's episodes are back in the data.
        if self._folder is None or self.meter.replaying:
            return
        began = monotonic()
        snapshot = {name: getattr(self, name) for name in _SAVED} | {
            "identity": self._identity.exact,
            "wording": self._identity.wording,
            "epsilon": self.task.epsilon,
            "budget": repr(self.task.budget),
            "ledger": asdict(self.ledger, recurse=False),
            "data": self.data.snapshot(),
            "meter": {name: getattr(self.meter, name) for name in Meter.SAVED},
            "opening": asdict(self.meter.opening, recurse=False),
        }
        self._folder.save_checkpoint(snapshot)
        if self.meter.journal is not None:
            self.meter.journal.restart(self.round)
        if self.result is not None:
            self.publish(self.result)
        self._checkpoint_due = monotonic() + max(CHECKPOINT_SECONDS, _WORK_PER_SAVE * (monotonic() - began))

    def _restore(self, saved: dict[str, Any]) -> None:
        self._identity.check_same(Identity(saved["identity"], saved.get("wording", {})))
        for name in _SAVED:
            setattr(self, name, saved[name])
        self.ledger = Ledger(**saved["ledger"])
        self.data.restore(saved["data"])
        for name in Meter.SAVED:
            setattr(self.meter, name, saved["meter"][name])
        self.meter.opening = Recording(**saved["opening"])
        self.result = self.result and self._completed(self.result)
        # max_seconds is for each sitting, so it is always a new budget.
        new_budget = self.task.budget.seconds < math.inf or saved["budget"] != repr(self.task.budget)
        unmet = self.result is not None and self.result.certificate.status == "incomplete"
        if self.finished and (saved["epsilon"] != self.task.epsilon or (unmet and new_budget)):
            self.finished, self.idle_rounds = False, 0

    def publish(self, result: Result) -> None:
        if self._folder is not None:
            if self.task.goal == "optimum":  # a comparison's status says nothing of the optimum
                self._folder.save_result(result)
            if self._saves_episodes:
                self._folder.save_episodes(self.data.episodes)

    def retract(self) -> None:
        """A declared fact was refuted, so an earlier round's certificate must not stay on disk."""
        if self._folder is not None:
            self._folder.retract()

    def close(self) -> None:
        self.meter.close()
        if self._folder is not None:
            self._folder.close()
