"""What `pacframe inspect` and `pacframe budget` print. A key log10_x holds the logarithm of x."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

import pacframe
from pacframe import InputError, Model, Objective, Task
from pacframe_automata import tables
from pacframe_automata.parameters import LogBounds, Parameters, parameters
from pacframe_automata.tables import Problem

_LISTED_OUTCOMES = 200
_LN_10 = math.log(10)


def inspection(model: Model, objective: Objective | None) -> dict[str, Any]:
    found = parameters(model)
    figures, notes = _parameters(found), _caveats(found)
    figures = {"states": len(model.states), "observations": len(model.observations), **figures}
    figures["markov"] = model.markov
    if objective is not None:
        plan = pacframe.plan(found.transducer, horizon=objective.horizon, discount=objective.discount)
        figures["objective"] = str(objective)
        figures["optimal_value"] = found.transducer.start_value(plan.values)
    if (outcomes := len(found.transducer.outcomes.reward)) > _LISTED_OUTCOMES:
        notes.append(f"The first {_LISTED_OUTCOMES} of the transducer's {outcomes:,} outcomes are listed.")
    return figures | {"transducer": _listing(found.transducer), "notes": notes}


def _parameters(found: Parameters) -> dict[str, Any]:
    return {
        "actions": len(found.transducer.actions),
        "n": found.n,
        "symbols": found.symbols,
        "largest_reward": float(found.transducer.outcomes.reward.max()),
        **_bounded("reachability", found.rho),
        **_bounded("distinguishability", found.mu),
        "witness_length": found.witness_length if found.mu.exact else None,
        "determinism": found.eta,
    }


def _bounded(name: str, bounds: LogBounds) -> dict[str, float | None]:
    def figure(key: str, logarithm: float) -> dict[str, float | None]:
        if -math.inf < logarithm < -300 * _LN_10:
            return {f"log10_{key}": logarithm / _LN_10}
        return {key: float(f"{math.exp(logarithm):.12g}")}

    if bounds.exact:
        return figure(name, bounds.high)
    return {name: None} | figure(f"{name}_at_least", bounds.low) | figure(f"{name}_at_most", bounds.high)


def _caveats(found: Parameters) -> list[str]:
    return [
        f"The exact {name} is out of reach for this model, so bounds are given."
        for name, bounds in (("reachability", found.rho), ("distinguishability", found.mu))
        if not bounds.exact
    ]


def _listing(model: Model) -> list[str]:
    states, seen, start, outcomes = model.states, model.observations, model.start, model.outcomes
    firsts = zip(start.observation, start.successor, start.probability, strict=True)
    lines = [
        f"start: sees {seen[s]!r} with {p:g} → {states[to]!r}"
        for s, to, p in islice(firsts, _LISTED_OUTCOMES)
    ]
    columns = outcomes.rows, outcomes.observation, outcomes.reward, outcomes.probability, outcomes.successor
    for row, s, reward, p, to in islice(zip(*columns, strict=True), _LISTED_OUTCOMES):
        state, action = divmod(int(row), len(model.actions))
        lines.append(
            f"{states[state]!r}, action {model.actions[action]!r}: sees {seen[s]!r} and earns {reward:g} "
            f"with {p:g} → {repr(states[to]) if to >= 0 else 'the end'}"
        )
    return lines


def cost(recipe: str, task: Task, model: Model | None, sizes: Mapping[str, int]) -> dict[str, Any]:
    problem, figures, notes = _described(task, model, sizes) if model else _sized(recipe, task, sizes)
    if task.objective.horizon:
        notes.append("The paper has no horizon, so the discount 1 − 1/H stands for it.")
    bound = sizes.get("max_states", problem.n)
    if bound < problem.n:
        raise InputError(f"max_states is {bound:,}, but the process has {problem.n:,} states.")
    first = recipe == "rdp-1"
    delta = task.delta / 2 if first else task.delta
    named = {"table_1": tables.table_1(problem, bound), "table_2": tables.table_2(problem, bound, delta)}
    if first:
        named["table_3"], steps = tables.table_3(problem), tables.algorithm_1_steps(problem)
    else:
        named["table_4"], steps = tables.table_4(problem, bound), tables.algorithm_2_steps(problem, bound)
    return {
        "max_states": bound,
        "log10_steps": steps / _LN_10,
        "parameters": figures,
        **{
            name: {
                f"log10_{key}": value / _LN_10 if math.isfinite(value) else None
                for key, value in table.items()
            }
            for name, table in named.items()
        },
        "notes": notes,
    }


def _described(
    task: Task, model: Model, sizes: Mapping[str, int]
) -> tuple[Problem, dict[str, Any], list[str]]:
    if sizes.keys() - {"max_states"}:
        raise InputError("Give a model or --states and --actions, not both.")
    found = parameters(model)
    rewards, notes = found.transducer.outcomes.reward, _caveats(found)
    if notes:
        notes.append("The tables use the upper bounds, so the theorem demands at least this much.")
    if rewards.min() < 0:
        notes.append("Some rewards are negative, so R_max is the width of their range.")
    span = float(rewards.max(initial=0) - rewards.min(initial=0))
    logarithms = found.rho.high, found.mu.high, math.log(found.eta)
    return (
        Problem(task, len(model.actions), found.symbols, found.n, span, *logarithms),
        _parameters(found),
        notes,
    )


def _sized(recipe: str, task: Task, sizes: Mapping[str, int]) -> tuple[Problem, dict[str, Any], list[str]]:
    n = sizes.get("states", sizes.get("max_states"))
    if n is None or "actions" not in sizes:
        raise InputError(f"The cost of {recipe} needs a model, or --states and --actions.")
    note = "With no model, R_max = ρ = μ = η = 1 and |Σ| = |A|: the easiest process of this size."
    return Problem.easiest(task, sizes["actions"], n, 1.0), {"actions": sizes["actions"], "n": n}, [note]
