"""model.json, which people may also write by hand."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from attrs import evolve

from pacframe.building.transitions import Transition
from pacframe.errors import InputError
from pacframe.files.documents import Document, document_bytes, read_document
from pacframe.files.policy import Memory
from pacframe.labels import Labels, label_from_json, label_to_json
from pacframe.model import Model


class _Start(msgspec.Struct, forbid_unknown_fields=True):
    state: Any
    observation: Any = msgspec.UNSET  # the state itself, where left out
    probability: float = 1.0


class _Outcome(msgspec.Struct, forbid_unknown_fields=True):
    state: Any
    action: Any
    next: Any  # null ends the episode
    observation: Any = msgspec.UNSET  # the next state itself, where left out
    reward: float = 0.0
    probability: float = 1.0


class _ModelFile(Document):
    start: list[_Start] | str | int
    transitions: list[_Outcome]
    states: list[Any] = []  # noqa: RUF012 (msgspec copies an empty default)
    actions: list[Any] = []  # noqa: RUF012
    observations: list[Any] = []  # noqa: RUF012
    return_range: tuple[float, float] | None = None
    goal: str | None = None
    partially_observable: bool = False
    memory: Memory | None = None
    visits: list[list[Annotated[float, msgspec.Meta(ge=0)]]] | None = None


def model_bytes(model: Model) -> bytes:
    states, actions, observations = (
        label_to_json(tuple(labels)) for labels in (model.states, model.actions, model.observations)
    )
    if None in states:  # null is taken: it ends an episode
        states = list(range(len(states)))
    observations = observations or ["start"]  # a model without data has met none
    outcomes, start = model.outcomes, model.start
    columns = [*np.divmod(outcomes.rows, len(actions)), outcomes.successor, outcomes.observation]
    rows = zip(
        *(column.tolist() for column in (*columns, outcomes.reward, outcomes.probability)), strict=True
    )
    firsts = zip(
        start.successor.tolist(), start.observation.tolist(), start.probability.tolist(), strict=True
    )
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
        "partially_observable": _is_partially_observable(model) or None,
        "memory": Memory.of(model.memory)
        if model.memory and len(model.memory.initial) == len(observations)
        else None,
        "visits": None if model.visits is None else model.visits.astype(np.int64).tolist(),
    }
    return document_bytes("model", {name: value for name, value in fields.items() if value is not None})


def _is_partially_observable(model: Model) -> bool:
    try:
        return not model.automaton
    except InputError:
        return True


def load_model(path: Path) -> Model:
    file = read_document(path, "model", _ModelFile)
    try:
        return _model(file)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _model(file: _ModelFile) -> Model:
    def label(value: Any, otherwise: Any = None) -> Any:
        return label_from_json(otherwise if value is msgspec.UNSET else value)

    transitions = (
        Transition(
            label(row.state), label(row.action), label(row.observation, row.next), row.reward, row.probability, label(row.next)
        )
        for row in file.transitions
    )  # fmt: skip
    firsts = file.start if isinstance(file.start, list) else [_Start(file.start)]
    model = Model.from_transitions(
        transitions,
        [(label(first.state), label(first.observation, first.state), first.probability) for first in firsts],
        states=Labels(map(label, file.states)),
        actions=Labels(map(label, file.actions)),
        observations=Labels(map(label, file.observations)),
        partially_observable=file.partially_observable or file.memory is not None,
    )
    if file.memory is not None and file.memory.states != len(model.states):
        raise InputError(f"memory has {file.memory.states} states, and the model {len(model.states)}.")
    if file.visits is not None and [len(row) for row in file.visits] != [len(model.actions)] * len(
        model.states
    ):
        raise InputError("visits needs a row for each state, with an entry for each action.")
    return evolve(
        model,
        memory=file.memory and file.memory.automaton(model.actions, model.observations),
        visits=None if file.visits is None else np.array(file.visits),
        return_range=file.return_range,
        goal=file.goal,
    )
