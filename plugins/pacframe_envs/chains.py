"""The Markov benchmark chains. Action 0 is left and 1 is right; rewards scale with the horizon H."""

from collections.abc import Iterable, Iterator

from attrs import evolve, field, frozen, validators

from pacframe import InputError, Model, Objective, Transition

LEFT, RIGHT = 0, 1
_LONGEST = 1_000_000


def _chain(moves: Iterable[tuple[int, int, float, float, int]], states: int, start: int) -> Model:
    """From (state, action, reward, probability, successor)."""
    rows = (Transition(state, action, to, reward, chance, to) for state, action, reward, chance, to in moves)
    return Model.from_transitions(
        rows, [(start, start, 1.0)], states=range(states), observations=range(states)
    )


def _horizon(objective: Objective | None) -> float:
    if objective is None:
        raise InputError("This domain scales with the horizon, so give a horizon or a discount.")
    return objective.effective_horizon


@frozen
class RiverSwim:
    """A small sure reward downstream, and a large one against the current."""

    states: int = field(default=6, validator=[validators.ge(2), validators.le(_LONGEST)])

    def build(self, objective: Objective | None) -> Model:
        return _chain(self._moves(1 / _horizon(objective)), self.states, start=0)

    def _moves(self, unit: float) -> Iterator[tuple[int, int, float, float, int]]:
        last = self.states - 1
        for state in range(self.states):
            yield state, LEFT, 0.005 * unit * (state == 0), 1.0, max(state - 1, 0)
            drift = {0: (0.0, 0.4, 0.6), last: (0.4, 0.6, 0.0)}.get(state, (0.05, 0.6, 0.35))
            for move, chance in zip((-1, 0, 1), drift, strict=True):
                yield state, RIGHT, unit * (state == last), chance, state + move


@frozen
class DoubleChain:
    """A slippery chain that starts in the middle and pays only for staying at its right end."""

    states: int = field(default=31, validator=[validators.ge(2), validators.le(_LONGEST)])
    slip: float = field(default=0.1, validator=[validators.ge(0), validators.le(1)])

    def build(self, objective: Objective | None) -> Model:
        return _chain(self._moves(1 / _horizon(objective)), self.states, start=self.states // 2)

    def _moves(self, unit: float) -> Iterator[tuple[int, int, float, float, int]]:
        last = self.states - 1
        for state in range(self.states):
            for action, ahead in ((LEFT, -1), (RIGHT, 1)):
                for move, chance in ((ahead, 1 - self.slip), (-ahead, self.slip)):
                    to = min(max(state + move, 0), last)
                    yield state, action, unit * (state == to == last), chance, to


@frozen
class StickyChain:
    """Stages that each take about H/8 steps to leave; a test of how cost grows with the horizon."""

    stages: int = field(default=4, validator=[validators.ge(1), validators.le(_LONGEST)])

    def build(self, objective: Objective | None) -> Model:
        leave = min(1.0, 8 / _horizon(objective))
        rows = []
        for stage in range(self.stages):
            done = stage == self.stages - 1
            for action in (LEFT, RIGHT):
                advance = 0.95 if action == stage % 2 else 0.6
                rows += [
                    Transition(stage, action, stage, 0.0, 1 - leave, stage),
                    Transition(
                        stage,
                        action,
                        stage + (not done),
                        float(done),
                        leave * advance,
                        None if done else stage + 1,
                    ),
                    Transition(stage, action, stage, 0.0, leave * (1 - advance), None),
                ]
        model = Model.from_transitions(
            rows, [(0, 0, 1.0)], states=range(self.stages), observations=range(self.stages)
        )
        return evolve(model, return_range=(0, 1))
