"""An automaton's evidence, kept up to date as steps move between its states.

The evidence is the log-probability of the data and of the automaton itself:

- Each (state, action) draws outcomes from a Dirichlet prior of weight 1, centred on what the last observation
  alone predicts. Actions are never predicted, so the evidence is valid however they were chosen.
- An edge's target comes from two Chinese restaurants: first the state's other edges with that observation,
  then all the states that the observation leads to. Whatever edges share is therefore nearly free.

Both are exchangeable, so adding or removing one step changes the evidence by one predictive probability.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pacframe.arrays import Floats, Ints
from pacframe.jit import borrowing, inlined
from pacframe_memory.corpus import SEPARATOR, Corpus, Text

# State 0 comes before the first observation. It is never a target, so as a target 0 means "no edge".
_SIBLING_NOVELTY = 0.5


class Fit(NamedTuple):
    state: Ints  # before each symbol of the text
    target: Ints  # (states, symbols)
    counts: Ints  # (states, symbols)
    prior: Floats  # (states, symbols)
    totals: Ints  # (states, actions)
    entries: Ints  # (states, observations): from how many states this observation leads here
    entry_totals: Ints  # (observations,)
    incoming: Ints  # (states,): how many observations lead here; 0 for a state that is free
    kind: Ints  # (states,)

    @classmethod
    def empty(cls, corpus: Corpus, capacity: int) -> Fit:
        symbols, observations = len(corpus.text.action), len(corpus.episodes.observations)

        def zeros(*shape: int) -> Ints:
            return np.zeros(shape, np.int32)

        return cls(
            zeros(len(corpus.text.symbol)),
            zeros(capacity, symbols),
            zeros(capacity, symbols),
            np.zeros((capacity, symbols)),
            zeros(capacity, corpus.start_action + 1),
            zeros(capacity, observations),
            zeros(observations),
            zeros(capacity),
            zeros(capacity),
        )


@borrowing
def link(text: Text, fit: Fit, source: int, symbol: int, target: int, change: int, size: int) -> float:
    """Adds (`change` 1), removes (−1) or prices (0) an edge; returns its log-chance given the others."""
    seen, siblings, agreeing = text.observation[symbol], 0, 0
    for other in range(text.first_sibling[symbol], text.end_sibling[symbol]):
        if other != symbol and fit.counts[source, other] > 0:
            siblings += 1
            agreeing += fit.target[source, other] == target
    if agreeing:
        return math.log(agreeing / (siblings + _SIBLING_NOVELTY))
    if change < 0:
        fit.entries[target, seen] -= 1
        fit.entry_totals[seen] -= 1
        fit.incoming[target] -= fit.entries[target, seen] == 0
    # A state's first edge does not have to name it: the states could be numbered in any order.
    weight = fit.entries[target, seen] or (1 / size if fit.incoming[target] else 1 / math.e)
    chance = _SIBLING_NOVELTY / (siblings + _SIBLING_NOVELTY) * weight / (fit.entry_totals[seen] + 1)
    if change > 0:
        fit.incoming[target] += fit.entries[target, seen] == 0
        fit.entries[target, seen] += 1
        fit.entry_totals[seen] += 1
        fit.kind[target] = text.kind[symbol]
    return math.log(chance)


@inlined
def add_step(text: Text, fit: Fit, state: int, symbol: int, successor: int, size: int) -> float:
    """The factor by which the evidence's probability changes. A missing edge is made to `successor`."""
    count, action = fit.counts[state, symbol], text.action[symbol]
    factor = (count + fit.prior[state, symbol]) / (fit.totals[state, action] + 1)
    if count == 0 and text.observation[symbol] >= 0:
        fit.target[state, symbol] = fit.target[state, symbol] or successor
        factor *= math.exp(link(text, fit, state, symbol, fit.target[state, symbol], 1, size))
    fit.counts[state, symbol] += 1
    fit.totals[state, action] += 1
    return float(factor)


@inlined
def remove_step(text: Text, fit: Fit, state: int, symbol: int, size: int) -> float:
    """The factor that adding this step back would give."""
    fit.counts[state, symbol] -= 1
    fit.totals[state, text.action[symbol]] -= 1
    count = fit.counts[state, symbol]
    factor = (count + fit.prior[state, symbol]) / (fit.totals[state, text.action[symbol]] + 1)
    if count == 0 and text.observation[symbol] >= 0:
        factor *= math.exp(link(text, fit, state, symbol, fit.target[state, symbol], -1, size))
        fit.target[state, symbol] = 0
    return float(factor)


@borrowing
def load(text: Text, fit: Fit, hints: Ints, size: int) -> tuple[float, float]:
    """Fills an empty fit, taking each edge from the first hint for it.

    Returns the log-probability of the data, and that of the automaton.
    """
    state, structure = 0, 0.0
    for at in range(len(hints)):
        symbol = text.symbol[at]
        fit.state[at] = state
        if symbol == SEPARATOR:
            state = 0
            continue
        if fit.counts[state, symbol] == 0 and text.observation[symbol] >= 0:
            fit.target[state, symbol] = hints[at + 1]
            structure += link(text, fit, state, symbol, hints[at + 1], 1, size)
        fit.counts[state, symbol] += 1
        fit.totals[state, text.action[symbol]] += 1
        fit.prior[state, symbol] += text.guess[at]
        state = fit.target[state, symbol]
    data = 0.0
    for state in range(1, size):
        for symbol in range(len(text.action)):
            count = fit.counts[state, symbol]
            if count:
                fit.prior[state, symbol] /= count
                data += math.lgamma(count + fit.prior[state, symbol]) - math.lgamma(fit.prior[state, symbol])
        for total in fit.totals[state]:
            data -= math.lgamma(total + 1.0)
    return data, structure
