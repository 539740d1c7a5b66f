"""A model's minimal transducer, and whether two models have the same automaton."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
from attrs import evolve
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from pacframe import END, InputError, Labels, Model, Outcomes
from pacframe.arrays import Floats, Ints, offsets_of, segment_indices
from pacframe.labels import freeze

_DIGITS = 10  # probabilities that agree this far are equal: 1 − 0.7 is not exactly 0.3


def minimal_transducer(model: Model) -> Model:
    """The same process with only its reachable states, and one for each class that no trace tells apart.

    A state keeps the label of its class's first member. Each row's outcomes are distinct and sorted.
    """
    actions = len(model.actions)
    outcomes, start = (_merged(model, each) for each in (model.outcomes, model.start))
    source, going_on = outcomes.rows // actions, outcomes.successor >= 0
    shape = (len(model.states),) * 2
    graph = csr_array((np.ones(going_on.sum()), (source[going_on], outcomes.successor[going_on])), shape)
    reachable = np.flatnonzero(np.isfinite(dijkstra(graph, indices=start.successor, min_only=True)))

    block = _blocks(outcomes, actions, reachable, graph.T.tocsr())
    kept = np.sort(reachable[np.unique(block[reachable], return_index=True)[1]])
    number = np.full(len(block) + 1, END)
    number[block[kept]] = np.arange(len(kept))
    number = np.append(number[block], END)
    chosen, offsets = segment_indices(
        outcomes.offsets, (kept[:, np.newaxis] * actions + range(actions)).ravel()
    )
    columns = outcomes.probability, number[outcomes.successor], outcomes.observation, outcomes.reward
    return evolve(
        model,
        states=Labels(model.states[state] for state in kept.tolist()),
        dynamics=Outcomes(offsets, *(column[chosen] for column in columns)),
        start=evolve(start, successor=number[start.successor]),
        memory=None,
        visits=None,
    )


def _merged(model: Model, outcomes: Outcomes) -> Outcomes:
    columns = outcomes.rows, outcomes.observation, outcomes.reward, outcomes.successor
    possible = np.flatnonzero(outcomes.probability > 0)
    order = possible[np.lexsort([column[possible] for column in columns[::-1]])]
    row, seen, reward, successor = (column[order] for column in columns)
    alike = (np.diff(row) == 0) & (np.diff(seen) == 0) & (np.diff(reward) == 0)
    if (forks := np.flatnonzero(alike & (np.diff(successor) != 0) & (successor[:-1] >= 0))).size:
        raise InputError(
            f"The observation {model.observations[seen[forks[0]]]!r} can lead to either of two states, so "
            "this model is a POMDP and has no transducer."
        )
    heads = np.flatnonzero(np.append(True, ~alike | (np.diff(successor) != 0)))
    offsets = offsets_of(np.bincount(row[heads], minlength=len(outcomes.offsets) - 1))
    probability = np.add.reduceat(outcomes.probability[order], heads)
    return Outcomes(offsets, probability, successor[heads], seen[heads], reward[heads] + 0.0)


def _rounded(values: Floats) -> Floats:
    mantissa, exponent = np.frexp(values)
    return np.asarray(np.ldexp(mantissa.round(_DIGITS), exponent))


def _blocks(outcomes: Outcomes, actions: int, reachable: Ints, predecessors: Any) -> Ints:
    """Refines the partition by outputs. A block's largest part keeps its number, as in Hopcroft's."""
    bounds, successor = outcomes.offsets[::actions].tolist(), outcomes.successor
    symbols = outcomes.rows % actions, outcomes.observation, outcomes.reward, successor < 0
    outputs = np.column_stack([*symbols, _rounded(outcomes.probability)])
    by_output: dict[bytes, set[int]] = defaultdict(set)
    for state in reachable.tolist():
        by_output[outputs[bounds[state] : bounds[state + 1]].tobytes()].add(state)
    members = list(by_output.values())
    block = np.full(len(bounds), -1)  # the last entry serves END
    for number, states in enumerate(members):
        block[list(states)] = number

    doubtful = set(reachable.tolist())
    while doubtful:
        splits: dict[int, dict[bytes, set[int]]] = defaultdict(lambda: defaultdict(set))
        for state in doubtful:
            if block[state] >= 0 and len(members[block[state]]) > 1:
                splits[block[state]][block[successor[bounds[state] : bounds[state + 1]]].tobytes()].add(state)
        doubtful = set()
        for number, parts in splits.items():
            members[number].difference_update(*parts.values())
            *smaller, members[number] = sorted([members[number], *parts.values()], key=len)
            for states in filter(None, smaller):
                block[list(states)] = len(members)
                members.append(states)
                for state in states:
                    begin, end = predecessors.indptr[state : state + 2]
                    doubtful.update(predecessors.indices[begin:end].tolist())
    return block[:-1]


def isomorphism(model: Model, other: Model) -> dict[Any, Any] | None:
    """The bijection between their reachable states' labels that preserves every transition, or None.

    This is Definition 9 without its probabilities: paired states have the same (action, observation, reward)
    outcomes, which lead to paired states.
    """
    paired: dict[int, int] = {END: END}
    queue = [(_edges(model, None), _edges(other, None))]
    for own, theirs in queue:
        if own.keys() != theirs.keys():
            return None
        for symbol, state in own.items():
            if state not in paired:
                paired[state] = theirs[symbol]
                queue.append((_edges(model, state), _edges(other, theirs[symbol])))
            elif paired[state] != theirs[symbol]:
                return None
    if len(set(paired.values())) < len(paired):
        return None
    return {model.states[state]: other.states[image] for state, image in paired.items() if state != END}


def _edges(model: Model, state: int | None) -> dict[Hashable, int]:
    """A state's successors by labelled symbol; None is the start."""
    outcomes, actions = model.start if state is None else model.outcomes, len(model.actions)
    rows = {0: None} if state is None else dict(enumerate(model.actions, state * actions))
    edges = {}
    for row, action in rows.items():
        for index in range(outcomes.offsets[row], outcomes.offsets[row + 1]):
            seen, target = model.observations[outcomes.observation[index]], int(outcomes.successor[index])
            if outcomes.probability[index] > 0:
                edges[freeze((action, seen, outcomes.reward[index], target < 0))] = target
    return edges
