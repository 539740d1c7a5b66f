"""A policy on its own: what it plays in each state of its memory, and how that memory moves."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pacframe import ANY, RANDOM, Policy
from pacframe.arrays import Ints
from pacframe_report.drawing import MAX_NODES, Edge, Node, clipped, draw, shown

_LISTED = 4


def policy_facts(policy: Policy, limit: int) -> dict[str, Any]:
    automaton = policy.automaton
    facts = {
        "policy": policy,
        "rows": [
            (
                _name(policy, state),
                _schedule(policy, state),
                *(_leading_to(policy, state, table) for table in (automaton.initial, automaton.default)),
            )
            for state in range(min(limit, automaton.size))
        ],
        "fallback": _action(policy, policy.fallback),
    }
    if automaton.is_markov or not len(automaton.edges):
        return facts
    starts = [state for state in dict.fromkeys(automaton.initial.tolist()) if state >= 0]
    queue, edges = starts[: MAX_NODES // 2], []
    for state in queue:
        for edge in _edges(policy, state):
            edges.append(edge)
            if edge.head not in queue and len(queue) < MAX_NODES // 2:
                queue.append(edge.head)
    nodes = {
        state: Node((_name(policy, state), f"▸ {_schedule(policy, state)}"), int(policy.table[0, state]))
        for state in queue
    }
    return facts | {"picture": draw(nodes, edges, starts * (len(starts) == 1))}


def _name(policy: Policy, state: int) -> str:
    return shown(policy.automaton.observations[state]) if policy.automaton.is_markov else f"q{state}"


def _action(policy: Policy, code: int) -> str:
    return "a random action" if code == RANDOM else shown(policy.automaton.actions[code])


def _leading_to(policy: Policy, state: int, table: Ints) -> str:
    codes = np.flatnonzero(table == state).tolist()
    names = [shown(policy.automaton.observations[code]) for code in codes[:_LISTED]]
    return ", ".join(names + ["…"] * (len(codes) > _LISTED))


def _schedule(policy: Policy, state: int) -> str:
    actions = policy.table[:, state]
    changes = 1 + np.flatnonzero(np.diff(actions))
    later = [f"from step {policy.starts[at]:,} {_action(policy, actions[at])}" for at in changes[:_LISTED]]
    return "; ".join([_action(policy, actions[0]), *later, *["…"] * (len(changes) > _LISTED)])


def _edges(policy: Policy, state: int) -> Iterator[Edge]:
    """Those that the policy's own actions can take."""
    automaton, played = policy.automaton, set(policy.table[:, state].tolist())
    for _, action, seen, paid, target in automaton.edges[automaton.edges[:, 0] == state].tolist():
        if target >= 0 and (action == ANY or action in played):
            text = clipped(shown(automaton.observations[seen]))
            if action != ANY and len(played) > 1:
                text = f"{clipped(_action(policy, action))} → {text}"
            if paid != ANY and len(cuts := automaton.reward_cuts):
                text += f", reward > {cuts[paid - 1]:.3g}" if paid else f", reward ≤ {cuts[0]:.3g}"
            yield Edge(state, target, text, 0.3)
