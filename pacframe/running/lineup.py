"""Chooses a run's recipe and components, and refuses a combination that cannot work."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, field, frozen

from pacframe.components import (
    checked_options,
    is_factory,
    locate,
    make,
    name_of,
    names_a_file,
    needs_of,
    options_of,
    provided_by,
    read_source,
)
from pacframe.digests import summarised
from pacframe.errors import InputError, unknown_name
from pacframe.protocols import Evaluator, Explorer, ModelLearner, Planner, PolicyClass
from pacframe.recipe import Recipe
from pacframe.registry import default_registry
from pacframe.spec import Spec
from pacframe.task import Task
from pacframe.vocabulary import Need

SINGLE_SLOTS = ("explorer", "learner", "planner", "policy_class")
# No option of the user's can meet these, so a recipe for another job is not even worth a refusal.
_JOBS = frozenset({Need.LIVE, Need.LOG, Need.OPTIMUM, Need.COMPARISON})


@frozen
class Choices:
    """What the user named; None leaves a slot to the recipe."""

    recipe: str | Recipe = "auto"
    slots: Mapping[str, Any] = field(factory=dict)
    options: Mapping[str, Any] = field(factory=dict)  # keyed "slot.option" or "component-name.option"


@frozen
class Member:
    kind: str
    name: str
    component: Any
    options: Mapping[str, Any]  # all of them, with the defaults

    @classmethod
    def of(cls, kind: str, choice: Any, recipe: Recipe, settings: Mapping[str, Any]) -> Member:
        """The component with the recipe's options, and over them those of the user's that it has."""
        name, target = name_of(choice), locate(kind, choice)
        known = options_of(target)
        given = dict(_addressed(recipe.options, name))
        for label in (kind, kind.replace("_", "-"), name):
            given |= {option: value for option, value in _addressed(settings, label) if option in known}
        component = make(kind, choice, given)
        if is_factory(target):
            options = {option: its.default for option, its in known.items()}
            options |= checked_options(target, given, name)
        else:
            options = {option: getattr(component, f"_{option}", None) for option in known}
        return cls(kind, name, component, {key: getattr(component, key, options[key]) for key in options})

    @property
    def needs(self) -> frozenset[str]:
        return needs_of(self.kind, self.component)

    def answers_to(self, label: str) -> bool:
        return label == self.name or label.replace("-", "_") == self.kind

    def describe(self) -> dict[str, Any]:
        """Its options and where it came from; a file's version is the hash of its text."""
        distribution, version = default_registry().origin(self.kind, self.name, type(self.component))
        if names_a_file(self.name):
            version = f"sha256:{hashlib.sha256(read_source(self.name)[1]).hexdigest()[:16]}"
        return {
            "kind": self.kind,
            "name": self.name,
            "options": {option: summarised(value) for option, value in self.options.items()},
            "distribution": distribution,
            "version": version,
        }


def _addressed(options: Mapping[str, Any], label: str) -> list[tuple[str, Any]]:
    return [(key.rpartition(".")[2], options[key]) for key in options if key.rpartition(".")[0] == label]


@frozen
class Lineup:
    recipe: Recipe
    members: Mapping[str, Member]  # by slot: the single ones, then the evaluators, then the checks
    evaluators: tuple[str, ...]
    checks: tuple[str, ...]

    @property
    def explorer(self) -> Explorer:
        return self.members["explorer"].component  # type: ignore[no-any-return]

    @property
    def learner(self) -> ModelLearner:
        return self.members["learner"].component  # type: ignore[no-any-return]

    @property
    def planner(self) -> Planner:
        return self.members["planner"].component  # type: ignore[no-any-return]

    @property
    def policy_class(self) -> PolicyClass:
        return self.members["policy_class"].component  # type: ignore[no-any-return]

    def evaluator(self, slot: str) -> Evaluator:
        return self.members[slot].component  # type: ignore[no-any-return]

    def needs(self, need: str) -> bool:
        return any(need in member.needs for member in self.members.values())

    def describe(self) -> list[dict[str, Any]]:
        return [member.describe() for member in self.members.values()]


def offered_by_run(spec: Spec, task: Task, live: bool) -> frozenset[str]:
    met = {
        Need.HISTORIES: True,
        Need.LIVE: live,
        Need.LOG: not live,
        Need.OPTIMUM: task.goal == "optimum",
        Need.COMPARISON: task.goal != "optimum",
        Need.HORIZON: task.objective.horizon is not None,
        Need.DISCOUNT: task.objective.horizon is None,
        Need.BUDGET: task.budget.limited,
        Need.RANGES: all(map(math.isfinite, spec.value_range(task.objective))),
        Need.MARKOV: spec.markov,
        Need.OBSERVATIONS: spec.observations is not None,
        Need.MAX_STATES: spec.max_states is not None,
        Need.STATE_BOUND: spec.max_states is not None,
        Need.DISTINGUISHABILITY: spec.distinguishability is not None,
    }
    return frozenset(need for need, is_met in met.items() if is_met)


