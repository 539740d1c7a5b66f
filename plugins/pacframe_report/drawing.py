"""Lays a small graph out with Graphviz."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import pygraphviz
from markupsafe import Markup

from pacframe import END
from pacframe.files.cells import label_to_text
from pacframe.files.graphviz import captured_messages, dot_string
from pacframe.labels import freeze

MAX_NODES = 30
# The most nodes and edges of each try, until a picture fits the page; the table below it has the rest.
_SIZES = (MAX_NODES, 75), (MAX_NODES, 40), (20, 30), (15, 24), (12, 18), (8, 12), (5, 7)
_LINES_ON_AN_EDGE = 3
_LONGEST_LABEL = 30
_PAGE_WIDTH, _PAGE_HEIGHT, _SCREEN_HEIGHT = 990, 1200, 760
PALETTE = "#cfe3f7", "#fde0c2", "#d3ecd0", "#ead9f3", "#fbf1b8", "#f9d3d8", "#cdeeee", "#e6dfd1"
_STYLE = """
graph [bgcolor=transparent, nodesep=0.22, ranksep=0.3, pad=0.1, nslimit=4, mclimit=0.5];
node [shape=box, style="rounded,filled", fillcolor="#f1f3f5", color="#55606c"];
node [fontname=Helvetica, fontsize=12];
edge [color="#7c8794", fontcolor="#39424d", fontname=Helvetica, fontsize=10, arrowsize=0.7];
"""


class Node(NamedTuple):
    lines: tuple[str, ...]
    colour: int | None = None  # an action's code
    thin: bool = False
    time: float = 1.0  # spent here; it ranks the edges that leave


class Edge(NamedTuple):
    tail: int
    head: int  # or END
    text: str
    weight: float = 1.0


class Picture(NamedTuple):
    svg: Markup
    drawn: int  # nodes
    whole: bool  # whether it has every node and edge


def shown(label: object) -> str:
    """A label for the eye. Text that could pass for a number is quoted, so 7 and "7" still differ."""
    frozen = freeze(label)
    return f"({', '.join(map(shown, frozen))})" if isinstance(frozen, tuple) else label_to_text(frozen)


def clipped(text: str) -> str:
    """Long labels often differ only at one end, so the middle goes."""
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def draw(nodes: Mapping[int, Node], edges: Iterable[Edge], starts: Sequence[int]) -> Picture:
    """As many of the first nodes, and of their busiest edges, as fit the page."""
    bundles: dict[tuple[int, int], list[Edge]] = defaultdict(list)
    for edge in sorted(edges, key=lambda edge: -edge.weight * nodes[edge.tail].time):
        bundles[edge.tail, edge.head].append(edge)
    for most_nodes, most_edges in _SIZES:
        part = dict(islice(nodes.items(), most_nodes))
        kept = _edges_within(part, bundles)[:most_edges]
        svg, fits = _laid_out(_statements(part, {ends: bundles[ends] for ends in kept}, starts))
        if fits:
            break
    return Picture(svg, len(part), len(part) == len(nodes) and len(kept) == len(bundles))


def _edges_within(nodes: Mapping[int, Node], edges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    inside = [(tail, head) for tail, head in edges if tail in nodes and (head in nodes or head == END)]
    # Each node keeps its strongest way in from an earlier one, so that none floats free.
    rank = {node: at for at, node in enumerate(nodes)}
    ways_in = {
        head: (tail, head) for tail, head in reversed(inside) if rank[tail] < rank.get(head, len(rank))
    }
    return list(dict.fromkeys([*ways_in.values(), *inside]))


def _statements(
    nodes: Mapping[int, Node], bundles: Mapping[tuple[int, int], list[Edge]], starts: Sequence[int]
) -> str:
    statements = []
    for code, node in nodes.items():
        label = dot_string("\n".join(map(clipped, node.lines)))
        fill = "" if node.colour is None else f', fillcolor="{PALETTE[node.colour % len(PALETTE)]}"'
        border = ', color="#c2410c", penwidth=2, style="rounded,filled,dashed"' * node.thin
        statements.append(f"{code} [label={label}{fill}{border}]")
    if any(head == END for _, head in bundles):
        statements.append(
            f'{END} [label=end, shape=doublecircle, margin=0.02, fontsize=10, fillcolor="white"]'
        )
    statements.append('start [label=start, shape=plaintext, style="", width=0, fontsize=10]')
    starts = [code for code in dict.fromkeys(starts) if code in nodes]
    statements += [f"start -> {code}" for code in starts]
    # Edges point away from the start for the layout, or Graphviz would unroll a cycle into one long row.
    # rank=same would do that too, but labelled edges within a rank can make it abort.
    order = _by_distance(starts, list(bundles)) | {END: len(nodes)}
    for (tail, head), bundle in bundles.items():
        lines = [edge.text for edge in bundle[:_LINES_ON_AN_EDGE]] + ["…"] * (len(bundle) > _LINES_ON_AN_EDGE)
        width = 0.6 + 1.2 * min(1.0, sum(edge.weight for edge in bundle))
        label = dot_string("\n".join(lines))
        ends = (
            f"{head} -> {tail} [dir=back,"
            if order.get(head, 0) < order.get(tail, 0)
            else f"{tail} -> {head} ["
        )
        statements.append(f"{ends} label={label}, penwidth={width:.2f}]")
    return ";".join(statements)


def _by_distance(starts: list[int], edges: list[tuple[int, int]]) -> dict[int, int]:
    queue = list(starts)
    for node in queue:
        queue += [head for tail, head in edges if tail == node and head not in queue]
    return {node: at for at, node in enumerate(queue)}


def _laid_out(statements: str) -> tuple[Markup, bool]:
    """The SVG, and whether it fits the page: left to right if that does, and else the better way."""
    pictures = []
    for direction in ("LR", "TB"):
        source = f"digraph automaton {{rankdir={direction};{_STYLE}{statements}}}"
        with captured_messages():
            svg = pygraphviz.AGraph().from_string(source).draw(format="svg", prog="dot").decode()
        width, height = map(int, re.findall(r'<svg width="(\d+)pt" height="(\d+)pt"', svg)[0])
        overflow = max(width / _PAGE_WIDTH, height / _PAGE_HEIGHT)
        pictures.append((overflow, width, height, svg))
        if overflow <= 1:
            break
    overflow, width, height, svg = min(pictures)
    # It may shrink to a pixel a point, which leaves its text legible; past that, it scrolls.
    style = f"min-width: {width}px; max-height: {max(height, _SCREEN_HEIGHT)}px"
    return inline(svg.replace("<svg ", f'<svg style="{style}" ', 1)), overflow <= 1


def inline(svg: str) -> Markup:
    """An SVG file as an element of a page. Graphviz and Matplotlib have escaped its text."""
    return Markup(svg[svg.index("<svg") :])
