"""A learner: from episodes to a model."""

from typing import Any

from attrs import field, frozen, validators

import pacframe


@frozen
class Example:
    """Remembers the last few observations."""

    # Each field is an option: --set learner.depth=3.
    depth: int = field(default=2, validator=validators.ge(1))

    def learn(self, view: pacframe.View) -> pacframe.Model:
        return pacframe.Model.from_automaton(self.remember, view.data.episodes, initial=())

    def remember(
        self, memory: tuple[Any, ...], action: Any, observation: Any, reward: float
    ) -> tuple[Any, ...]:
        """The memory after one step. An episode's first observation comes with the action None."""
        return (*memory, observation)[-self.depth :]
