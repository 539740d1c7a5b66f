"""A model from labelled transitions, as people and model files write one."""

import math
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pacframe.arrays import END, Floats, Ints, offsets_of
from pacframe.building.arrays import SUM_TOLERANCE, check_size, check_sums
from pacframe.errors import InputError
from pacframe.labels import Labels, freeze
from pacframe.limits import MAX_OBSERVATIONS, check_limit
from pacframe.model import Model, Outcomes

_NUMBER = float | int | Real  # Real alone is slow to test for
_SIZE_CHECK_INTERVAL = 1 << 16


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

    firsts = []
    for state, observation, probability in start:
        if problem := _problem(probability, 0.0):
            raise InputError(f"At the start, {problem}.")
        if probability > 0:
            firsts.append((code(state_codes, state), code(observation_codes, observation), probability))
    if not firsts:
        raise InputError("The model has no start.")

    # Flat arrays, since a Python object for each outcome would take ten times the memory.
    codes, numbers = array("i"), array("d")
    for state, action, observation, reward, probability, successor in transitions:
        source = code(state_codes, state), code(action_codes, action)
        if problem := _problem(probability, reward):
            raise InputError(f"At {_place(state, action)}, {problem}.")
        # An impossible outcome names no state, but its row must still sum to 1.
        target = END if successor is None or not probability else code(state_codes, successor)
        codes.extend((*source, code(observation_codes, observation) if probability else 0, target))
        numbers.extend((reward, probability))
        if not len(numbers) % _SIZE_CHECK_INTERVAL:
            check_size(len(state_codes), len(action_codes), len(numbers) // 2)

    states, actions = states.extended(state_codes), actions.extended(action_codes)
    check_size(len(states), len(actions), len(numbers) // 2)
    state, observation, probability = np.array(firsts, np.float64).T
    if check_sums(probability.sum(keepdims=True), lambda _: "the start"):
        probability /= probability.sum()
    model = Model(
        states,
        actions,
        observations.extended(observation_codes),
        _outcomes(np.asarray(codes).reshape(-1, 4), np.asarray(numbers).reshape(-1, 2), states, actions),
        Outcomes([0, len(firsts)], probability, state, observation, np.zeros(len(firsts))),
    )
    if not partially_observable:
        _check_trackable(model, model.start, lambda _: "the start")
        _check_trackable(model, model.outcomes, partial(_place_of_row, states, actions))
    return model


def _place(state: Any, action: Any) -> str:
    return f"state {state!r}, action {action!r}"


def _place_of_row(states: Labels, actions: Labels, row: int) -> str:
    return _place(states[row // len(actions)], actions[row % len(actions)])


def _problem(probability: Any, reward: Any) -> str | None:
    if not isinstance(probability, _NUMBER) or not 0 <= float(probability) <= 1 + SUM_TOLERANCE:
        return f"{probability!r} is not a probability"
    if not isinstance(reward, _NUMBER) or not math.isfinite(reward):
        return f"the reward {reward!r} is not a finite number"
    return None


def _outcomes(codes: Ints, numbers: Floats, states: Labels, actions: Labels) -> Outcomes:
    """From rows of (state, action, observation, successor) and of (reward, probability)."""
    pairs, size = codes[:, 0].astype(np.int64) * len(actions) + codes[:, 1], len(states) * len(actions)
    reward, probability = numbers.T
    listed = np.zeros(size, np.bool_)
    listed[pairs] = True
    idle = np.flatnonzero(~listed.reshape(len(states), len(actions)).any(axis=1))
    if idle.size:
        raise InputError(f"State {states[int(idle[0])]!r} has no action. End the episode on the way into it.")
    sums = np.where(listed, np.bincount(pairs, probability, size), 1.0)

    def place(row: int) -> str:
        rows = np.column_stack([codes[pairs == row], numbers[pairs == row]])
        repeats = len(np.unique(rows, axis=0)) < len(rows)
        return _place_of_row(states, actions, row) + ", where a row is repeated," * repeats

    if check_sums(sums, place):
        probability = probability / sums[pairs]
    kept = np.flatnonzero(probability)
    kept = kept[np.argsort(pairs[kept], kind="stable")]
    offsets = offsets_of(np.bincount(pairs[kept], minlength=size))
    return Outcomes(offsets, probability[kept], codes[kept, 3], codes[kept, 2], reward[kept])


def _check_trackable(model: Model, outcomes: Outcomes, place: Callable[[int], str]) -> None:
    """Refuses two successors behind one action, observation and reward."""
    rows = outcomes.rows
    keys = rows * len(model.observations) + outcomes.observation
    order = np.lexsort((outcomes.reward, keys))
    order = order[outcomes.successor[order] != END]
    one, other = order[:-1], order[1:]
    alike = (keys[one] == keys[other]) & (outcomes.reward[one] == outcomes.reward[other])
    forks = np.flatnonzero(alike & (outcomes.successor[one] != outcomes.successor[other]))
    if forks.size:
        at = one[forks[0]]
        first, second = (model.states[outcomes.successor[each]] for each in (at, other[forks[0]]))
        raise InputError(
            f"At {place(int(rows[at]))}, the observation {model.observations[outcomes.observation[at]]!r} "
            f"has two successors, {first!r} and {second!r}, so the state cannot be tracked."
        )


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
