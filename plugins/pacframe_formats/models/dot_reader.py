"""An MDP in AALpy's DOT: a node's label is the observation, an edge's is `action:probability`."""

import html
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import pygraphviz
from attrs import evolve

from pacframe import InputError, Model, Transition
from pacframe.files.cells import all_integers, integer_in, label_from_text
from pacframe.files.documents import check_version, read_text
from pacframe.files.graphviz import captured_messages

START_PREFIX = "__start"
MAX_DOT_BYTES = 20_000_000  # reading needs up to fifty times a file's size


def read_dot(path: Path) -> Model:
    graph = _parse(read_text(path, MAX_DOT_BYTES))
    facts = dict(graph.graph_attr)
    typed = "pacframe_version" in facts
    if typed:
        check_version(integer_in(facts["pacframe_version"]) or 0, path)
    edges = [(str(edge[0]), str(edge[1]), dict(edge.attr)) for edge in graph.edges_iter()]
    starts = [edge for edge in edges if edge[0].startswith(START_PREFIX)]
    edges = [edge for edge in edges if not edge[0].startswith(START_PREFIX)]
    if not starts:
        raise InputError(f"The model has no start. Add an edge such as {START_PREFIX}0 -> first_state.")
    # Graphviz gives a node without a label its name, which it writes \N.
    labelled = {str(node): text for node in graph if (text := node.attr.get("label")) and text != r"\N"}
    names = [str(node) for node in graph if not node.startswith(START_PREFIX)]
    sources = {tail for tail, _, _ in edges}

    def seen(head: str, attributes: dict[str, str]) -> str:
        return attributes.get("observation") or labelled.get(head, head)

    state = _decoder((name for name in names if name in sources), typed)
    observation = _decoder((seen(head, attributes) for _, head, attributes in starts + edges), typed)
    action = _decoder((attributes.get("label", "").rpartition(":")[0] for *_, attributes in edges), typed)

    def transitions() -> Iterator[Transition]:
        for tail, head, attributes in edges:
            label = attributes.get("label", "")
            place = f'the edge {tail} -> {head} [label="{label}"]'
            played, _, chance = label.rpartition(":")
            if not played.strip():
                raise InputError(f"At {place}, the label must be action:probability.")
            if head not in sources and head not in labelled:
                raise InputError(
                    f"At {place}, {head} has no edges and no label. Label it to end the episode there."
                )
            yield Transition(
                state(tail),
                action(played),
                observation(seen(head, attributes)),
                _number(attributes.get("reward") or "0", "reward", place),
                _number(chance, "probability", place),
                state(head) if head in sources else None,
            )

    def firsts() -> Iterator[tuple[Hashable, Hashable, float]]:
        for tail, head, attributes in starts:
            if head not in sources:
                raise InputError(f"The start, {head}, has no edges.")
            chance = (len(starts) > 1 and attributes.get("label")) or "1"
            place = f"the edge {tail} -> {head}"
            yield state(head), observation(seen(head, attributes)), _number(chance, "probability", place)

    stated: dict[str, Any] = {name: label_from_text(_unescaped(text)) for name, text in facts.items()}
    orders = {name: stated[name] for name in ("actions", "observations") if typed and name in stated}
    if not all(isinstance(order, tuple) for order in orders.values()):
        raise InputError("The graph's actions and observations must be JSON lists.")
    model = Model.from_transitions(
        transitions(),
        firsts(),
        states=[state(name) for name in names if name in sources],
        partially_observable=stated.get("partially_observable") is True,
        **orders,
    )
    goal = str(stated["goal"]) if typed and "goal" in stated else None
    return evolve(model, return_range=stated.get("return_range"), goal=goal)


def _parse(text: str) -> Any:
    graph = pygraphviz.AGraph()
    with captured_messages() as messages:
        try:
            graph.from_string(text)
        except pygraphviz.DotError:
            messages.seek(0)
            reason = messages.readline().decode(errors="replace").removeprefix("Error: ").strip()
            raise InputError(f"This is not valid DOT: {reason or 'it holds no graph'}.") from None
    if not graph.is_directed() or graph.is_strict():
        raise InputError("The graph must be a plain digraph: a strict or undirected one merges edges.")
    if graph.has_node(""):
        raise InputError('A node is named "". Give it a name.')
    return graph


def _unescaped(text: str) -> str:
    """The text that Graphviz would show."""
    text = re.sub(r"\\([\\n])", lambda match: "\n" if match[1] == "n" else "\\", text)
    return re.sub(r"&#?\w{1,8};", lambda match: html.unescape(match[0]), text).strip()


def _decoder(texts: Iterable[str], typed: bool) -> Callable[[str], Hashable]:
    shown = {text: _unescaped(text) for text in dict.fromkeys(texts)}
    decode = label_from_text if typed else integer_in if all_integers(shown.values()) else str
    return {text: decode(label) for text, label in shown.items()}.__getitem__


def _number(text: str, what: str, place: str) -> float:
    try:
        return float(Fraction(text) if re.fullmatch(r"\s*\d{1,15}/\d{1,15}\s*", text) else text)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"At {place}, the {what} {text!r} is not a number such as 0.25 or 1/4.") from None
