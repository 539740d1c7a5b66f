"""Chooses a run's recipe and components, and refuses a combination that cannot work."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
from attrs import field, frozen

from pacframe.components import configure, locate, make, name_of, option_fields
from pacframe.errors import InputError, unknown_name
from pacframe.protocols import Evaluator, Explorer, ModelLearner, Planner, PolicyClass
from pacframe.recipe import Recipe
from pacframe.registry import default_registry
from pacframe.spec import Spec
from pacframe.task import Task
from pacframe.vocabulary import Need

SINGLE_SLOTS = ("explorer", "learner", "planner", "policy_class")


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

    @property
    def needs(self) -> frozenset[str]:
        return frozenset(getattr(self.component, "needs", ()))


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
        """Each component with its options and the distribution that it came from."""
        described = []
        for member in self.members.values():
            entry = default_registry().entries.get((member.kind, member.name))
            values = (
                attrs.asdict(member.component, recurse=False) if attrs.has(type(member.component)) else {}
            )
            plain = str | int | float | tuple | None
            described.append({
                "kind": member.kind,
                "name": member.name,
                "options": {name: value for name, value in values.items() if isinstance(value, plain)},
                "distribution": entry and entry.distribution,
                "version": entry and entry.version,
            })  # fmt: skip
        return described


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
            return _with_options(lineup, choices.options)
        refusals.append(unmet)
    if not refusals:
        raise InputError("No installed recipe can do this run; see `pacframe plugins`.")
    raise InputError(" ".join(min(refusals, key=len)))


def _recipes_for_auto(recipes: Iterable[Recipe], choices: Choices, offered: frozenset[str]) -> list[Recipe]:
    ranked = [recipe for recipe in recipes if recipe.rank is not None and recipe.needs <= offered]
    named = {(slot, name_of(choice)) for slot in choices.slots for choice in _as_tuple(choices.slots[slot])}

    def shared(recipe: Recipe) -> int:
        own = {(slot, getattr(recipe, slot)) for slot in SINGLE_SLOTS}
        return len(named & (own | {("evaluator", name) for name in recipe.evaluators}))

    # A recipe that uses more of what was declared is the better fit.
    others = [recipe for recipe in recipes if named and recipe.rank is None]
    others.sort(key=lambda recipe: (-shared(recipe), -len(recipe.needs)))
    return sorted(ranked, key=lambda recipe: recipe.rank or 0) + others


def _as_tuple(choice: Any) -> tuple[Any, ...]:
    return tuple(choice) if isinstance(choice, list | tuple) else (choice,)


def _assemble(recipe: Recipe, choices: Choices, offered: frozenset[str]) -> Lineup:
    def member(kind: str, choice: Any) -> Member:
        name = name_of(choice)
        defaults = {
            key.rpartition(".")[2]: value
            for key, value in recipe.options.items()
            if key.startswith(f"{name}.")
        }
        # A required option has to be there when the component is first made.
        required = [
            option
            for option, its in option_fields(locate(kind, choice)).items()
            if its.default is attrs.NOTHING
        ]
        for key, value in choices.options.items():
            owner, _, option = key.rpartition(".")
            if option in required and owner.replace("-", "_") in (kind, name.replace("-", "_")):
                defaults[option] = value
        return Member(kind, name, make(kind, choice, defaults))

    members = {slot: member(slot, choices.slots.get(slot, getattr(recipe, slot))) for slot in SINGLE_SLOTS}
    evaluators = [
        member("evaluator", name) for name in _as_tuple(choices.slots.get("evaluator", recipe.evaluators))
    ]
    if "evaluator" not in choices.slots:
        extras = (member("evaluator", name) for name in recipe.extras)
        evaluators += [extra for extra in extras if extra.needs <= offered]
    checks = [member("evaluator", name) for name in recipe.checks]
    slots = [f"evaluator {index}: {each.name}" for index, each in enumerate(evaluators + checks)]
    members |= dict(zip(slots, evaluators + checks, strict=True))
    return Lineup(recipe, members, tuple(slots[: len(evaluators)]), tuple(slots[len(evaluators) :]))


def _unmet(lineup: Lineup, offered: frozenset[str]) -> list[str]:
    members = lineup.members.values()
    provided = offered.union(*(getattr(member.component, "provides", ()) for member in members))
    needy = {f"The {member.kind.replace('_', ' ')} {member.name!r}": member.needs for member in members}
    needy[f"The recipe {lineup.recipe.name!r}"] = lineup.recipe.needs
    return [
        f"{who} needs {' and '.join(sorted(needs - provided))}."
        for who, needs in needy.items()
        if needs - provided
    ]


def _with_options(lineup: Lineup, options: Mapping[str, Any]) -> Lineup:
    members = dict(lineup.members)
    settings: dict[str, dict[str, Any]] = {slot: {} for slot in members}
    for key, value in options.items():
        owner, _, option = key.rpartition(".")
        slots = [
            slot
            for slot, each in members.items()
            if each.name == owner or each.kind == owner.replace("-", "_")
        ]
        if not slots:
            owners = {label for each in members.values() for label in (each.kind, each.name)}
            raise unknown_name(f"component in the option {key!r},", owner, owners)
        # "evaluator.x" goes to the evaluators that have an x; if none has, the first one says so.
        for slot in [slot for slot in slots if option in option_fields(members[slot].component)] or slots[:1]:
            settings[slot][option] = value
    for slot, each in members.items():
        members[slot] = attrs.evolve(each, component=configure(each.component, settings[slot], each.name))
    return attrs.evolve(lineup, members=members)
