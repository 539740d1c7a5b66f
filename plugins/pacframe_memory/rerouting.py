"""The one move of the search: point some edges at another state, and carry their histories along.

To an existing state that redirects an edge or merges two states; to a free state it splits one.
"""

import math
from typing import NamedTuple

import numpy as np

from pacframe.arrays import Ints
from pacframe.jit import borrowing
from pacframe_memory.corpus import SEPARATOR, Text
from pacframe_memory.evidence import Fit, add_step, link, remove_step

_HOPELESS = 20.0  # a loss of evidence from which a move does not recover
_HOPELESS_ODDS = math.exp(-_HOPELESS)
_GLANCED_STEPS = 4096
_CHECK_EVERY = 8  # steps; also keeps a product of probabilities from underflowing


class Undo(NamedTuple):
    steps: Ints  # (position, the state that it had)
    edges: Ints  # (source, symbol, the target that it had)

    @classmethod
    def of(cls, fit: Fit) -> "Undo":
        return cls(
            np.empty((len(fit.state), 2), np.int32),
            np.empty((min(len(fit.state), fit.target.size), 3), np.int32),
        )


@borrowing
def _point(text: Text, fit: Fit, source: int, symbol: int, target: int, size: int) -> float:
    lost = link(text, fit, source, symbol, fit.target[source, symbol], -1, size)
    fit.target[source, symbol] = target
    return link(text, fit, source, symbol, target, 1, size) - lost


@borrowing
def hopeless(text: Text, fit: Fit, uses: Ints, target: int) -> bool:
    """Whether `target` predicts some steps after `uses` far worse. It changes nothing, so it is quick."""
    odds, compared = 1.0, 0
    for use in uses[::-1]:  # the latest episodes are the longest
        at, state = use + 1, target
        while state and state != fit.state[at] and text.symbol[at] != SEPARATOR:
            symbol, old, guess = text.symbol[at], fit.state[at], text.guess[at]
            action = text.action[symbol]
            if fit.totals[state, action]:
                odds *= (fit.counts[state, symbol] + guess) * fit.totals[old, action]
                odds /= (fit.counts[old, symbol] - 1 + guess) * (fit.totals[state, action] + 1)
            at, state, compared = at + 1, fit.target[state, symbol], compared + 1
            if not _HOPELESS_ODDS < odds < 1 / _HOPELESS_ODDS or compared > _GLANCED_STEPS:
                return odds < _HOPELESS_ODDS
    return False


@borrowing
def reroute(
    text: Text,
    fit: Fit,
    undo: Undo,
    uses: Ints,
    edges: int,
    target: int,
    merged: int,
    size: int,
    needed: float,
) -> float:
    """Points the first `edges` of `undo.edges`, taken at the rising positions `uses`, to `target`.

    Returns the gain in evidence, and keeps the change only if that is above `needed`. An edge that the new
    state lacks is copied from the old one, with the state `merged` read as `target`.
    """
    splitting, gain, moved, factor = fit.incoming[target] == 0, 0.0, 0, 1.0
    for edge in range(edges):
        gain += _point(text, fit, undo.edges[edge, 0], undo.edges[edge, 1], target, size)
    pointing = gain
    for use in uses:
        if text.observation[text.symbol[use]] < 0:
            continue
        at, state = use + 1, fit.target[fit.state[use], text.symbol[use]]
        while state != fit.state[at] and gain > -math.inf:
            symbol, old = text.symbol[at], fit.state[at]
            undo.steps[moved, 0], undo.steps[moved, 1], fit.state[at] = at, old, state
            moved += 1
            if symbol == SEPARATOR:
                break
            factor /= remove_step(text, fit, old, symbol, size)
            if fit.counts[state, symbol] == 0:
                fit.prior[state, symbol] = text.guess[at]
            at += 1
            factor *= add_step(
                text, fit, state, symbol, target if fit.state[at] == merged else fit.state[at], size
            )
            state = fit.target[state, symbol]
            if moved % _CHECK_EVERY == 0 or not 1e-100 < factor < 1e100:
                gain, factor = gain + math.log(factor), 1.0
                # A new state pays first and gains later, so it is never given up early.
                if not splitting and gain - pointing < -_HOPELESS - math.sqrt(moved):
                    gain = -math.inf
        if gain == -math.inf:
            break
    gain += math.log(factor)
    if gain > needed:
        return gain
    for index in range(moved - 1, -1, -1):
        at, old = undo.steps[index, 0], undo.steps[index, 1]
        if text.symbol[at] != SEPARATOR:
            remove_step(text, fit, fit.state[at], text.symbol[at], size)
            add_step(text, fit, old, text.symbol[at], fit.state[at + 1], size)
        fit.state[at] = old
    for edge in range(edges):
        _point(text, fit, undo.edges[edge, 0], undo.edges[edge, 1], undo.edges[edge, 2], size)
    return gain
