"""A system under test as an environment."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pacframe.errors import InputError
from pacframe.labels import Labels, freeze, listed_actions
from pacframe.spec import Spec


class BlackBox:
    def __init__(self, device: Any, actions: Labels, reached: Callable[[Any], object], goal: str) -> None:
        self.device, self._reached = device, reached
        self.spec = Spec(
            actions,
            reward_range=(0, 1),
            return_range=(0, 1),
            reward_values=(0.0, 1.0),
            pays_at_end=True,
            seeded=False,
            goal=goal,
            name=type(device).__name__,
        )

    def reset(self, seed: int | None) -> Any:
        return self.device.reset()

    def step(self, action: Any) -> tuple[Any, float, bool]:
        observation = self.device.step(action)
        reached = bool(self._reached(observation))
        return observation, float(reached), reached


def black_box(device: Any, actions: Iterable[Any], goal: Any) -> BlackBox:
    """An environment whose value is the probability of reaching `goal`, which pays 1 and ends the episode.

    `device` has `reset()` and `step(action)`, which return what is observed. `goal` is a predicate on that,
    or a text that it contains, or a value that it equals, or a list of texts and values of which any will do.
    """
    for method in ("reset", "step"):
        if not callable(getattr(device, method, None)):
            raise InputError(f"A device needs a method {method}(), which {device!r} lacks.")
    inputs = listed_actions(actions)
    if callable(goal):
        name = getattr(goal, "__name__", "")
        return BlackBox(device, inputs, goal, name if name.isidentifier() else "the goal")
    if isinstance(goal, set | frozenset):
        goal = sorted(goal, key=repr)
    wanted = [freeze(each) for each in (goal if isinstance(goal, list) else [goal])]
    if not wanted or "" in wanted or b"" in wanted:
        raise InputError("The goal is empty, or lists an empty text, which every observation contains.")
    if isinstance(goal, list):  # it may also be one observation, such as a position
        wanted.append(tuple(wanted))
    return BlackBox(device, inputs, lambda seen: any(_shows(seen, each) for each in wanted), str(goal))


def _shows(observation: Any, goal: Any) -> bool:
    if isinstance(observation, Mapping) and isinstance(goal, str):
        # {"crash": False} is no crash, although the word is in it.
        return bool(observation.get(goal)) or any(_shows(part, goal) for part in observation.values())
    parts = observation if isinstance(observation, list | tuple) else None
    observation = freeze(observation)
    if observation == goal:
        return True
    if isinstance(observation, tuple) and isinstance(goal, str | bytes):
        return any(_shows(part, goal) for part in parts or observation)
    if isinstance(observation, bytes) and isinstance(goal, str | bytes):
        return (goal.encode() if isinstance(goal, str) else goal) in observation
    return isinstance(observation, str) and isinstance(goal, str) and goal in observation
