"""A model's states as a picture and as table rows, with what a policy does in them where there is one."""

import heapq
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pacframe import END, Model
from pacframe.arrays import Floats
from pacframe.display import percentage
from pacframe_report.drawing import MAX_NODES, Edge, Node, Picture, clipped, draw, shown

# Under this many steps, a chance is not known to within about ±0.2. It only marks states; no bound uses it.
THIN = 30
_SEARCHED_STATES = 20_000
_LISTED_OUTCOMES = 4
_LISTED_HISTORY = 6
_DRAWN_OUTCOMES = 12
_DRAWN_ACTIONS = 6


class StateView:
    def __init__(self, model: Model, plays: Floats | None = None) -> None:
        """`plays` says how often a policy takes each action in each state."""
        self.model, self.plays, self._outcomes = model, plays, model.outcomes
        self._time = np.zeros(len(model.states)) if plays is None else plays.sum(axis=1)
        self.learned_memory = model.memory is not None and not model.memory.is_markov

    def name(self, state: int) -> str:
        return "end" if state == END else "q" * self.learned_memory + shown(self.model.states[state])

    def action(self, code: int) -> str:
        return shown(self.model.actions[code])

    def _seen(self, outcome: int) -> str:
        return shown(self.model.observations[self._outcomes.observation[outcome]])

    def _choices(self, state: int) -> list[int]:
        """The policy's actions here, the most played first; without a policy, the model's."""
        if self.plays is None:
            return list(map(int, np.flatnonzero(self.model.available[state])[:_DRAWN_ACTIONS]))
        ranked = np.argsort(-self.plays[state], kind="stable")[:_DRAWN_ACTIONS]
        return list(map(int, ranked[self.plays[state, ranked] > 0]))

    def _likeliest(self, state: int, action: int) -> list[int]:
        """A learned model's stand-in for a state without data is no outcome."""
        if self.model.visits is not None and not self.model.visits[state, action]:
            return []
        first, last = self._outcomes.offsets[state * len(self.model.actions) + action :][:2]
        return list(map(int, first + np.argsort(-self._outcomes.probability[first:last], kind="stable")))

    def _outcome_text(self, outcome: int, clip: bool = False) -> str:
        outcomes = self._outcomes
        seen, reward, successor = self._seen(outcome), outcomes.reward[outcome], outcomes.successor[outcome]
        chance = percentage(outcomes.probability[outcome]) + (
            f" ({reward:+.{3 if abs(reward) < 999 else 6}g})" if reward else ""
        )
        return chance if seen == self.name(successor) else f"{clipped(seen) if clip else seen} {chance}"

    def _edges(self, state: int) -> Iterator[Edge]:
        for action in self._choices(state):
            share = 1.0 if self.plays is None else self.plays[state, action] / self._time[state]
            named = self.plays is None or action != self._choices(state)[0]
            for outcome in self._likeliest(state, action)[:_DRAWN_OUTCOMES]:
                text = f"▸ {clipped(self.action(action))}: " * named + self._outcome_text(outcome, clip=True)
                weight = float(share * self._outcomes.probability[outcome])
                yield Edge(state, int(self._outcomes.successor[outcome]), text, weight)

    def _node(self, state: int) -> Node:
        if self.plays is None:
            return Node((self.name(state),))
        main, *others = self._choices(state)
        thin = self.model.visits is not None and self.model.visits[state, main] < THIN
        lines = self.name(state), f"▸ {self.action(main)}" + " *" * bool(others)
        return Node(lines, main, bool(thin), float(self._time[state]))

    def picture(self) -> Picture:
        """It grows from the start by time spent."""
        starts = self.model.start.successor.tolist()
        queue = sorted((-self._time[state], 0, state) for state in set(starts))
        nodes: dict[int, Node] = {}
        edges: list[Edge] = []
        while queue and len(nodes) < (MAX_NODES // 2 if self.plays is None else MAX_NODES):
            *_, state = heapq.heappop(queue)
            if state == END or state in nodes or (self.plays is not None and not self._time[state]):
                continue
            nodes[state] = self._node(state)
            for edge in self._edges(state):
                edges.append(edge)
                heapq.heappush(queue, (-self._time[edge.head], len(edges), edge.head))
        return draw(nodes, edges, starts)

    @cached_property
    def _ways_in(self) -> dict[int, tuple[int, int] | None]:
        """For the states nearest the start, the state and the outcome before them on a shortest history."""
        offsets, successor = self._outcomes.offsets[:: len(self.model.actions)], self._outcomes.successor
        ways: dict[int, tuple[int, int] | None] = dict.fromkeys(self.model.start.successor.tolist())
        queue = list(ways)
        for state in islice(queue, _SEARCHED_STATES):
            for outcome, head in enumerate(
                successor[offsets[state] : offsets[state + 1]].tolist(), offsets[state]
            ):
                if head >= 0 and head not in ways:
                    ways[head] = state, outcome
                    queue.append(head)
        return ways

    def _history(self, state: int) -> str:
        if state not in self._ways_in:
            return ""
        steps: list[str] = []
        while (way := self._ways_in[state]) is not None and len(steps) < _LISTED_HISTORY:
            state, outcome = way
            row = int(np.searchsorted(self._outcomes.offsets, outcome, side="right")) - 1
            steps.append(f"{self.action(row % len(self.model.actions))} → {clipped(self._seen(outcome))}")
        start = self.model.start
        first = "…" if way else shown(self.model.observations[start.observation[start.successor == state][0]])
        return ", ".join([first, *reversed(steps)])

    def rows(self, limit: int) -> Iterator[dict[str, Any]]:
        """The states in which most time is spent come first."""
        for state in np.argsort(-self._time, kind="stable")[:limit].tolist():
            choices = self._choices(state)
            yield {
                "name": self.name(state),
                "history": self._history(state) if self.learned_memory else None,
                "time": self._time[state],
                "data": None if self.model.visits is None else self.model.visits[state],
                "choices": [self._choice(state, action) for action in choices],
            }

    def _choice(self, state: int, action: int) -> dict[str, Any]:
        outcomes = self._likeliest(state, action)
        return {
            "code": action,
            "action": self.action(action),
            "share": None if self.plays is None else self.plays[state, action] / self._time[state],
            "outcomes": [
                (self._outcome_text(at), self.name(self._outcomes.successor[at]))
                for at in outcomes[:_LISTED_OUTCOMES]
            ],
            "more": max(0, len(outcomes) - _LISTED_OUTCOMES),
        }
