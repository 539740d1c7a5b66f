"""Probabilistic deterministic finite automata (Ronca and De Giacomo, Sections 2 and 4)."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from attrs import field, frozen

from pacframe import InputError, Labels, Model, Transition
from pacframe.arrays import Floats, Ints, as_codes, as_floats
from pacframe.labels import as_labels, freeze
from pacframe.limits import MAX_HISTORY_STEPS, MAX_PAIRS, check_limit
from pacframe.task import number_between, whole_number
from pacframe_automata.adact import adact
from pacframe_automata.strings import FIRST_SYMBOL, STOP, Strings

_SUM_TOLERANCE = 1e-9


@frozen(eq=False, slots=False, repr=False)
class Pdfa:
    """State q stops with probability `stop[q]`, or emits symbol σ and moves to `target[q, σ]`.

    State 0 is the initial one, and σ is a position in `alphabet`.
    """

    states: Labels = field(converter=as_labels)
    alphabet: Labels = field(converter=as_labels)
    target: Ints = field(converter=as_codes)  # τ
    emission: Floats = field(converter=as_floats)  # λ
    stop: Floats = field(converter=as_floats)  # λ(q, ζ)

    @classmethod
    def from_edges(cls, initial: Any, edges: Mapping[tuple[Any, Any], tuple[float, Any]]) -> Pdfa:
        """From {(state, symbol): (probability, next state)}. A state stops with the probability left over."""
        named = [freeze(state) for (source, _), (_, to) in edges.items() for state in (source, to)]
        states = Labels([freeze(initial)]).extended(named)
        alphabet = Labels().extended(freeze(symbol) for _, symbol in edges)
        check_limit(len(states) * len(alphabet), MAX_PAIRS, "(state, symbol) pairs")
        emission = np.zeros((len(states), len(alphabet)))
        target = np.zeros(emission.shape, np.int32)
        for (source, symbol), (probability, to) in edges.items():
            if not 0 <= probability <= 1:
                raise InputError(
                    f"At state {source!r}, symbol {symbol!r}, {probability!r} is no probability."
                )
            edge = states.code(source), alphabet.code(symbol)
            emission[edge], target[edge] = probability, states.code(to)
        stop = 1 - emission.sum(axis=1)
        if stop.min() < -_SUM_TOLERANCE:
            worst = int(stop.argmin())
            raise InputError(f"The probabilities of state {states[worst]!r} sum to {1 - stop[worst]:g}.")
        return cls(states, alphabet, target, emission, stop.clip(min=0))

    def __repr__(self) -> str:
        return f"Pdfa({len(self.states):,} states, {len(self.alphabet):,} symbols)"

    def edges(self) -> dict[tuple[Any, Any], tuple[float, Any]]:
        """As `from_edges` takes them."""
        return {
            (self.states[q], self.alphabet[code]): (
                float(self.emission[q, code]),
                self.states[self.target[q, code]],
            )
            for q, code in np.argwhere(self.emission > 0).tolist()
        }

    def prefix_probability(self, prefix: Iterable[Any], state: int = 0) -> float:
        """λ(q, x): the chance that a string begins like this."""
        return self._read(prefix, state)[0]

    def probability(self, string: Iterable[Any], state: int = 0) -> float:
        """λ(q, xζ): the chance of exactly this string."""
        chance, state = self._read(string, state)
        return chance * float(self.stop[state])

    def _read(self, string: Iterable[Any], state: int) -> tuple[float, int]:
        chance = 1.0
        for symbol in string:
            if (code := self.alphabet.code(symbol)) < 0:
                return 0.0, state
            chance, state = chance * float(self.emission[state, code]), int(self.target[state, code])
        return chance, state

    @cached_property
    def _cumulative(self) -> Floats:
        """State q's chances, stop last, laid end to end over [q, q + 1]."""
        sums = np.column_stack([self.emission, self.stop]).cumsum(axis=1)
        return as_floats((sums / sums[:, -1:] + np.arange(len(sums))[:, np.newaxis]).ravel())

    def sample(self, count: int, seed: int = 0) -> list[tuple[Any, ...]]:
        self._check_that_strings_end()
        random, count = np.random.default_rng(seed), whole_number("count", count)
        string, state = np.arange(count), np.zeros(count, np.int64)
        owners, codes, total = [], [], 0
        while len(string):
            draws = np.minimum(state + random.random(len(state)), np.nextafter(state + 1.0, 0))
            code = np.searchsorted(self._cumulative, draws, side="right") % (len(self.alphabet) + 1)
            string, state, code = (column[code < len(self.alphabet)] for column in (string, state, code))
            state = self.target[state, code]
            owners.append(string)
            codes.append(code)
            check_limit(total := total + len(code), MAX_HISTORY_STEPS, "sampled symbols")
        owner = np.concatenate(owners)
        order, ends = np.argsort(owner, kind="stable"), np.bincount(owner, minlength=count).cumsum().tolist()
        text = [self.alphabet.items[code] for code in np.concatenate(codes)[order].tolist()]
        return [tuple(text[begin:end]) for begin, end in zip([0, *ends], ends, strict=False)]

    def _check_that_strings_end(self) -> None:
        """Condition (iii) of the definition."""
        source, code = np.nonzero(self.emission)
        ends = self.stop > _SUM_TOLERANCE
        while (gained := source[ends[self.target[source, code]] & ~ends[source]]).size:
            ends[gained] = True
        if not ends.all():
            raise InputError(f"A string that reaches state {self.states[int(ends.argmin())]!r} never ends.")


