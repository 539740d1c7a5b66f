"""Whether what a component returned is well formed. Kernels index with these arrays unchecked."""

from __future__ import annotations

import math
import reprlib
from typing import Any

import numpy as np

from pacframe.arrays import ANY, END, LOST, RANDOM, Ints, segment_sums
from pacframe.automaton import Automaton
from pacframe.labels import Labels
from pacframe.model import Model
from pacframe.policy import Policy
from pacframe.protocols import Candidates, Evaluation, Phase, PolicyBatch, Request, View
from pacframe.testing.clauses import require
from pacframe.testing.problems import ROUNDING

MOST_CANDIDATES = 2000  # that the kit looks at


def leading_batches(candidates: Candidates) -> tuple[list[PolicyBatch], bool]:
    """The first batches, and whether they are all that there is."""
    batches: list[PolicyBatch] = []
    size = 0
    for batch in candidates.batches():
        if size >= MOST_CANDIDATES:
            return batches, False
        expect(batch, PolicyBatch)
        batches.append(batch)
        size += len(batch)
    return batches, True


def _demand(holds: object, finding: str, cause: str) -> None:
    require(holds, "shapes", finding, cause)


def _within(codes: Ints | int, low: int, end: int) -> bool:
    return bool(np.all((low <= codes) & (codes < end)))


def expect(answer: object, *types: type) -> None:
    wanted = " or a ".join(each.__name__ for each in types)
    cause = "a branch without `return`." if answer is None else f"the answer is not wrapped in a {wanted}."
    _demand(isinstance(answer, types), f"It returned {reprlib.repr(answer)}, not a {wanted}.", cause)


def check_automaton(automaton: Automaton, actions: Labels, observations: Labels) -> None:
    known = automaton.observations
    _demand(
        automaton.actions == actions and known == Labels(observations.items[: len(known)]),
        f"Its tables, {automaton.actions} and {known}, are not the run's, {actions} and {observations}.",
        "labels were sorted or rebuilt. Codes must index view.data.actions and view.data.observations.",
    )
    source, action, seen, paid, target = automaton.edges.T
    _demand(
        automaton.initial.shape == automaton.default.shape == (len(known),)
        and all(
            _within(states[states != LOST], 0, automaton.size)
            for states in (automaton.initial, automaton.default, target)
        )
        and _within(source, 0, automaton.size)
        and _within(action, ANY, len(actions))
        and _within(seen, 0, len(known))
        and _within(paid, ANY, len(automaton.reward_cuts) + 1),
        f"Its automaton of {automaton.size} states has a code that is out of range.",
        "states were merged and not renumbered, or -1 stands where pacframe.LOST should.",
    )


def check_policy(policy: Policy, actions: Labels, observations: Labels, least: int = 0) -> None:
    expect(policy, Policy)
    check_automaton(policy.automaton, actions, observations)
    wanted = len(policy.starts), policy.automaton.size
    _demand(
        policy.table.shape == wanted and policy.starts[0] == 0 and (np.diff(policy.starts) > 0).all(),
        f"A policy's table has shape {policy.table.shape} for the runs {policy.starts}; it needs {wanted}.",
        "the table is transposed or lacks an axis. Policy.from_steps builds one.",
    )
    _demand(
        _within(policy.table, least, len(actions)) and _within(policy.fallback, least, len(actions)),
        f"A policy holds an action code outside {least} to {len(actions) - 1}.",
        "the table holds labels, not codes, or a placeholder for states without data.",
    )


def _check_model(model: Model, view: View) -> None:
    expect(model, Model)
    states, actions = model.shape
    for outcomes, rows in ((model.outcomes, states * actions), (model.start, 1)):
        _demand(
            len(outcomes.offsets) == rows + 1
            and _within(outcomes.successor, END, states)
            and np.isfinite(outcomes.reward).all(),
            "The model has a missing row, a successor out of range or a reward that is not finite.",
            "a division by zero visits, or a model built by hand. Model.from_automaton builds one.",
        )
        sums = segment_sums(outcomes.probability, outcomes.offsets)[np.diff(outcomes.offsets) > 0]
        _demand(
            (outcomes.probability >= 0).all() and (abs(sums - 1) <= ROUNDING).all(),
            f"The model's probabilities sum to {reprlib.repr(sums.round(6).tolist())}, not 1 in each row.",
            "counts were not normalised, or outcomes were dropped afterwards.",
        )
    _demand(
        model.available.any(axis=1).all() and model.automaton.size == states,
        "A state of the model has no action, or no state of its memory.",
        "a state without data was left empty. Model.from_automaton fills it.",
    )
    check_automaton(model.automaton, view.data.actions, view.data.observations)


def _check_request(request: Request, view: View) -> None:
    _demand(
        min(request.episodes, request.max_steps, 1 if request.length is None else request.length) >= 1
        and 0 <= request.random_share <= 1
        and 0 <= request.stop_probability < 1,
        f"{request} cannot be played.",
        "a count was rounded down to 0. To play nothing, answer instead of asking.",
    )
    if request.policy is not None:
        check_policy(request.policy, view.data.actions, view.data.observations, RANDOM)


def _check_candidates(candidates: Candidates, view: View) -> None:
    expect(candidates, Candidates)
    batches, whole = leading_batches(candidates)
    size = sum(map(len, batches))
    _demand(size, "It proposed no policy.", "with no data to go on, propose any one policy.")
    for batch in batches:
        for index in range(0, len(batch), 1 + len(batch) // 8):
            check_policy(batch[index], view.data.actions, view.data.observations)
    _demand(
        candidates.estimates is None or not whole or np.shape(candidates.estimates) == (size,),
        f"It gave estimates of shape {np.shape(np.asarray(candidates.estimates))} for {size} policies.",
        "the estimates are for each state, not each policy; see Model.start_value.",
    )


def _check_evaluation(found: Evaluation, view: View) -> None:
    size = sum(map(len, view.candidates.batches()))
    for name, shape in (("intervals", (size, 2)), ("estimates", (size,))):
        given = getattr(found, name)
        _demand(
            given is None or (np.shape(given) == shape and not np.isnan(given).any()),
            f"Its {name} are {reprlib.repr(given)}; they need the shape {shape}, and no NaN.",
            "a division by zero episodes, or a missing axis. An unknown bound is infinite.",
        )
    _demand(
        not any(bound and math.isnan(bound.value) for bound in (found.optimum, found.baseline)),
        "A bound is NaN.",
        "∞ − ∞ where no range is declared, or a division by zero episodes. An unknown bound is infinite.",
    )
    if found.optimistic is not None:
        check_policy(found.optimistic, view.data.actions, view.data.observations, RANDOM)


def check_answer(kind: str, answer: Any, view: View) -> None:
    if kind == "learner":
        _check_model(answer, view)
    elif kind == "policy_class":
        _check_candidates(answer, view)
    else:
        expect(answer, Request, Phase if kind == "explorer" else Evaluation)
        if isinstance(answer, Request):
            _check_request(answer, view)
        elif isinstance(answer, Evaluation):
            _check_evaluation(answer, view)
