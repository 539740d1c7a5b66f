"""A model from labelled transitions, as people and model files write one."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pacframe.arrays import END, offsets_of
from pacframe.building.arrays import SUM_TOLERANCE, check_size, check_sums
from pacframe.errors import InputError
from pacframe.labels import Labels, freeze
from pacframe.limits import MAX_OBSERVATIONS, check_limit
from pacframe.model import Model, Outcomes


class Transition(NamedTuple):
    state: Any
    action: Any
    observation: Any
    reward: float
    probability: float
    successor: Any  # None ends the episode


def from_transitions(
    transitions: Iterable[Transition],
    start: Iterable[tuple[Any, Any, float]],
    states: Labels,
    actions: Labels,
    observations: Labels,
    partially_observable: bool,
) -> Model:
    state_codes, action_codes, observation_codes = (dict(t.codes) for t in (states, actions, observations))

    def code(codes: dict[Hashable, int], label: Any) -> int:
        return codes.setdefault(freeze(label), len(codes))

    def place(state: Any, action: Any) -> str:
        return f"state {state!r}, action {action!r}"

    firsts = []
    for state, observation, probability in start:
        if _checked(probability, 0.0, lambda: "the start"):
            firsts.append((code(state_codes, state), code(observation_codes, observation), probability))
    if not firsts:
        raise InputError("The model has no start.")
    if not partially_observable and len({first[:2] for first in firsts}) > len(
        {first[1] for first in firsts}
    ):
        raise InputError("The start has two states under one observation, so the state cannot be tracked.")

    successors: dict[tuple[Any, ...], int] = {}
    rows: list[tuple[int, int, int, float, int, float]] = []
    for state, action, observation, reward, probability, successor in transitions:
        source = code(state_codes, state), code(action_codes, action)
        if not _checked(probability, reward, lambda: place(state, action)):  # noqa: B023 (called at once)
            continue
        seen = (*source, code(observation_codes, observation), float(reward))
        target = END if successor is None else code(state_codes, successor)
        if not partially_observable and target != END and successors.setdefault(seen, target) != target:
            other = list(state_codes)[successors[seen]]
            raise InputError(
                f"At {place(state, action)}, the observation {observation!r} has two successors, {other!r} and "
                f"{successor!r}, so the state cannot be tracked."
            )
        rows.append((*seen, target, probability))

    states, actions = states.extended(state_codes), actions.extended(action_codes)
    check_size(len(states), len(actions), len(rows))
    table = np.array(rows, np.float64).reshape(-1, 6)
    pairs = table[:, 0].astype(np.int64) * len(actions) + table[:, 1].astype(np.int64)
    order = np.argsort(pairs, kind="stable")
    table, pairs = table[order], pairs[order]
    lengths = np.bincount(pairs, minlength=len(states) * len(actions))
    idle = np.flatnonzero(~lengths.reshape(len(states), len(actions)).any(axis=1))
    if idle.size:
        raise InputError(f"State {states[int(idle[0])]!r} has no action. End the episode on the way into it.")
    sums = np.where(lengths > 0, np.bincount(pairs, table[:, 5], len(lengths)), 1.0)
    if check_sums(sums, lambda row: place(states[row // len(actions)], actions[row % len(actions)])):
        table[:, 5] /= sums[pairs]
    state, observation, probability = np.array(firsts, np.float64).T
    if check_sums(probability.sum(keepdims=True), lambda _: "the start"):
        probability /= probability.sum()
    return Model(
        states,
        actions,
        observations.extended(observation_codes),
        Outcomes(offsets_of(lengths), table[:, 5], table[:, 4], table[:, 2], table[:, 3]),
        Outcomes([0, len(firsts)], probability, state, observation, np.zeros(len(firsts))),
    )


def _checked(probability: Any, reward: Any, place: Callable[[], str]) -> bool:
    """Whether the outcome can happen."""
    if not isinstance(probability, Real) or not 0 <= float(probability) <= 1 + SUM_TOLERANCE:
        raise InputError(f"At {place()}, {probability!r} is not a probability.")
    if not isinstance(reward, Real) or not math.isfinite(reward):
        raise InputError(f"At {place()}, the reward {reward!r} is not a finite number.")
    return float(probability) > 0


def from_transducer(
    initial: Any,
    actions: Labels,
    transition: Callable[[Any, Any, Any], Any],
    output: Callable[[Any, Any], Mapping[tuple[Any, float], float]],
    first_observation: Any,
) -> Model:
    def explore() -> Iterator[Transition]:
        queue, met = [initial], {initial}
        for state in queue:
            check_limit(len(met), MAX_OBSERVATIONS, "transducer states")
            for action in actions:
                for (observation, reward), probability in output(state, action).items():
                    if probability == 0:
                        continue
                    successor = transition(state, action, observation)
                    if successor is not None and successor not in met:
                        met.add(successor)
                        queue.append(successor)
                    yield Transition(state, action, observation, reward, probability, successor)

    return Model.from_transitions(explore(), [(initial, first_observation, 1.0)], actions=actions)
