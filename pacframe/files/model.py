"""model.json, which people may also write by hand."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from attrs import evolve

from pacframe.building.transitions import Transition
from pacframe.errors import InputError
from pacframe.files.documents import Document, document_bytes, naming, read_document
from pacframe.files.policy import Memory
from pacframe.labels import Labels, label_from_json, label_to_json
from pacframe.model import Model

_BATCH = 1 << 16


class _Start(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    state: Any
    observation: Any = msgspec.UNSET  # the state itself, where left out
    probability: float = 1.0


class _Outcome(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    state: Any
    action: Any
    next: Any  # null ends the episode
    observation: Any = msgspec.UNSET  # the next state itself, where left out
    reward: float = 0.0
    probability: float = 1.0


class _ModelFile(Document):
    start: list[_Start] | _Start | str | int
    transitions: list[_Outcome]
    states: tuple[Any, ...] = ()
    actions: tuple[Any, ...] = ()
    observations: tuple[Any, ...] = ()
    return_range: tuple[float, float] | None = None
    goal: str | None = None
    partially_observable: bool = False
    memory: Memory | None = None
    visits: list[list[Annotated[float, msgspec.Meta(ge=0, le=2**53)]]] | None = None


def state_labels(model: Model) -> Labels:
    """In a file None ends an episode, so states that include it are numbered."""
    return Labels(range(len(model.states))) if any(label is None for label in model.states) else model.states


def outcome_rows(model: Model) -> Iterator[tuple[int, int, int, int, float, float]]:
    """(state, action, successor, observation, reward, probability), in codes."""
    outcomes = model.outcomes
    columns = *np.divmod(outcomes.rows, len(model.actions)), outcomes.successor, outcomes.observation
    for first in range(0, len(outcomes.reward), _BATCH):
        batch = (
            column[first : first + _BATCH] for column in (*columns, outcomes.reward, outcomes.probability)
        )
        yield from zip(*(column.tolist() for column in batch), strict=True)


def start_rows(model: Model) -> Iterator[tuple[int, int, float]]:
    """(state, observation, probability), in codes."""
    start = model.start
    return zip(start.successor.tolist(), start.observation.tolist(), start.probability.tolist(), strict=True)


def model_bytes(model: Model) -> bytes:
    states, actions, observations = (
        label_to_json(tuple(labels)) for labels in (state_labels(model), model.actions, model.observations)
    )
    observations = observations or ["start"]  # a model without data has met none
    rows, firsts = outcome_rows(model), start_rows(model)
    fields = {
        "states": states,
        "actions": actions,
        "observations": observations,
        "start": [_Start(states[state], observations[seen], chance) for state, seen, chance in firsts],
        "transitions": [
            _Outcome(
                states[state],
                actions[action],
                states[to] if to >= 0 else None,
                observations[seen],
                paid,
                chance,
            )
            for state, action, to, seen, paid, chance in rows
        ],
        "return_range": model.return_range,
        "goal": model.goal,
        "partially_observable": hides_state(model) or None,
        "memory": Memory.of(model.memory)
        if model.memory and len(model.memory.initial) == len(observations)
        else None,
        "visits": None if model.visits is None else model.visits.astype(np.int64).tolist(),
    }
    return document_bytes("model", {name: value for name, value in fields.items() if value is not None})


def hides_state(model: Model) -> bool:
    """Whether it is a POMDP: what is seen does not determine the state."""
    try:
        return not model.automaton
    except InputError:
        return True


def load_model(path: Path) -> Model:
    with naming(path):
        return _model(read_document(path, "model", _ModelFile))


def _model(file: _ModelFile) -> Model:
    firsts = file.start if isinstance(file.start, list | _Start) else _Start(file.start)
    model = Model.from_transitions(
        _transitions(file),
        [
            (_label(first.state), _label(first.observation, first.state), first.probability)
            for first in (firsts if isinstance(firsts, list) else [firsts])
        ],
        states=map(_label, file.states),
        actions=map(_label, file.actions),
        observations=map(_label, file.observations),
        partially_observable=file.partially_observable or file.memory is not None,
    )
    states, actions = model.shape
    if file.memory is not None and file.memory.states != states:
        raise InputError(f"memory has {file.memory.states} states, and the model {states}.")
    if file.visits is not None and [len(row) for row in file.visits] != [actions] * states:
        raise InputError("visits needs a row for each state, with an entry for each action.")
    return evolve(
        model,
        memory=None if file.memory is None else file.memory.automaton(model.actions, model.observations),
        visits=None if file.visits is None else np.array(file.visits),
        return_range=file.return_range,
        goal=file.goal,
    )


def _label(value: Any, otherwise: Any = None) -> Any:
    value = otherwise if value is msgspec.UNSET else value
    return value if type(value) in (int, str) else label_from_json(value)


def _transitions(file: _ModelFile) -> Iterator[Transition]:
    """Lets go of each row once it is read, which halves the memory for a large file."""
    rows = file.transitions
    rows.reverse()
    while rows:
        row = rows.pop()
        seen = _label(row.observation, row.next)
        yield Transition(
            _label(row.state), _label(row.action), seen, row.reward, row.probability, _label(row.next)
        )
