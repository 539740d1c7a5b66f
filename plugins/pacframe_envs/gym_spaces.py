"""What a Gymnasium space holds: how many values, which ones, and a quick key for each."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

Space = spaces.Space[Any]
ARRAYS = spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary


def leaves(space: Space) -> Iterator[Space]:
    """The simple spaces inside a composite one."""
    parts: list[Any]
    if isinstance(space, spaces.Dict):
        parts = list(space.values())
    elif isinstance(space, spaces.Tuple | spaces.OneOf):
        parts = list(space.spaces)
    elif isinstance(space, spaces.Sequence):
        parts = [space.feature_space]
    elif isinstance(space, spaces.Graph):
        parts = [part for part in (space.node_space, space.edge_space) if part is not None]
    else:
        yield space
        return
    for part in parts:
        yield from leaves(part)


def is_continuous(space: Space) -> bool:
    return any(isinstance(leaf, spaces.Box) and leaf.dtype.kind == "f" for leaf in leaves(space))


def array_entries(space: Space) -> int:
    return sum(math.prod(leaf.shape) for leaf in leaves(space) if isinstance(leaf, ARRAYS))


def _entry_ranges(space: Any) -> list[range]:
    """The values of each entry of an integer array."""
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        firsts, counts = space.start.ravel().tolist(), space.nvec.ravel().tolist()
        return [range(first, first + count) for first, count in zip(firsts, counts, strict=True)]
    lows, highs = space.low.ravel().tolist(), space.high.ravel().tolist()
    return [range(low, high + 1) for low, high in zip(lows, highs, strict=True)]


def size(space: Space) -> float:
    """The number of values in a space that is not continuous; infinite where they cannot be listed."""
    if isinstance(space, spaces.Discrete):
        return float(space.n)
    if isinstance(space, ARRAYS):
        return math.prod(float(entry.stop - entry.start) for entry in _entry_ranges(space))
    if isinstance(space, spaces.Dict):
        return math.prod(map(size, space.values()))
    if isinstance(space, spaces.Tuple):
        return math.prod(map(size, space.spaces))
    return math.inf


def values(space: Any) -> Any:
    """Every value of a space of finite `size`, in the form that the environment uses."""
    if isinstance(space, spaces.Discrete):
        return range(int(space.start), int(space.start) + int(space.n))
    if isinstance(space, ARRAYS):
        entries = itertools.product(*_entry_ranges(space))
        return [np.array(flat, space.dtype).reshape(space.shape) for flat in entries]
    if isinstance(space, spaces.Dict):
        combinations = itertools.product(*map(values, space.values()))
        return [dict(zip(space.keys(), parts, strict=True)) for parts in combinations]
    return list(itertools.product(*map(values, space.spaces)))


def native(space: Any, label: Any) -> Any:
    """A policy's action in the form that the environment takes. It is new, so that may write into it."""
    if isinstance(space, ARRAYS):
        return np.array(label, space.dtype)
    if isinstance(space, spaces.Dict):
        parts = dict(label)
        return {key: native(part, parts[key]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(native, space.spaces, label))
    return label


def _bytes_of(array: Any) -> bytes:
    return np.asarray(array).tobytes()


def quick_key(space: Space, slow: Callable[[Any], Hashable]) -> Callable[[Any], Hashable]:
    """A function that tells values apart as `slow` does, without walking through their arrays."""
    if isinstance(space, ARRAYS):
        return _bytes_of
    if isinstance(space, spaces.Dict | spaces.Tuple):
        named = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        parts = [(name, quick_key(part, slow)) for name, part in named]
        return lambda value: tuple([key(value[name]) for name, key in parts])
    return slow


def joint_mask(mask: Any) -> Any:
    """Gymnasium masks a product of actions with one mask for each part; this has an entry for each action."""
    if not isinstance(mask, tuple | dict) or not len(mask):
        return mask
    parts = list(mask.values() if isinstance(mask, dict) else mask)
    if np.isscalar(parts[0]):
        return parts
    return [all(entries) for entries in itertools.product(*map(joint_mask, parts))]
