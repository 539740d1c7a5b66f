"""From a graph over the symbols a·s·r to the memory that a policy runs (Algorithm 1, line 16)."""

import numpy as np

from pacframe import ANY, LOST, Automaton, Episodes
from pacframe.arrays import Ints
from pacframe_automata.adact import Graph
from pacframe_automata.strings import Traces


def memory_of(graph: Graph, traces: Traces, episodes: Episodes) -> Automaton:
    """Follows the learned edge for what happened. The projection on observations fills the gaps.

    Edges that agree with the projection are left out, and states are numbered from the start, so that
    learning the same graph again gives an equal automaton, whose bounds go on tightening.
    """
    source, code, target, taken = graph.edges[graph.edges[:, 2] >= 0].T
    action, seen, paid, _ = traces.symbols[code].T
    roots = np.flatnonzero(graph.initial >= 0)
    number = _breadth_first(graph, source, target, np.lexsort((paid, action, seen, source)))
    source, target, begun = number[source], number[target], number[graph.initial[roots]]

    observations = len(episodes.observations)
    pairs, projected = _most_taken(source * observations + seen, target, taken)
    overrides = target != projected[np.searchsorted(pairs, source * observations + seen)]
    wildcard = np.full(len(pairs), ANY)
    edges = np.concatenate([
        np.column_stack([pairs // observations, wildcard, pairs % observations, wildcard, projected]),
        np.column_stack([source, action, seen, paid, target])[overrides],
    ])  # fmt: skip

    # An observation that is new to a state leads to the first state that it is known to lead to.
    default = np.full(observations, graph.size)
    np.minimum.at(default, np.append(seen, roots), np.append(target, begun))
    default[default == graph.size] = LOST
    initial = default.copy()
    initial[roots] = begun
    labels, cuts = (episodes.actions, episodes.observations), traces.reward_cuts if overrides.any() else ()
    return Automaton(max(1, graph.size), *labels, initial, default, np.unique(edges, axis=0), cuts)


def _breadth_first(graph: Graph, source: Ints, target: Ints, order: Ints) -> Ints:
    successors = np.split(target[order], np.searchsorted(source[order], np.arange(1, graph.size)))
    met = dict.fromkeys(graph.initial[graph.initial >= 0].tolist())
    for state in (queue := list(met)):
        new = dict.fromkeys(each for each in successors[state].tolist() if each not in met)
        queue += new
        met |= new
    return np.argsort(list(met | dict.fromkeys(range(graph.size))))


def _most_taken(keys: Ints, targets: Ints, taken: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, each with the target of its most taken edge."""
    order = np.lexsort((targets, -taken, keys))
    distinct, first = np.unique(keys[order], return_index=True)
    return distinct, targets[order[first]]
