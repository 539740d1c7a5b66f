"""Array types, and the codes that stand for something other than a label or a state."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]

END = -1  # as a successor: the episode terminated, and is worth 0 from here
LOST = -2  # as a successor or a memory: the history left the automaton
MISSING = -3  # as a successor: the log does not say what was observed next
UNKNOWN = -1  # as an observation: not in the label table, or not logged
ANY = -1  # as an edge's action or reward class: matches every one
RANDOM = -1  # as an exploring policy's action: drawn uniformly from the legal ones


def as_codes(values: Any) -> Ints:
    """One dtype and layout for every code array, so that each kernel compiles once."""
    return np.require(values, np.int32, ["C", "W"])


def as_offsets(values: Any) -> Ints:
    return np.require(values, np.int64, ["C", "W"])


def as_floats(values: Any) -> Floats:
    return np.require(values, np.float64, ["C", "W"])


def offsets_of(lengths: Any) -> Ints:
    """Where each of some consecutive segments starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def segment_sums(values: Any, offsets: Ints) -> Floats:
    """The sum of each segment; `np.add.reduceat` alone gets empty ones wrong."""
    sums = np.zeros(len(offsets) - 1)
    filled = np.flatnonzero(offsets[1:] > offsets[:-1])
    if filled.size:
        sums[filled] = np.add.reduceat(values, offsets[filled])
    return sums


def segment_indices(offsets: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The positions of the chosen segments' items, and the segments' offsets among them."""
    lengths = offsets[chosen + 1] - offsets[chosen]
    gathered = offsets_of(lengths)
    positions = np.repeat(offsets[chosen] - gathered[:-1], lengths)
    positions += np.arange(gathered[-1])
    return positions, gathered
