"""Cassandra's .pomdp format, in which a later entry replaces an earlier one and `*` stands for all."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from pacframe import InputError, Labels, Model, Transition
from pacframe.building.arrays import check_sums
from pacframe.files.documents import read_text
from pacframe.limits import MAX_ACTIONS, MAX_OBSERVATIONS, check_limit
from pacframe_formats.models.pomdp_tokens import Tokens

# A few wildcards can stand for billions of entries.
MAX_ENTRIES = 5_000_000
MAX_POMDP_BYTES = 50_000_000
_AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}
_ALL = -1
Row = dict[int, float]  # the entries that are not 0


def read_pomdp(path: Path) -> Model:
    file = _File(Tokens(read_text(path, MAX_POMDP_BYTES)))
    file.parse()
    return file.model()


class _File:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._names: dict[str, Labels] = {}
        self._sign = 1.0
        self._start: Row | None = None
        self._rows: dict[str, dict[tuple[int, int], Row]] = {"T": {}, "O": {}}
        # Rewards are never expanded: each rule is kept with its wildcards, and with its rank in the file.
        self._rewards: dict[tuple[int, ...], tuple[int, float]] = {}
        self._entries = 0

    def parse(self) -> None:
        tokens = self._tokens
        while tokens.peek():
            known, word = tokens.at_section(), tokens.take("a section")
            mode = tokens.take("a colon") if known and word == "start" and tokens.peek() != ":" else None
            if not (known and tokens.skip(":")):
                raise tokens.error(f"{word!r} stands where a section such as states: or T: should begin")
            if word in _AXES:
                self._entry(word)
            elif word == "start":
                self._start = self._start_row(mode)
            elif word == "discount":
                tokens.number(probability=True)  # the objective is the caller's to give
            elif word == "values":
                if (kind := tokens.take("reward or cost")) not in ("reward", "cost"):
                    raise tokens.error(f"values must be reward or cost, not {kind!r}")
                self._sign = 1.0 if kind == "reward" else -1.0
            else:
                self._declare(word)

    def _declare(self, axis: str) -> None:
        words = self._tokens.section()
        numbered = len(words) == 1 and words[0].isdecimal()
        size = self._tokens.number(words[0]) if numbered else len(words)
        check_limit(size, MAX_ACTIONS if axis == "actions" else MAX_OBSERVATIONS, axis)
        if not size or axis in self._names or len(set(words)) < len(words):
            raise self._tokens.error(f"{axis} must be given once, as a count or as distinct names")
        self._names[axis] = Labels(range(int(size)) if numbered else words)

    def _size(self, axis: str) -> int:
        if axis not in self._names:
            raise self._tokens.error(f"the {axis} have not been declared")
        return len(self._names[axis])

    def _index(self, axis: str, word: str) -> int:
        size = self._size(axis)
        code = self._names[axis].code(word)
        if code < 0 and word != "*":
            if not (word.isdecimal() and float(word) < size):
                raise self._tokens.error(f"{word!r} is none of the {axis}")
            return int(float(word))
        return _ALL if code < 0 else code

    def _each(self, axis: str, index: int) -> Sequence[int]:
        return range(self._size(axis)) if index == _ALL else (index,)

    def _spend(self, entries: int) -> None:
        self._entries += entries
        check_limit(self._entries, MAX_ENTRIES, "entries, with wildcards written out,")

    def _start_row(self, mode: str | None) -> Row:
        words, states = self._tokens.section(), self._size("states")
        if mode is None and words == ["uniform"]:
            return _uniform(range(states))
        named = len(words) == 1 and (self._names["states"].code(words[0]) >= 0 or words == ["0"])
        if mode is None and len(words) == states and not named:
            return _sparse([self._tokens.number(word, probability=True) for word in words])
        if mode is None and len(words) != 1:
            raise self._tokens.error(f"start needs one state or {states} probabilities, not {len(words)}")
        listed = {state for word in set(words) for state in self._each("states", self._index("states", word))}
        return _uniform([state for state in range(states) if (state in listed) != (mode == "exclude")])

    def _entry(self, table: str) -> None:
        tokens, axes = self._tokens, _AXES[table]
        given: list[int] = []
        while len(given) < len(axes) and (not given or tokens.skip(":")):
            given.append(self._index(axes[len(given)], tokens.take("a name")))
        if table == "R":
            for rest in product(*(range(self._size(axis)) for axis in axes[len(given) :])):
                self._spend(1)
                self._rewards[*given, *rest] = self._entries, tokens.number()
            return
        rows, actions, width = self._rows[table], self._each("actions", given[0]), self._size(axes[2])
        states = self._each("states", given[1] if len(given) > 1 else _ALL)
        if len(given) == 3 and given[2] != _ALL:
            chance = tokens.number(probability=True)
            self._spend(len(actions) * len(states))
            for pair in product(actions, states):
                rows.setdefault(pair, {})[given[2]] = chance
            return
        identity = len(given) == 1 and width == len(states) and tokens.skip("identity")
        shared = None if identity else self._shared_row(table, len(given), width)
        for state in states:
            row = {state: 1.0} if identity else self._listed_row(width) if shared is None else shared
            self._spend(len(actions) * max(1, len(row)))
            rows.update({(action, state): row.copy() for action in actions})

    def _shared_row(self, table: str, given: int, width: int) -> Row | None:
        """None where a matrix follows."""
        if given == 3:
            chance = self._tokens.number(probability=True)
            return dict.fromkeys(range(width), chance) if chance else {}
        if self._tokens.skip("uniform"):
            return _uniform(range(width))
        if table == "T" and self._tokens.skip("reset"):
            return self._start or _uniform(range(width))
        return self._listed_row(width) if given == 2 else None

    def _listed_row(self, width: int) -> Row:
        return _sparse([self._tokens.number(probability=True) for _ in range(width)])

    def _normalise(self, table: str) -> None:
        """Each row is checked alone, so that an error names it and not a product of two."""
        actions, states, rows = self._names["actions"], self._names["states"], self._rows[table]
        for action, state in product(range(len(actions)), range(len(states))):
            row = rows.get((action, state), {})
            if (total := math.fsum(row.values())) != 1:
                place = f"{table}: {actions[action]} : {states[state]}"
                check_sums(np.array([total]), lambda _: place)  # noqa: B023 (called at once)
            rows[action, state] = {at: chance / total for at, chance in row.items() if chance}

    def model(self) -> Model:
        if missing := [axis for axis in _AXES["O"] if axis not in self._names]:
            raise InputError(f"The file has no {missing[0]}: line.")
        actions, states, observations = (self._names[axis] for axis in _AXES["O"])
        self._normalise("T")
        self._normalise("O")
        moves, sights = self._rows["T"], self._rows["O"]
        count = sum(len(sights[action, to]) for (action, _), row in moves.items() for to in row)
        check_limit(count, MAX_ENTRIES, "outcomes")
        patterns = {tuple(index == _ALL for index in rule) for rule in self._rewards}

        def reward(*outcome: int) -> float:
            rules = (
                tuple(_ALL if wild else at for wild, at in zip(p, outcome, strict=True)) for p in patterns
            )
            return (
                self._sign * max((self._rewards.get(rule, (0, 0.0)) for rule in rules), default=(0, 0.0))[1]
                + 0.0
            )

        def transitions() -> Iterator[Transition]:
            for (action, state), row in sorted(moves.items()):
                for to, chance in sorted(row.items()):
                    for seen, likelihood in sorted(sights[action, to].items()):
                        labels = states[state], actions[action], observations[seen]
                        yield Transition(
                            *labels, reward(action, state, to, seen), chance * likelihood, states[to]
                        )

        # The format has no observation before the first action, and no name in it can hold a space.
        first = "start" if observations.code("start") < 0 else "the start"
        start = _uniform(range(len(states))) if self._start is None else self._start
        return Model.from_transitions(
            transitions(),
            [(states[state], first, chance) for state, chance in start.items()],
            states=states,
            actions=actions,
            observations=observations,
            partially_observable=True,
        )


def _uniform(indices: Sequence[int]) -> Row:
    return {index: 1 / len(indices) for index in indices}


def _sparse(chances: list[float]) -> Row:
    return {index: chance for index, chance in enumerate(chances) if chance}
