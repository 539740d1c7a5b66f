"""A process that no finite automaton describes."""

from random import Random

from attrs import define, field, validators

from pacframe import Model, Spec

_MOVES = {"up": 1, "down": -1}


@define
class Counter:
    """A coin shows up or down; action 1 is right while the ups are ahead, so no finite memory is enough."""

    # The chance that the right action pays 1, and that the wrong one does not: the optimal value of a step.
    chance: float = field(default=0.9, validator=[validators.ge(0.5), validators.le(1)])
    _lead: int = field(default=0, init=False)
    _random: Random = field(factory=Random, init=False, repr=False)

    @property
    def spec(self) -> Spec:
        return Spec(
            range(2), ("start", *_MOVES), reward_range=(0, 1), reward_values=(0.0, 1.0), name="counter"
        )

    def reset(self, seed: int | None) -> str:
        if seed is not None:
            self._random.seed(seed)
        self._lead = 0
        return "start"

    def step(self, action: int) -> tuple[str, float, bool]:
        reward = float(self._random.random() < self._pays(self._lead, action))
        seen = "up" if self._random.random() < 0.5 else "down"
        self._lead += _MOVES[seen]
        return seen, reward, False

    def _pays(self, lead: int, action: int) -> float:
        return self.chance if action == (lead > 0) else 1 - self.chance

    def unrolled(self, steps: int) -> Model:
        """A finite model that is exact for this many steps, in which to measure a policy."""

        def output(lead: int, action: int) -> dict[tuple[str, float], float]:
            pays = self._pays(lead, action)
            return {(seen, paid): p / 2 for seen in _MOVES for paid, p in ((1.0, pays), (0.0, 1 - pays))}

        return Model.from_transducer(
            0, range(2), lambda lead, _, seen: max(-steps, min(lead + _MOVES[seen], steps)), output
        )
