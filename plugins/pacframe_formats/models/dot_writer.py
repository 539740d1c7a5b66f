"""A model as DOT that Graphviz draws and `read_dot` reads back."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pacframe import Model
from pacframe.files.cells import label_to_text
from pacframe.files.documents import VERSION
from pacframe.files.graphviz import dot_string
from pacframe.files.model import hides_state, outcome_rows, start_rows, state_labels
from pacframe_formats.models.dot_reader import START_PREFIX


def dot_text(model: Model) -> str:
    return "digraph model {\n" + "".join(f"  {statement};\n" for statement in _statements(model)) + "}\n"


def _statements(model: Model) -> Iterator[str]:
    facts: dict[str, Any] = {
        "pacframe_version": VERSION,
        "actions": tuple(model.actions),
        "observations": tuple(model.observations),
        "return_range": model.return_range,
        "goal": model.goal,
        "partially_observable": model.memory is not None or hides_state(model) or None,
    }
    yield from (f"{name}={_quoted(value)}" for name, value in facts.items() if value is not None)

    states = [label_to_text(label) for label in state_labels(model)]
    if any(name.startswith(("__", "%")) for name in states):  # our own nodes' names, and Graphviz's
        states = list(map(str, range(len(states))))
    nodes, actions = list(map(dot_string, states)), [label_to_text(label) for label in model.actions]
    observations = [_quoted(label) for label in model.observations] or ['"start"']
    outcomes = model.outcomes
    # A node shows one of the observations that lead to it; an edge that brings another says so.
    shown = np.zeros(len(nodes) + 1, np.int32)
    shown[outcomes.successor], shown[model.start.successor] = outcomes.observation, model.start.observation
    for node, seen in zip(nodes, shown.tolist(), strict=False):
        yield f"{node} [label={observations[seen]}]"
    for seen in np.unique(outcomes.observation[outcomes.successor < 0]).tolist():
        yield f"__end{seen} [label={observations[seen]}, peripheries=2]"

    def edge(tail: str, successor: int, seen: int, label: str, reward: float = 0.0) -> str:
        attributes = [f"label={dot_string(label)}"]
        if successor >= 0 and seen != shown[successor]:
            attributes.append(f"observation={observations[seen]}")
        if reward:
            attributes.append(f'reward="{reward!r}"')
        return f"{tail} -> {nodes[successor] if successor >= 0 else f'__end{seen}'} [{', '.join(attributes)}]"

    for state, action, successor, seen, reward, chance in outcome_rows(model):
        yield edge(nodes[state], successor, seen, f"{actions[action]}:{chance!r}", reward)
    yield f'{START_PREFIX}0 [label="", shape=none]'
    for state, seen, chance in start_rows(model):
        yield edge(f"{START_PREFIX}0", state, seen, "" if len(model.start.successor) == 1 else repr(chance))


def _quoted(label: Any) -> str:
    return dot_string(label_to_text(label))
