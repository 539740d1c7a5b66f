"""Minari datasets that are on this computer; nothing is downloaded."""

from array import array
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pacframe import Ending, Episodes, InputError, Labels
from pacframe.labels import freeze
from pacframe.limits import MAX_ACTIONS, MAX_HISTORY_STEPS, MAX_OBSERVATIONS, check_limit


def read_minari(source: Any, columns: Mapping[str, str]) -> Episodes:
    if columns:
        raise InputError("A Minari dataset has no columns to map.")
    dataset = _open(source) if isinstance(source, str | Path) else source
    check_limit(dataset.total_steps, MAX_HISTORY_STEPS, "steps in a Minari dataset")
    actions: dict[Hashable, int] = {}
    observations: dict[Hashable, int] = {}
    offsets, first, action, observation, ending = (array("i") for _ in range(5))
    reward = array("d")
    for episode in dataset.iterate_episodes():
        seen = _codes(episode.observations, observations)
        offsets.append(len(action))
        first.append(seen[0])
        observation.extend(seen[1:])
        action.extend(_codes(episode.actions, actions))
        reward.extend(episode.rewards.tolist())
        ending.append(Ending.TERMINATED if episode.terminations[-1:].any() else Ending.HORIZON)
        check_limit(len(actions), MAX_ACTIONS, "distinct actions in a Minari dataset")
        check_limit(len(observations), MAX_OBSERVATIONS, "distinct observations in a Minari dataset")
    offsets.append(len(action))
    return Episodes(
        Labels(actions), Labels(observations), offsets, first, action, observation, reward, ending
    )


def _open(source: str | Path) -> Any:
    try:
        import minari

        if isinstance(source, Path):
            return minari.MinariDataset(source / "data")
        return minari.load_dataset(source.removeprefix("minari:"), download=False)
    except ImportError as error:
        raise InputError(f'A Minari dataset needs pip install "pacframe[minari]" ({error}).') from None
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{source} cannot be read as a Minari dataset: {error}") from None


def _codes(batch: Any, codes: dict[Hashable, int]) -> list[int]:
    return [codes.setdefault(freeze(label), len(codes)) for label in _steps(batch)]


def _steps(batch: Any) -> Iterable[Any]:
    """Minari stores a Dict or Tuple space part by part; a label is one step's value of the whole."""
    if isinstance(batch, dict):
        return (dict(zip(batch, parts, strict=True)) for parts in _steps(tuple(batch.values())))
    if isinstance(batch, tuple):
        return zip(*map(_steps, batch), strict=True)
    return batch.tolist() if isinstance(batch, np.ndarray) else list(batch)
