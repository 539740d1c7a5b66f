"""An environment: `spec` says what is known in advance, and `reset` and `step` play it."""

import random

import pacframe


class Example:
    """A slippery corridor that pays 1 at its far end."""

    # Each parameter is an option: --set length=6.
    def __init__(self, length: int = 4, slip: float = 0.2) -> None:
        if length < 1 or not 0 <= slip <= 1:
            raise ValueError("length must be at least 1, and slip between 0 and 1.")
        self.length, self.slip = length, slip
        self.dice, self.position = random.Random(0), 0
        # The certificate rests on these facts, so declare only what is true.
        self.spec = pacframe.Spec(
            actions=["left", "right"], observations=range(length + 1), markov=True, return_range=(0, 1)
        )

    def reset(self, seed: int | None) -> int:
        if seed is not None:
            self.dice.seed(seed)
        self.position = 0
        return self.position

    def step(self, action: str) -> tuple[int, float, bool]:
        """Returns the observation, the reward and whether the episode terminated."""
        forward = (action == "right") != (self.dice.random() < self.slip)
        self.position = max(0, self.position + (1 if forward else -1))
        arrived = self.position == self.length
        return self.position, float(arrived), arrived