def select(choices: Choices, offered: frozenset[str]) -> Lineup:
    """The named recipe, or for `auto` the first that can serve the run and the user's components."""
    registry = default_registry()
    if isinstance(choices.recipe, Recipe):
        recipes = [choices.recipe]
    elif choices.recipe != "auto":
        if choices.recipe not in registry.names("recipe"):
            raise unknown_name("recipe", choices.recipe, ["auto", *registry.names("recipe")])
        recipes = [registry.entry("recipe", choices.recipe).target]
    else:
        recipes = _recipes_for_auto(registry.recipes, choices, offered)
    refusals = []
    for recipe in recipes:
        lineup = _assemble(recipe, choices, offered)
        if not (unmet := _unmet(lineup, offered)):
            _refuse_unused(choices.options, lineup)
            if "evaluator" in choices.slots and "policy_class" not in choices.slots:
                _refuse_endless(lineup, offered)
            return lineup
        refusals.append(unmet)
    if not refusals:
        raise InputError("No installed recipe can do this run; see `pacframe plugins`.")
    refusals.sort(key=len)
    raise InputError(" ".join(refusals[0]))


def _recipes_for_auto(recipes: Iterable[Recipe], choices: Choices, offered: frozenset[str]) -> list[Recipe]:
    ranked = [recipe for recipe in recipes if recipe.rank is not None and recipe.needs <= offered]
    named = {(slot, name_of(choice)) for slot in choices.slots for choice in _as_tuple(choices.slots[slot])}

    def shared(recipe: Recipe) -> int:
        own = {(slot, getattr(recipe, slot)) for slot in SINGLE_SLOTS}
        return len(named & (own | {("evaluator", name) for name in recipe.evaluators}))

    # A recipe that uses more of what was declared is the better fit.
    others = [each for each in recipes if named and each.rank is None and each.needs & _JOBS <= offered]
    others.sort(key=lambda recipe: (-shared(recipe), -len(recipe.needs)))
    evaluators = {name for slot, name in named if slot == "evaluator"}
    ranked.sort(key=lambda each: (bool(evaluators) and set(each.evaluators) != evaluators, each.rank or 0))
    return ranked + others


def _as_tuple(choice: Any) -> tuple[Any, ...]:
    return tuple(choice) if isinstance(choice, list | tuple) else (choice,)


def _assemble(recipe: Recipe, choices: Choices, offered: frozenset[str]) -> Lineup:
    def member(kind: str, choice: Any) -> Member:
        return Member.of(kind, choice, recipe, choices.options)

    members = {slot: member(slot, choices.slots.get(slot, getattr(recipe, slot))) for slot in SINGLE_SLOTS}
    evaluators = [
        member("evaluator", name) for name in _as_tuple(choices.slots.get("evaluator", recipe.evaluators))
    ]
    if "evaluator" not in choices.slots:
        extras = (member("evaluator", name) for name in recipe.extras)
        evaluators += [extra for extra in extras if extra.needs <= offered]
    elif Need.COMPARISON in offered and (names := [each.name for each in evaluators]) != [*recipe.evaluators]:
        # A comparison's recipe is named after its evaluator.
        swap = f"The evaluator was {' and '.join(names)}, in place of {' and '.join(recipe.evaluators)}."
        recipe = evolve(recipe, notes=(*recipe.notes, swap))
    checks = [member("evaluator", name) for name in recipe.checks]
    slots = [f"evaluator {index}: {each.name}" for index, each in enumerate(evaluators + checks)]
    members |= dict(zip(slots, evaluators + checks, strict=True))
    return Lineup(recipe, members, tuple(slots[: len(evaluators)]), tuple(slots[len(evaluators) :]))


def _unmet(lineup: Lineup, offered: frozenset[str]) -> list[str]:
    members = lineup.members.values()
    provided = offered.union(*(provided_by(member.component) for member in members))
    needy = {f"The {member.kind.replace('_', ' ')} {member.name!r}": member.needs for member in members}
    needy[f"The recipe {lineup.recipe.name!r}"] = lineup.recipe.needs
    return [
        f"{who} needs {' and '.join(sorted(needs - provided))}."
        for who, needs in needy.items()
        if needs - provided
    ]


def _refuse_endless(lineup: Lineup, offered: frozenset[str]) -> None:
    """A swap that takes away the recipe's bound on the optimum leaves only a budget to end the run."""

    def optimistic(evaluators: Iterable[Member]) -> bool:
        return any(Need.OPTIMISTIC_POLICY in provided_by(each.component) for each in evaluators)

    own = (Member.of("evaluator", name, lineup.recipe, {}) for name in lineup.recipe.evaluators)
    ends_anyway = offered & {Need.LOG, Need.COMPARISON, Need.BUDGET}
    if not ends_anyway and optimistic(own) and not optimistic(lineup.members.values()):
        raise InputError(
            f"Without {Need.OPTIMISTIC_POLICY}, this run might never stop. "
            f"Add such an evaluator, or give {Need.BUDGET}."
        )


def _refuse_unused(options: Mapping[str, Any], lineup: Lineup) -> None:
    members = lineup.members.values()
    for key in options:
        label, _, option = key.rpartition(".")
        owners = [member for member in members if member.answers_to(label)]
        if not owners:
            labels = {label for member in members for label in (member.kind, member.name)}
            raise unknown_name(f"component in the option {key!r},", label, labels)
        known = {name for owner in owners for name in owner.options}
        if option not in known:
            raise unknown_name(f"option of {' or '.join(owner.name for owner in owners)},", option, known)