def learn_pdfa(strings: Iterable[Iterable[Hashable]], max_states: int, delta: float = 0.05) -> Pdfa:
    """AdaCT on plain strings. Probabilities are frequencies over every visit to a state."""
    sample, alphabet = Strings.of(strings)
    if not len(sample.starts):
        raise InputError("There are no strings to learn from.")
    graph = adact(whole_number("max_states", max_states), number_between("delta", delta, 0, 1), sample)
    source, code, to, taken = graph.edges.T
    chances, target = np.zeros((2, graph.size, len(sample.kinds)))
    chances[source, code], target[source, code] = taken, to
    chances /= chances.sum(axis=1, keepdims=True)
    symbols = slice(FIRST_SYMBOL, None)
    return Pdfa(range(graph.size), alphabet, target[:, symbols], chances[:, symbols], chances[:, STOP])


def exploration_pdfa(model: Model, p: float) -> Pdfa:
    """The process under π_p, over the symbols (action, observation, reward); states keep their codes.

    Termination leads to the state "end". Where the first observation varies, the state "begin" emits it, as
    (None, observation, 0.0).
    """
    _ = model.automaton  # refuses a POMDP
    p, outcomes, start = number_between("p", p, 0, 1), model.outcomes, model.start
    state, action = np.divmod(outcomes.rows, len(model.actions))
    chance = (1 - p) / model.available.sum(axis=1)[state] * outcomes.probability
    columns = state, action, outcomes.observation, outcomes.reward, chance, outcomes.successor
    rows = [
        (q, (model.actions[a], model.observations[s], r), weight, "end" if to < 0 else to)
        for q, a, s, r, weight, to in zip(*(column.tolist() for column in columns), strict=True)
    ]
    varies = len(start.probability) > 1
    if varies:
        firsts = zip(start.observation, start.probability, start.successor.tolist(), strict=True)
        rows += [("begin", (None, model.observations[s], 0.0), weight, to) for s, weight, to in firsts]
    edges: dict[tuple[Any, Any], tuple[float, Any]] = {}
    for source, symbol, weight, to in rows:
        earlier, other = edges.get(key := (source, freeze(symbol)), (0.0, to))
        if other != to:
            raise InputError(f"The outcome {symbol!r} may end the episode or not, so it is no PDFA's symbol.")
        edges[key] = min(1.0, earlier + weight), to
    return Pdfa.from_edges("begin" if varies else int(start.successor[0]), edges)


def induced_mdp(pdfa: Pdfa, first_observation: Any = "start") -> Model:
    """Algorithm 1, line 13, for symbols (action, observation, reward).

    Each (state, action) row is normalised, since the factor |A|/(1 − p) does that only for exact chances.
    """
    edges = pdfa.edges()
    if not all(isinstance(symbol, tuple) and len(symbol) == 3 for symbol in pdfa.alphabet):
        raise InputError("An MDP is induced only by symbols of the form (action, observation, reward).")
    totals: dict[tuple[Any, Any], float] = {}
    for (state, (action, _, _)), (chance, _) in edges.items():
        totals[state, action] = totals.get((state, action), 0.0) + chance
    acting = {state for state, _ in totals}

    def rows(begins: bool) -> Iterator[Transition]:
        for (state, (action, seen, reward)), (chance, to) in edges.items():
            if (action is None) == begins:
                yield Transition(
                    state, action, seen, reward, chance / totals[state, action], to if to in acting else None
                )

    start = [(row.successor, row.observation, row.probability) for row in rows(begins=True)]
    return Model.from_transitions(rows(begins=False), start or [(pdfa.states[0], first_observation, 1.0)])
