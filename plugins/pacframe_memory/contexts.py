"""Proposes a chain of new states for one run of past steps, such as three sales that empty a stock.

No shorter run need tell anything, and too few histories take it for a look ahead from its first edge to see.
"""

import math

import numpy as np

from pacframe.arrays import Ints
from pacframe.jit import kernel
from pacframe_memory.corpus import SEPARATOR, Text
from pacframe_memory.evidence import Fit
from pacframe_memory.rerouting import Undo, reroute
from pacframe_memory.splitting import STATE_COST, free_state, own_state_gain

_LONGEST = 12
_FEWEST_VISITS = 12
_MOST_STEPS = 400_000
_NOTABLE = 3.0  # the log Bayes factor, less the states' price, at which a run is worth a try


def split_off_a_run(text: Text, fit: Fit, undo: Undo, scratch: Fit, needed: float) -> bool:
    """Gives the most telling run states of its own, if one gains what is `needed`. Repairs must follow."""
    first = max(0, len(fit.state) - _MOST_STEPS)
    visits = first + np.flatnonzero((fit.state[first:] > 0) & (text.symbol[first:] != SEPARATOR))
    counts = fit.counts[: fit.state.max() + 1]
    uncertain = np.asarray(((counts > 0) & (counts < fit.totals[: len(counts), text.action])).any(axis=1))
    visits = visits[uncertain[fit.state[visits]]].astype(np.int32)
    end, length = _most_telling_run(text, fit, visits, scratch, max(_NOTABLE, needed))
    chain = [0]
    while len(chain) <= length and (fresh := free_state(fit, chain[-1])):
        chain.append(fresh)
    if not 0 < length < len(chain):
        return False
    source, symbols = fit.state[end - length], text.symbol[end - length : end]
    fit.target[chain[1:-1], symbols[1:]] = chain[2:]
    undo.edges[0] = source, symbols[0], fit.target[source, symbols[0]]
    uses = np.flatnonzero((fit.state == source) & (text.symbol == symbols[0])).astype(np.int32)
    reroute(text, fit, undo, uses, 1, chain[1], 0, int(np.count_nonzero(fit.incoming)) + 1, -math.inf)
    return True


@kernel
def _most_telling_run(text: Text, fit: Fit, visits: Ints, scratch: Fit, needed: float) -> tuple[int, int]:
    """Where one instance of that run ends, and its length, which is 0 if there is none.

    It walks the tree of the edges before `visits`, depth first. A node is a linked list of visits.
    """
    following = np.arange(-1, len(visits) - 1)
    pending, children = np.empty((len(visits) + 1, 2), np.int64), np.empty(len(visits), np.int64)
    heads, sizes, counts = scratch.target, scratch.counts, np.zeros(len(text.action), np.int32)
    pending[0, 0], pending[0, 1], waiting = len(visits) - 1, 1, 1
    best, best_end, best_length = needed, 0, 0
    while waiting:
        waiting, found = waiting - 1, 0
        index, length = pending[waiting, 0], pending[waiting, 1]
        while index >= 0:
            at, rest = visits[index] - length, following[index]
            source, symbol = fit.state[at], text.symbol[at]
            if not sizes[source, symbol]:
                children[found], found = at, found + 1
            following[index], heads[source, symbol] = heads[source, symbol] - 1, index + 1
            sizes[source, symbol] += 1
            index = rest
        for at in children[:found]:
            source, symbol = fit.state[at], text.symbol[at]
            index, size = heads[source, symbol] - 1, sizes[source, symbol]
            heads[source, symbol] = sizes[source, symbol] = 0
            if size < _FEWEST_VISITS:
                continue
            if source and length < _LONGEST:
                pending[waiting, 0], pending[waiting, 1], waiting = index, length + 1, waiting + 1
            if length == 1:  # the repairs have tried single edges
                continue
            while index >= 0:
                counts[text.symbol[visits[index]]] += 1
                index = following[index]
            gain = own_state_gain(text, fit, fit.state[at + length], counts, scratch.totals[0])
            if gain - STATE_COST * length > best:
                best, best_end, best_length = gain - STATE_COST * length, at + length, length
    return best_end, best_length
